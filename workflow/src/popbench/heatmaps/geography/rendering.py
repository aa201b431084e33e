"""From counts to colours: smoothing, the floor and the legend."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from popbench.errors import PopbenchError
from popbench.heatmaps.geography.cells import MAX_NEIGHBOUR_PAIRS
from popbench.limits import check

NO_DATA = -1


def adjacency_of(pairs: ArrayLike, cells: int) -> sparse.csr_array:
    """The symmetric 0/1 matrix of pairs of cell numbers. Repeats and self-pairs add nothing."""
    ends = np.asarray(pairs, dtype=np.int64)
    if ends.size and (ends.shape[1:] != (2,) or ends.min() < 0 or ends.max() >= cells):
        raise PopbenchError(f"Neighbours must be pairs of cell numbers from 0 to {cells - 1}.")
    one, other = ends.reshape(-1, 2).T.astype(np.int32)
    places = (np.concatenate([one, other]), np.concatenate([other, one]))
    return _links(sparse.csr_array((np.ones(2 * len(one)), places), shape=(cells, cells)))


def _links(matrix: sparse.csr_array) -> sparse.csr_array:
    links = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
    links.eliminate_zeros()
    links.data[:] = 1
    return links


def within(adjacency: sparse.csr_array, radius: int) -> sparse.csr_array:
    """Links from each cell to the others at most `radius` steps away."""
    reach = adjacency
    for _ in range(radius - 1):
        most = np.minimum(reach @ np.diff(adjacency.indptr), adjacency.shape[0]).sum()
        check(f"Neighbours at radius {radius}", int(most), MAX_NEIGHBOUR_PAIRS, "Lower the radius.")
        reach = _links(reach + reach @ adjacency)
    return reach


def snap(values: ArrayLike) -> np.ndarray:
    """Round to 40 bits, so that values equal on paper tie whatever the order of their sums."""
    bits = np.array(values, dtype=np.float64, ndmin=1).view(np.int64)
    bits += 1 << 12
    bits &= -1 << 13
    return bits.view(np.float64)


class Renderer:
    """Clamps at 0, then makes one pass of (1 − w)·own + w·mean of neighbours."""

    def __init__(self, adjacency: sparse.csr_array | None, weight: float, radius: int = 1) -> None:
        self._links = None
        if adjacency is not None and adjacency.nnz and weight:
            self._links = within(adjacency, radius)
            degree = np.diff(self._links.indptr)
            self._degree = np.maximum(degree, 1).astype(float)
            self._weight = weight * (degree > 0)

    @property
    def smooths(self) -> bool:
        return self._links is not None

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        values = np.maximum(counts, 0.0)
        if self._links is not None:
            values += self._weight * (self._links @ values / self._degree - values)
        return snap(values)


class Legend:
    """Below `floor` a cell is "no data". A value on an edge belongs to the band above it."""

    def __init__(self, floor: float, edges: ArrayLike) -> None:
        self.floor = float(floor)
        self.edges = np.unique(np.asarray(edges, dtype=float))
        self._floor, self._edges = snap(self.floor)[0], snap(self.edges)

    @classmethod
    def fitted(cls, values: np.ndarray, floor: float, bands: int) -> "Legend":
        """Quantile bands of the cells at or above the floor; no edges if there are none."""
        shown = values[~cls(floor, []).is_empty(snap(values))]
        shares = np.linspace(0, 1, bands + 1)[1:-1]
        return cls(floor, np.quantile(shown, shares) if len(shown) else [])

    def is_empty(self, values: np.ndarray) -> np.ndarray:
        return values < self._floor

    def band(self, values: np.ndarray) -> np.ndarray:
        bands = np.zeros(len(values), dtype=np.int16)
        for edge in self._edges:  # for so few edges, faster than a search
            bands += values >= edge
        return bands

    def colour(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_empty(values), NO_DATA, self.band(values))

    def for_display(self) -> "Legend":
        """Without the bands that lie wholly below the floor."""
        return Legend(self.floor, self.edges[self._edges > self._floor])
