"""How a command ends: a plain message and an exit code."""

import io
import signal
import sys
from collections.abc import Callable

from popbench.errors import PopbenchError


def guarded(work: Callable[[], int | None]) -> int:
    """Turn the faults that users can fix into a plain message and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has ε
    # As an exception, a kill unwinds and so removes half-written files.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return work() or 0
    except PopbenchError as error:
        print(f"popbench: {error}", file=sys.stderr)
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
        print("popbench: interrupted; nothing was left half-written.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 1
