"""Margins of error: how far the true count may lie from a released one."""

from abc import ABC, abstractmethod

import numpy as np

from popbench.queries.workload import Workload

CONFIDENCE = 0.9


class Margins(ABC):
    """Made from released measurements alone, so asking for an interval costs no privacy."""

    @abstractmethod
    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray] | None:
        """(queries, nodes) integer bounds on the true counts, or None if it cannot say."""
