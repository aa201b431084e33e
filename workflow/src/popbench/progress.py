"""Progress on long work, with an estimate of the time left."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Prints a line to standard error now and then; quick work prints nothing."""

    def __init__(self, what: str, every_seconds: float = 5.0) -> None:
        self._what = what
        self._every = every_seconds
        self._start = self._last = time.monotonic()

    def update(self, share_done: float) -> None:
        now = time.monotonic()
        if now - self._last < self._every or not 0 < share_done < 1:
            return
        self._last = now
        left = (now - self._start) * (1 - share_done) / share_done
        print(f"{self._what}: {share_done:.0%} done, about {duration(left)} left", file=sys.stderr)


def with_progress(items: Sequence[Item], what: str) -> Iterator[Item]:
    progress = Progress(what)
    for done, item in enumerate(items, start=1):
        yield item
        progress.update(done / len(items))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
