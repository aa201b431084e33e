"""The tuned engine: private-pgm's model and loss, without compiling for each graph.

It passes messages over flat arrays. Bucket b is a table over (later columns, its own column). A
link joins every cell of a bucket to a cell of a smaller table: a measurement that it hosts, or a
child bucket's message.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from popbench.mechanisms.graphical.fitting import FittedModel
from popbench.mechanisms.rounding import draw


class EliminationPlan(NamedTuple):
    cell_starts: np.ndarray  # bucket b holds these cells up to the next bucket's start
    widths: np.ndarray  # the size of each bucket's own column
    message_starts: np.ndarray  # where its message starts; messages follow the measurements
    link_starts: np.ndarray  # its links, likewise
    link_offsets: np.ndarray  # where each link starts in `targets`
    targets: np.ndarray


@njit(cache=True, fastmath=True, error_model="numpy")
def infer(
    plan: EliminationPlan, logs: np.ndarray, conditionals: np.ndarray, shares: np.ndarray
) -> None:
    """From potentials at the head of `logs` to conditionals and the measured cells' shares."""
    for bucket in range(len(plan.widths)):
        table = conditionals[plan.cell_starts[bucket] : plan.cell_starts[bucket + 1]]
        for cell in range(len(table)):
            table[cell] = 0.0
        for link in range(plan.link_starts[bucket], plan.link_starts[bucket + 1]):
            targets = plan.targets[plan.link_offsets[link] :]
            for cell in range(len(table)):
                table[cell] += logs[targets[cell]]
        width = plan.widths[bucket]
        for row in range(len(table) // width):
            line = table[row * width : (row + 1) * width]
            top, mass = line[0], 0.0
            for value in range(width):
                top = max(top, line[value])
            for value in range(width):
                line[value] = np.exp(max(line[value] - top, -60.0))
                mass += line[value]
            for value in range(width):
                line[value] *= 1 / mass
            logs[plan.message_starts[bucket] + row] = top + np.log(mass)
    for cell in range(len(shares)):
        shares[cell] = 0.0
    joint = np.empty(np.diff(plan.cell_starts).max())
    for bucket in range(len(plan.widths) - 1, -1, -1):
        table = conditionals[plan.cell_starts[bucket] : plan.cell_starts[bucket + 1]]
        width = plan.widths[bucket]
        rows = len(table) // width
        for row in range(rows):
            above = shares[plan.message_starts[bucket] + row] if rows > 1 else 1.0
            above = above if above > 1e-200 else 0.0
            for cell in range(row * width, (row + 1) * width):
                joint[cell] = above * table[cell]
        for link in range(plan.link_starts[bucket], plan.link_starts[bucket + 1]):
            targets = plan.targets[plan.link_offsets[link] :]
            for cell in range(len(table)):
                shares[targets[cell]] += joint[cell]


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
