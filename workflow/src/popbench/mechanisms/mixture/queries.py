"""A workload's answers under each component of a mixture, and their gradient."""

import numpy as np
from scipy import sparse

from popbench.mechanisms.mixture.kernels import add_log_gradient, products
from popbench.queries.workload import Workload

_QUERIES_AT_ONCE = 4096


class MixtureQueries:
    def __init__(self, workload: Workload) -> None:
        offsets = workload.schema.offsets
        rows = [offsets[f] + np.array(codes, dtype=int) for f, codes in workload.conditions]
        starts = np.cumsum([0, *map(len, rows), 0])
        values = np.concatenate([np.zeros(0, dtype=int), *rows])
        self.terms = workload.terms
        # (conditions + 1, values); the empty last row stands for "anyone".
        self.membership = sparse.csr_array(
            (np.ones(len(values), dtype=np.float32), values, starts),
            shape=(len(rows) + 1, offsets[-1]),
        )
        self._transposed = self.membership.T.tocsr()

    def conditions(self, chances: np.ndarray) -> np.ndarray:
        """(conditions + 1, components), from the chance of each value."""
        met = self.membership @ chances[: self.membership.shape[1]]
        met[-1] = 1
        return met

    def answers(self, chances: np.ndarray, people: np.ndarray) -> np.ndarray:
        """(queries, regions), given the (regions, components) numbers of people."""
        met = self.conditions(chances)
        blocks = np.array_split(self.terms, len(self.terms) // _QUERIES_AT_ONCE + 1)
        return np.concatenate([products(met, terms) @ people.T for terms in blocks])

    def gradient(self, met: np.ndarray, product: np.ndarray, upstream: np.ndarray) -> np.ndarray:
        """The gradient in the values' chances, from one in `products(met, self.terms)`."""
        in_logs = np.zeros_like(met)
        add_log_gradient(product, upstream, self.terms, in_logs)
        return self.from_logs(met, in_logs)

    def from_logs(self, met: np.ndarray, in_logs: np.ndarray) -> np.ndarray:
        """The gradient in the values' chances, from one in the logarithm of `met`."""
        return self._transposed @ (in_logs / np.maximum(met, np.float32(1e-30)))
