"""Uncorrelated directions in which people differ from a centre.

A person is the vector x = scale · (φ − centre), where φ marks their tracked queries.
The loudest directions get an axis each. Where there are more queries than axes, what the axes
leave of x is the tail, which has one more coordinate for each query.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from popbench.mechanisms.fusion.incidence import projected_squares


@dataclass(frozen=True, eq=False)
class Directions:
    centre: np.ndarray  # (queries,); the first query counts everyone
    scale: np.ndarray  # (queries,)
    axes: np.ndarray  # (queries, axes), orthonormal

    @classmethod
    def of(
        cls,
        rows: sparse.csr_array,
        shares: np.ndarray,
        scale: np.ndarray,
        most: int,
        rng: np.random.Generator,
    ) -> "Directions":
        """Axes that span the loudest directions of some people, in no special order."""
        mean, size = rows.T @ shares, rows.shape[1]
        if size <= most:
            return cls(mean, scale, np.eye(size))
        scaled = (rows * scale).tocsr().astype(np.float32)
        if size <= 4 * most:
            weighted = (scaled * shares[:, None].astype(np.float32)).toarray()
            scatter = scaled.T @ weighted - np.outer(mean * scale, mean * scale)
            return cls(mean, scale, np.linalg.eigh(scatter)[1][:, -most:])
        centre = (mean * scale).astype(np.float32)
        axes = rng.standard_normal((size, most), dtype=np.float32)
        for _ in range(2):  # subspace iteration; any orthonormal axes are sound
            along = (scaled @ axes - centre @ axes) * shares[:, None].astype(np.float32)
            axes = np.linalg.qr(scaled.T @ along)[0]
        return cls(mean, scale, np.linalg.qr(axes.astype(np.float64))[0])

    @property
    def n_axes(self) -> int:
        return self.axes.shape[1]

    @property
    def has_tail(self) -> bool:
        return self.n_axes < len(self.centre)

    @cached_property
    def from_rows(self) -> np.ndarray:
        """φ @ this is a person's place along the axes."""
        matrix = self.axes * self.scale[:, None]
        matrix[0] -= self.centre @ matrix
        return matrix

    def whole_squares(self, rows: sparse.csr_array) -> np.ndarray:
        """‖x‖² for each person."""
        return rows @ (self.scale**2 * (1 - 2 * self.centre)) + np.sum(
            (self.scale * self.centre) ** 2
        )

    def squared_lengths(self, rows: sparse.csr_array, gains: np.ndarray) -> np.ndarray:
        """Σ gain × coordinate² for each person, rounded up. The tail's gains must be equal."""
        of_tail = gains[-1] if self.has_tail else 0.0
        beyond = gains[: self.n_axes] - of_tail
        squares = of_tail * (self.whole_squares(rows) + 1e-9 * np.sum(self.scale**2))
        for sign in (1, -1):
            if (chosen := sign * beyond > 0).any():
                matrix = self.from_rows[:, chosen] * np.sqrt(sign * beyond[chosen])
                part = projected_squares(rows.indptr, rows.indices, np.ascontiguousarray(matrix))
                squares += (sign + 1e-9) * part
        return squares

    def project(self, counts: np.ndarray) -> np.ndarray:
        """(nodes, coordinates) from (nodes, queries): the sum of x over each node's people."""
        centred = (counts - counts[:, :1] * self.centre) * self.scale
        along = centred @ self.axes
        return np.hstack([along, centred - along @ self.axes.T]) if self.has_tail else along

    def expand(self, coordinates: np.ndarray) -> np.ndarray:
        """The change in (nodes, queries) counts that a change in coordinates stands for."""
        along, tail = np.hsplit(coordinates, [self.n_axes])
        if self.has_tail:
            return ((along - tail @ self.axes) @ self.axes.T + tail) / self.scale
        return along @ self.axes.T / self.scale

    def expand_variances(self, variances: np.ndarray) -> np.ndarray:
        along, tail = np.hsplit(variances, [self.n_axes])
        return (along @ self.axes.T**2 + (tail if self.has_tail else 0)) / self.scale**2
