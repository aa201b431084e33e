"""Mechanisms multiply on one thread.

Their matrices are small, and BLAS threads spin while they wait for each other: on a busy machine
two threads made fusion six times slower than one. Sums also round alike on any number of cores.
"""

from contextlib import AbstractContextManager
from functools import cache

import numpy  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

# Finding the libraries takes longer than a small release does.
_libraries = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    return _libraries().limit(limits=1, user_api="blas")
