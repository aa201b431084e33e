"""This process's memory: how much it has used, and how often it is swept."""

import atexit
import gc
import resource
import sys


def peak_mib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def collect_garbage_rarely() -> None:
    """For a short process, most of whose objects come from imports and live to its end."""
    gc.set_threshold(100_000, 5, 5)
    atexit.register(gc.freeze)
