"""A measured table, fitted whole.

Under a mixture, a table over (features, regions) is the product of two thin matrices: one for the
cells of some of its axes, and one for the rest. Neither is anywhere near as long as the table.
"""

import itertools
import math

import numpy as np

from popbench.data.schema import Query
from popbench.mechanisms.mixture.kernels import add_log_gradient, products


class MeasuredTable:
    def __init__(self, features: tuple[int, ...], offsets: np.ndarray, region_column: int) -> None:
        """`offsets` say where each column's rows start among the chances."""
        self.features = features
        rows = [np.arange(offsets[c], offsets[c + 1]) for c in (*features, region_column)]
        self._shape = [len(axis) for axis in rows]
        axes = range(len(rows))

        def length(side: tuple[int, ...]) -> int:
            return math.prod(self._shape[axis] for axis in side)

        sides = [
            (left, tuple(axis for axis in axes if axis not in left))
            for size in axes[1:]
            for left in itertools.combinations(axes, size)
        ]
        self._sides = min(sides, key=lambda pair: sum(map(length, pair)))
        self._terms = [
            np.array(list(itertools.product(*(rows[a] for a in s)))) for s in self._sides
        ]
        self._sum, self._precision = np.zeros(self._shape), 0.0

    def add(self, shares: np.ndarray, sigma: float) -> None:
        """Repeated measurements count as their weighted mean."""
        self._sum += shares / sigma**2
        self._precision += sigma**-2
        folded = (self._sum / self._precision).transpose([*self._sides[0], *self._sides[1]])
        self._folded = np.ascontiguousarray(folded, np.float32).reshape(len(self._terms[0]), -1)

    @property
    def sigma(self) -> float:
        return self._precision**-0.5

    def as_cells(self) -> tuple[list[Query], np.ndarray]:
        """The cells as queries, and their (cells, regions) measurements."""
        axes = zip(self.features, self._shape, strict=False)
        cells = itertools.product(*[[(f, (code,)) for code in range(size)] for f, size in axes])
        return list(cells), (self._sum / self._precision).reshape(-1, self._shape[-1])

    def add_log_gradient(self, factors: np.ndarray, unit: float, out: np.ndarray) -> None:
        """Of half the squared residuals, weighted by `unit` / σ², in the logarithms of `factors`.

        `factors` are the features' chances, then the regions' shares of the people.
        """
        left, right = (products(factors, terms) for terms in self._terms)
        residual = left @ right.T
        residual -= self._folded
        residual *= np.float32(unit * self._precision)
        add_log_gradient(left, residual @ right, self._terms[0], out)
        add_log_gradient(right, residual.T @ left, self._terms[1], out)
