"""Progress on long work, with an estimate of the time left."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_last_line = time.monotonic()


class _Lines(tqdm):
    """Whole lines in place of a bar, since they go to logs and stand among Snakemake's output."""

    monitor_interval = 0

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            _say(str(self))


_Lines.set_lock(threading.RLock())  # tqdm's own needs a semaphore, which a killed job would leak


class Progress:
    """Prints a line to standard error now and then; quick work prints nothing."""

    def __init__(self, what: str, every_seconds: float = 5.0) -> None:
        self._what, self._every, self._began = what, every_seconds, time.monotonic()
        self._lines: _Lines | None = None

    def update(self, share_done: float) -> None:
        if not 0 < share_done < 1:
            return
        if self._lines is not None:
            self._lines.update(share_done - self._lines.n)
            return
        # The pace is taken from the first update on, since compiling comes before it.
        self._lines = _Lines(
            desc=self._what,
            total=1,
            initial=share_done,
            delay=max(self._began + self._every - time.monotonic(), 0),
            mininterval=self._every,
            miniters=0,
            smoothing=0,
            leave=False,
            bar_format="{desc}: {percentage:.0f}% done, time left {remaining}",
        )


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
