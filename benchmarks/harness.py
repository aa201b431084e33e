"""Measure a part beside its peer, and print the table."""

import gc
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import psutil


@dataclass(frozen=True)
class Timing:
    result: Any
    seconds: float  # CPU time of all threads, so a busy machine disturbs it little
    peak_mib: float  # the most that resident memory rose above its level at the start

    def scaled(self, factor: float) -> "Timing":
        return replace(self, seconds=self.seconds * factor)


@dataclass(frozen=True)
class Row:
    part: str
    ours: Timing
    peer_name: str
    peer: Timing
    target: str
    check: str
    agrees: bool


def measure(work: Callable[[], Any]) -> Timing:
    process, done = psutil.Process(), threading.Event()
    gc.collect()
    resident = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            resident.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.process_time()
    try:
        result = work()
        seconds = time.process_time() - start
    finally:
        done.set()
        watcher.join()
    resident.append(process.memory_info().rss)
    return Timing(result, seconds, (max(resident) - resident[0]) / 2**20)


def median_of(runs: int, work: Callable[[], Any]) -> Timing:
    """For quick work: one call to load compiled code, then the median of several."""
    work()
    return sorted((measure(work) for _ in range(runs)), key=lambda t: t.seconds)[runs // 2]


HEADER = (
    "| part | popbench | peer | peer's time | ratio | target | peak MiB, each | check |\n"
    "|---|---|---|---|---|---|---|---|"
)


def lines(rows: Iterable[Row]) -> Iterable[str]:
    for row in rows:
        ratio = row.peer.seconds / row.ours.seconds
        cells = [
            row.part,
            _time(row.ours.seconds),
            row.peer_name,
            _time(row.peer.seconds),
            f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×",
            row.target,
            f"{row.ours.peak_mib:.0f} / {row.peer.peak_mib:.0f}",
            row.check if row.agrees else f"FAILED: {row.check}",
        ]
        yield f"| {' | '.join(cells)} |"


def _time(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
