"""The tuned engine: private-pgm's model and loss, without compiling for each graph."""

import math
from collections.abc import Sequence

import numpy as np

from popbench.mechanisms.graphical.descent import Plan, descend
from popbench.mechanisms.graphical.elimination import buckets
from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal
from popbench.mechanisms.rounding import draw


class NativeModel:
    def __init__(
        self,
        sizes: Sequence[int],
        measured: list[NoisyMarginal],
        total: float,
        start: "NativeModel | None" = None,
    ) -> None:
        """`start` is a model of some of these cliques, to carry on from."""
        self._sizes, self._total = sizes, total
        self._slices: dict[Clique, slice] = {}
        cells = 0
        for marginal in measured:
            if marginal.clique not in self._slices:
                self._slices[marginal.clique] = slice(cells, cells + marginal.counts.size)
                cells += marginal.counts.size
        # Repeated measurements of a clique count as their weighted mean.
        self._weights, weighted = np.zeros((2, cells))
        for marginal in measured:
            precision = np.broadcast_to(marginal.sigma**-2.0, marginal.counts.shape).ravel()
            self._weights[self._slices[marginal.clique]] += precision
            weighted[self._slices[marginal.clique]] += precision * marginal.counts.ravel()
        self._observed = weighted / self._weights / total
        self._buckets = buckets(sizes, self._slices)
        self._plan = self._make_plan(cells)
        self._logs, self._shares = np.zeros((2, self._plan.message_starts[-1]))
        self._conditionals = np.empty(self._plan.cell_starts[-1])
        if start is not None:
            for clique, place in start._slices.items():
                self._logs[self._slices[clique]] = start._logs[place]

    @property
    def cells(self) -> int:
        return len(self._conditionals)

    def fit(self, steps: int) -> "NativeModel":
        state = (self._logs, self._conditionals, self._shares)
        descend(self._plan, *state, self._observed, self._weights, steps)
        return self

    def marginal(self, clique: Clique) -> np.ndarray:
        return self._total * self._shares[self._slices[clique]].reshape(self._shape(clique))

    def generate(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        columns = np.empty((len(self._sizes), rows), dtype=np.int32)
        tables = np.split(self._conditionals, self._plan.cell_starts[1:-1])
        for (column, given), table in reversed(list(zip(self._buckets, tables, strict=True))):
            group = columns[given[0]] if given else np.zeros(rows, dtype=np.int32)
            for other in given[1:]:
                group = group * np.int32(self._sizes[other]) + columns[other]
            columns[column] = draw(group, table.reshape(-1, self._sizes[column]), rng)
        return columns

    def _shape(self, columns: Sequence[int]) -> list[int]:
        return [self._sizes[column] for column in columns]

    def _make_plan(self, measured_cells: int) -> Plan:
        position = {column: i for i, (column, _) in enumerate(self._buckets)}
        rows = [math.prod(self._shape(given)) for _, given in self._buckets]
        widths = np.array(self._shape(list(position)))
        message_starts = np.cumsum([measured_cells, *rows])
        small_tables = [(clique, place.start) for clique, place in self._slices.items()]
        small_tables += [(given, message_starts[i]) for i, (_, given) in enumerate(self._buckets)]
        links: list[list[np.ndarray]] = [[] for _ in self._buckets]
        for columns, first in small_tables:
            if columns:
                host = min(position[column] for column in columns)
                links[host].append(first + self._cell_map(host, columns))
        flat = [link for hosted in links for link in hosted]
        return Plan(
            cell_starts=np.cumsum([0, *(widths * rows)]),
            widths=widths,
            message_starts=message_starts,
            link_starts=np.cumsum([0, *map(len, links)]),
            link_offsets=np.cumsum([0, *map(len, flat)]),
            targets=np.concatenate(flat).astype(np.uint32),
        )

    def _cell_map(self, bucket: int, columns: Clique) -> np.ndarray:
        """For each cell of a bucket, the cell that it falls in of a table over `columns`."""
        own, given = self._buckets[bucket]
        cells = np.zeros(1, dtype=np.int64)
        for axis in (*given, own):
            later = columns[columns.index(axis) + 1 :] if axis in columns else None
            stride = 0 if later is None else math.prod(self._shape(later))
            cells = np.add.outer(cells, stride * np.arange(self._sizes[axis])).ravel()
        return cells
