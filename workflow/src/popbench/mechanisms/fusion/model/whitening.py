"""Turn down what most people have in common, so that the budget goes on what differs."""

import numpy as np
from scipy import sparse

from popbench.mechanisms.fusion.incidence import projected_squares


class Whitening:
    """A = I − V diag(1 − gain) Vᵀ, where V holds the loudest directions of some probe rows."""

    def __init__(
        self,
        probes: sparse.csr_array,
        strength: float,
        directions: int,
        ridge: float,
        rng: np.random.Generator,
    ) -> None:
        rows = probes.astype(np.float32)
        size = min(directions, rows.shape[1])
        # Subspace iteration; any orthonormal V is sound, and a rough one is nearly as good.
        basis = rng.standard_normal((rows.shape[1], size), dtype=np.float32)
        for _ in range(2):
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        orthonormal = np.linalg.qr(basis.astype(np.float64))[0]
        projected = rows @ orthonormal
        power, turn = np.linalg.eigh(projected.T @ projected / rows.shape[0])
        power = np.maximum(power, 0) + ridge
        gain = (power / power[0]) ** (-strength / 2)
        self._basis, self._cut = orthonormal @ turn, (1 - gain)[:, None]
        # AᵀA = I − lost @ lost.T
        self._lost = np.ascontiguousarray(self._basis * np.sqrt(np.maximum(1 - gain**2, 0)))
        self._lost32 = self._lost.astype(np.float32)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return columns - self._basis @ (self._cut * (self._basis.T @ columns))

    def apply_twice(self, columns: np.ndarray) -> np.ndarray:
        """In float32, for fitting."""
        return columns - self._lost32 @ (self._lost32.T @ columns)

    def squared_lengths(self, rows: sparse.csr_array) -> np.ndarray:
        """‖A row‖² for each row of ones, rounded up."""
        lost = projected_squares(rows.indptr, rows.indices, self._lost)
        return np.diff(rows.indptr) * (1 + 1e-9) - lost
