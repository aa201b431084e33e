"""This process's resources: its memory, how often that is swept, and its threads."""

import atexit
import gc
import os
import resource
import sys


def peak_mib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def collect_garbage_rarely() -> None:
    """For a short process, most of whose objects come from imports and live to its end."""
    gc.set_threshold(100_000, 5, 5)
    atexit.register(gc.freeze)


def limit_threads(threads: int) -> None:
    """Must run before numpy, numba or JAX is imported."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    # XLA sizes its thread pools by NPROC.
    os.environ["NPROC"] = os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)
