"""Tables as an office specifies them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from popbench.data.schema import Query, Schema, query_from_json

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOTAL = "Total"


@dataclass(frozen=True)
class Axis:
    """One feature of a table, in groups of codes that do not overlap."""

    feature: int
    groups: tuple[tuple[int, ...], ...]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    """Statistics of the amounts along one axis, worked out from the table's own counts."""

    axis: int
    statistics: tuple[str, ...]  # "mean", "median"
    shown: bool  # if not, the axis is measured but the published table sums over it


@dataclass(frozen=True)
class Table:
    """A person is in at most one cell, so a table's sensitivity is 1 at each level."""

    name: str
    axes: tuple[Axis, ...]  # their groups hold only codes that the universe admits
    universe: Query = ()
    depth: int | None = None  # the finest level at which it is published; None is the leaves
    priority: float = 1.0  # how many times its error counts
    margins: bool = True
    summary: Summary | None = None
    counts: str = "people"  # or "households", in which case the universe admits only heads

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.groups) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(size + self.margins for size in self.shape)

    def finest(self, schema: Schema) -> int:
        """`depth` as a number."""
        return schema.hierarchy.n_levels - 1 if self.depth is None else self.depth

    def n_nodes(self, schema: Schema) -> int:
        """It is published for this many nodes, which are the first ones."""
        return schema.hierarchy.level(self.finest(schema)).stop

    @cached_property
    def partition(self) -> dict[int, tuple[tuple[int, ...], ...]]:
        """The groups of each feature that the table splits by or restricts."""
        restricted = {feature: (codes,) for feature, codes in self.universe}
        return restricted | {axis.feature: axis.groups for axis in self.axes}

    @cached_property
    def shown(self) -> "Table":
        """The table as it is printed, without an axis that only serves a mean or median."""
        if self.summary is None or self.summary.shown:
            return self
        axes = self.axes[: self.summary.axis] + self.axes[self.summary.axis + 1 :]
        return replace(self, axes=axes, summary=None)

    @cached_property
    def cells(self) -> tuple[Query, ...]:
        """In the order of a C array of `shape`."""
        return self._queries([axis.groups for axis in self.axes])

    @cached_property
    def rows(self) -> tuple[Query, ...]:
        """What is published: the cells, with each axis's total after its groups."""
        if not self.margins:
            return self.cells
        totals = [tuple(sorted(itertools.chain(*axis.groups))) for axis in self.axes]
        return self._queries([(*a.groups, all_) for a, all_ in zip(self.axes, totals, strict=True)])

    @property
    def row_labels(self) -> list[tuple[str, ...]]:
        return list(itertools.product(*[a.labels + (TOTAL,) * self.margins for a in self.axes]))

    def with_margins(self, cells: np.ndarray) -> np.ndarray:
        """Counts over (rows, ...) from counts over (cells, ...)."""
        counts = cells.reshape(*self.shape, *cells.shape[1:])
        for axis in range(len(self.axes) if self.margins else 0):
            counts = np.concatenate([counts, counts.sum(axis=axis, keepdims=True)], axis=axis)
        return counts.reshape(-1, *cells.shape[1:])

    @cached_property
    def summing(self) -> "csr_array":
        """(rows, cells) ones, which do what `with_margins` does."""
        from scipy import sparse

        found = sparse.csr_array([[1]])
        for size in self.shape:
            totals = np.ones((int(self.margins), size), dtype=int)
            axis = sparse.vstack([sparse.eye_array(size, dtype=int), sparse.csr_array(totals)])
            found = sparse.kron(found, axis, format="csr")
        return found

    def without_margins(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `with_margins`."""
        counts = rows.reshape(*self.row_shape, *rows.shape[1:])
        return counts[tuple(map(slice, self.shape))].reshape(self.size, *rows.shape[1:])

    def _queries(self, groups: list[tuple[tuple[int, ...], ...]]) -> tuple[Query, ...]:
        features = [axis.feature for axis in self.axes]
        fixed = [condition for condition in self.universe if condition[0] not in features]
        return tuple(
            tuple(sorted([*fixed, *zip(features, codes, strict=True)]))
            for codes in itertools.product(*groups)
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Table":
        """The inverse of `dataclasses.asdict`."""
        axes = tuple(
            Axis(a["feature"], tuple(map(tuple, a["groups"])), tuple(a["labels"]))
            for a in stored["axes"]
        )
        read: dict[str, Any] = {"axes": axes, "universe": query_from_json(stored["universe"])}
        if summary := stored.get("summary"):
            read["summary"] = Summary(**{**summary, "statistics": tuple(summary["statistics"])})
        return cls(**{**stored, **read})
