"""The order in which columns are summed out, which sets a model's size."""

from collections.abc import Iterable, Sequence

import numpy as np
from numba import njit

from popbench.mechanisms.graphical.marginals import Clique


def adjacency(n_columns: int, cliques: Iterable[Clique]) -> np.ndarray:
    linked = np.eye(n_columns, dtype=np.bool_)
    for clique in cliques:
        linked[np.ix_(clique, clique)] = True
    return linked


def buckets(sizes: Sequence[int], cliques: Iterable[Clique]) -> list[tuple[int, Clique]]:
    """Each column in order of elimination, with the later columns that it depends on."""
    linked = adjacency(len(sizes), cliques)
    order = _eliminate(linked, np.array(sizes, dtype=np.float64))[0].tolist()
    return [
        (column, tuple(sorted(other for other in order[i + 1 :] if linked[column, other])))
        for i, column in enumerate(order)
    ]


def model_cells(sizes: Sequence[int], cliques: Iterable[Clique]) -> float:
    """A model's size as private-pgm counts it: the cells of its junction tree's maximal cliques."""
    return _eliminate(adjacency(len(sizes), cliques), np.array(sizes, dtype=np.float64))[1]


@njit(cache=True)
def cells_with_each(linked: np.ndarray, sizes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The model's size if one more clique, a row of `candidates` padded with −1, were added."""
    cells = np.empty(len(candidates))
    for row in range(len(candidates)):
        trial = linked.copy()
        for a in candidates[row]:
            for b in candidates[row]:
                if a >= 0 and b >= 0:
                    trial[a, b] = True
        cells[row] = _eliminate(trial, sizes)[1]
    return cells


@njit(cache=True)
def _eliminate(linked: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """Greedy: columns that need no new link first, then the smallest table. Adds the links."""
    n = len(sizes)
    order, near = np.empty(n, dtype=np.int64), np.empty(n, dtype=np.int64)
    table, cost = np.empty(n), np.empty(n)
    left, stale = np.ones(n, dtype=np.bool_), np.ones(n, dtype=np.bool_)
    cells = 0.0
    for step in range(n):
        best = -1
        for v in range(n):
            if left[v] and stale[v]:
                count, table[v], complete = 0, 1.0, True
                for u in range(n):
                    if left[u] and linked[v, u]:
                        table[v] *= sizes[u]
                        for i in range(count):
                            complete &= linked[u, near[i]]
                        near[count] = u
                        count += 1
                cost[v], stale[v] = (-1 / table[v] if complete else table[v]), False
            if left[v] and (best < 0 or cost[v] < cost[best]):
                best = v
        order[step], left[best] = best, False
        inside = False  # an earlier column's clique
        for earlier in order[:step]:
            covers = linked[earlier, best]
            for a in range(n):
                covers = covers and (linked[earlier, a] or not (left[a] and linked[best, a]))
            inside |= covers
        cells += 0.0 if inside else table[best]
        for a in range(n):
            if left[a] and linked[best, a]:
                stale[a] = True
                for b in range(n):
                    linked[a, b] |= left[b] and linked[best, b]
    return order, cells
