"""The tuned engine: private-pgm's model and loss, without compiling for each graph."""

import math

import numpy as np

from popbench.mechanisms.graphical.fitting import FittedModel
from popbench.mechanisms.graphical.messages import EliminationPlan, infer
from popbench.mechanisms.rounding import draw


class NativeModel(FittedModel):
    """Stores every bucket's whole table, which is quickest for trees and other small models."""

    def _prepare(self, measured_cells: int) -> int:
        self._plan = self._make_plan(measured_cells)
        self._conditionals = np.empty(self._plan.cell_starts[-1])
        return int(self._plan.message_starts[-1])

    def _infer(self) -> None:
        infer(self._plan, self._logs, self._conditionals, self._shares)

    def generate(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        columns = np.empty((len(self._sizes), rows), dtype=np.int32)
        tables = np.split(self._conditionals, self._plan.cell_starts[1:-1])
        for (column, given), table in reversed(list(zip(self._buckets, tables, strict=True))):
            group = columns[given[0]] if given else np.zeros(rows, dtype=np.int32)
            for other in given[1:]:
                group = group * np.int32(self._sizes[other]) + columns[other]
            columns[column] = draw(group, table.reshape(-1, self._sizes[column]), rng)
        return columns

    def _make_plan(self, measured_cells: int) -> EliminationPlan:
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
                own, given = self._buckets[host]
                links[host].append(first + self._cell_map((*given, own), columns))
        flat = [link for hosted in links for link in hosted]
        return EliminationPlan(
            cell_starts=np.cumsum([0, *(widths * rows)]),
            widths=widths,
            message_starts=message_starts,
            link_starts=np.cumsum([0, *map(len, links)]),
            link_offsets=np.cumsum([0, *map(len, flat)]),
            targets=np.concatenate(flat).astype(np.uint32),
        )
