"""The regions where anyone can live, level by level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popbench.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Levels:
    """A hierarchy without its uninhabited regions. Siblings are next to each other."""

    nodes: tuple[np.ndarray, ...]  # at each depth, the hierarchy's numbers for them
    parents: tuple[np.ndarray, ...]  # each one's parent, as a place in the level above
    n_nodes: int  # in the whole hierarchy

    @classmethod
    def of(cls, schema: Schema) -> "Levels":
        hierarchy = schema.hierarchy
        live = np.flatnonzero(schema.inhabited_nodes)
        nodes = [live[hierarchy.depths[live] == depth] for depth in range(hierarchy.n_levels)]
        parents = [np.zeros(1, dtype=np.int64)] + [
            np.searchsorted(nodes[depth - 1], hierarchy.parents[nodes[depth]])
            for depth in range(1, len(nodes))
        ]
        return cls(tuple(nodes), tuple(parents), hierarchy.n_nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(level) for level in self.nodes])

    @cached_property
    def starts(self) -> tuple[np.ndarray, ...]:
        """At each depth, where each family starts, and then where the last one ends."""
        return tuple(np.searchsorted(up, np.arange(up[-1] + 2)) for up in self.parents)

    @cached_property
    def tree(self) -> np.ndarray:
        """Each region's parent when the levels are laid end to end, with −1 for the root."""
        firsts = np.cumsum([0, *self.sizes])
        return np.concatenate([[-1], *(up + firsts[d] for d, up in enumerate(self.parents[1:]))])

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """One array for each level, from (..., nodes) that cover the first levels."""
        return [values[..., nodes] for nodes in self.nodes if nodes[0] < values.shape[-1]]

    def sum_up(self, values: np.ndarray, depth: int) -> np.ndarray:
        """From (..., regions at `depth`) to (..., their parents)."""
        return np.add.reduceat(values, self.starts[depth][:-1], axis=-1)

    def totals(self, values: np.ndarray, depth: int) -> list[np.ndarray]:
        """Values at `depth`, and their sums at each level above; the root comes first."""
        levels = [values]
        for below in range(depth, 0, -1):
            levels.append(self.sum_up(levels[-1], below))
        return levels[::-1]

    def joined(self, levels: list[np.ndarray]) -> np.ndarray:
        """(..., nodes) from one array for each of the first levels, and zero elsewhere."""
        whole = np.zeros((*levels[0].shape[:-1], self.n_nodes), dtype=levels[0].dtype)
        for nodes, values in zip(self.nodes, levels, strict=False):
            whole[..., nodes] = values
        return whole
