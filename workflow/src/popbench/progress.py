"""Progress on long work, with an estimate of the time left."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_last_line = time.monotonic()


class Progress:
    """Prints a line to standard error now and then; quick work prints nothing."""

    def __init__(self, what: str, every_seconds: float = 5.0) -> None:
        self._what = what
        self._every = every_seconds
        self._last = time.monotonic()
        self._first: tuple[float, float] | None = None

    def update(self, share_done: float) -> None:
        now = time.monotonic()
        # The pace is taken from the first update on, since compiling comes before it.
        began, share_then = self._first = self._first or (now, share_done)
        if now - self._last < self._every or not 0 < share_done < 1:
            return
        self._last, line = now, f"{self._what}: {share_done:.0%} done"
        if share_done - share_then >= 0.03:
            left = (now - began) * (1 - share_done) / (share_done - share_then)
            line += f", about {duration(left)} left"
        _say(line)


def with_progress(items: Sequence[Item], what: str) -> Iterator[Item]:
    progress = Progress(what)
    for done, item in enumerate(items, start=1):
        yield item
        progress.update(done / len(items))


@contextmanager
def never_silent(what: str, seconds: float = 6.0) -> Iterator[None]:
    """Say that work goes on, through steps that cannot tell how far they are."""
    began, done = time.monotonic(), threading.Event()

    def watch() -> None:
        while not done.wait(seconds / 6):
            if (now := time.monotonic()) - max(_last_line, began) >= seconds:
                _say(f"{what}: still working, after {duration(now - began)}")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _say(line: str) -> None:
    global _last_line
    _last_line = time.monotonic()
    print(line, file=sys.stderr)
