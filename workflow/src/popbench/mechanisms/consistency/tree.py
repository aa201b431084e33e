"""A tree problem in the node order that the solvers share."""

from dataclasses import dataclass

import numpy as np

from popbench.errors import PopbenchError


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order: v's children are `starts[v]` up to `starts[v + 1]`."""

    starts: np.ndarray
    given_index: np.ndarray | None  # None where the caller's order is already this one

    @classmethod
    def from_parents(cls, parents: np.ndarray) -> "Tree":
        n = parents.size
        if (
            parents.ndim != 1
            or (parents == -1).sum() != 1
            or not parents.min() >= -1
            or (parents.max() >= n)
        ):
            raise PopbenchError("parents must hold one −1 (the root) and otherwise node numbers.")
        n_children = np.bincount(parents[parents >= 0], minlength=n)
        order = None
        if (np.diff(parents) < 0).any() or (parents >= np.arange(n)).any():
            order = _breadth_first(parents)
            n_children = n_children[order]
        return cls(np.concatenate([[1], 1 + np.cumsum(n_children)]), order)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def is_leaf(self) -> np.ndarray:
        return np.diff(self.starts) == 0

    @property
    def is_star(self) -> bool:
        return len(self) > 1 and self.starts[1] == len(self)

    def to_sorted(self, values: np.ndarray) -> np.ndarray:
        order = self.given_index
        return np.ascontiguousarray(values if order is None else values[:, order])

    def to_given(self, values: np.ndarray) -> np.ndarray:
        return values if self.given_index is None else values[:, np.argsort(self.given_index)]


def _breadth_first(parents: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    children = np.flatnonzero(parents >= 0)
    edges = (np.ones(len(children)), (parents[children], children))
    graph = csr_array(edges, shape=(len(parents), len(parents)))
    order = breadth_first_order(graph, int(parents.argmin()), return_predecessors=False)
    if len(order) < len(parents):
        raise PopbenchError("parents has a cycle: some nodes do not lead to the root.")
    return order


@dataclass(frozen=True, eq=False)
class Problem:
    tree: Tree
    targets: np.ndarray  # (queries, nodes)
    weights: np.ndarray | None  # (1 or queries, nodes)
    total: np.ndarray | None

    @property
    def has_integer_costs(self) -> bool:
        return self.weights is None and self.targets.dtype.kind == "i"

    @property
    def weight_rows(self) -> np.ndarray:
        return np.ones((1, len(self.tree))) if self.weights is None else self.weights

    @property
    def jitter(self) -> float:
        """The spread of a random cost for each unit at each leaf, which breaks ties.

        Moving a unit between two leaves changes the jitter by less than this, so it cannot
        outweigh a real difference between integer costs.
        """
        return 0.5 if self.has_integer_costs else 1e-7 * float(self.weight_rows.min())
