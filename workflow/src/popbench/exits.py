"""How a command ends: a plain message and an exit code."""

import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from popbench.errors import PopbenchError

_STOPS = (signal.SIGTERM, signal.SIGHUP)


def guarded(work: Callable[[], int | None]) -> int:
    """Turn the faults that users can fix into a plain message and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has ε
    # As an exception, a kill or a hang-up unwinds and so removes half-written files.
    # A signal that is ignored, as under nohup, stays ignored.
    stops = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]
    previous = {stop: signal.signal(stop, _interrupt) for stop in stops}
    try:
        return work() or 0
    except PopbenchError as error:
        print(f"popbench: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"popbench: {missing_package(error)}", file=sys.stderr)
    except BrokenPipeError:
        # Our reader, such as `head`, has seen enough. Advice to run again could spend a budget.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(
            f"popbench: {place}{error.strerror or error}. Check the path, its permissions and "
            "the free disk space, then run the command again.",
            file=sys.stderr,
        )
    except MemoryError:
        print("popbench: out of memory. Use fewer regions, queries or values.", file=sys.stderr)
    except KeyboardInterrupt:
        with suppress(OSError):  # after a hang-up, the terminal is gone
            print("popbench: interrupted; nothing was left half-written.", file=sys.stderr)
        return 130
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)
    return 1


def missing_package(error: ModuleNotFoundError) -> str:
    return f"{error}. Install it, or run `make setup` for what `make demo` left out."


def _interrupt(*_: object) -> None:
    # A closing terminal sends two hang-ups, and the second must not cut the cleaning short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt
