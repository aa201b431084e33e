"""What a release holds, whether it was just made or is read back from its folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Release
from popbench.queries.conditions import amounts
from popbench.queries.counting import count
from popbench.queries.derivation import derive, tables_among
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.summaries import summarise

Interval = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class TableCounts:
    """One table, for the first nodes of the hierarchy."""

    schema: Schema
    table: Table
    cells: np.ndarray  # (cells, nodes)
    interval: Interval | None = None  # over (rows of the shown table, nodes)

    @property
    def n_nodes(self) -> int:
        return int(self.cells.shape[1])

    def down_to(self, depth: int) -> "TableCounts":
        """A copy, so that the finer levels' memory can go."""
        stop = self.schema.hierarchy.level(depth).stop
        bounds = self.interval
        bounds = bounds and (bounds[0][:, :stop].copy(), bounds[1][:, :stop].copy())
        return TableCounts(self.schema, self.table, self.cells[:, :stop].copy(), bounds)

    def columns(self, nodes: slice = slice(None)) -> dict[str, np.ndarray]:
        """The published numbers, each over (rows of the shown table, nodes)."""
        table, cells = self.table, self.cells[:, nodes]
        shown = cells if table.shown is table else derive(self.schema, table.shown, table, cells)
        columns = {"count": table.shown.with_margins(shown)}
        if self.interval:
            columns |= {"low": self.interval[0][:, nodes], "high": self.interval[1][:, nodes]}
        return columns | self._summaries(cells)

    def _summaries(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        table, summary = self.table, self.table.summary
        if summary is None:
            return {}
        axis = table.axes[summary.axis]
        feature = self.schema.features[axis.feature]
        ranges = amounts(feature)
        edges = {row: ranges[code] for row, (code,) in enumerate(axis.groups) if code in ranges}
        rows = table.with_margins(cells).reshape(*table.row_shape, -1)
        by_bin = np.moveaxis(rows, summary.axis, 0)[list(edges)]
        columns = {}
        for statistic in summary.statistics:
            parts = summarise(statistic, by_bin, np.array(list(edges.values())))
            for ending, part in zip(("", "_from", "_to"), parts, strict=True):
                if summary.shown:  # it stands on the rows where its feature is Total
                    whole = np.full(rows.shape, np.nan)
                    np.moveaxis(whole, summary.axis, 0)[-1] = part
                    part = whole
                columns[f"{statistic}_{feature.name}{ending}"] = part.reshape(-1, rows.shape[-1])
        return columns


class Contents:
    """Here, a release with nothing but records. Subclasses add counts and margins of error."""

    def __init__(self, workload: Workload, records: Population | None = None) -> None:
        self.workload, self.schema = workload, workload.schema
        self._records = records

    @property
    def records(self) -> Population | None:
        return self._records

    @property
    def answers(self) -> np.ndarray | None:
        """(queries, nodes). Below `workload.depths` they are unpublished, and mean nothing."""
        return None

    def interval(self, workload: Workload) -> Interval | None:
        """90% bounds over (queries, nodes), perhaps for the coarser levels alone."""
        return None

    @cached_property
    def whole_tables(self) -> list[Table]:
        """The named tables, and those that the other queries happen to make up."""
        named = {cell for table in self.workload.tables for cell in table.cells}
        others = [query for query in self.workload.queries if query not in named]
        return [*self.workload.tables, *tables_among(self.schema, others)]

    def cells(self, table: Table) -> np.ndarray | None:
        """The (cells, published nodes) counts of one of `whole_tables`."""
        if self.answers is None:
            return self.counted(table)
        return self.answers[self.workload.cells_of(table), : table.n_nodes(self.schema)]

    def counted(self, table: Table) -> np.ndarray | None:
        """The same for any table, by counting the records."""
        if self.records is None:
            return None
        cells = count(self.records, Workload(self.schema, table.cells))
        return cells[:, : table.n_nodes(self.schema)]

    def rows(self, table: Table) -> np.ndarray:
        """The `count` column of a named table, over (rows, published nodes)."""
        cells = self.cells(table)
        assert cells is not None
        return TableCounts(self.schema, table, cells).columns()["count"]

    def with_interval(self, table: Table, cells: np.ndarray) -> TableCounts:
        bounds, stop = self.interval(Workload(self.schema, table.shown.rows)), cells.shape[1]
        if bounds is None or bounds[0].shape[1] < stop:
            return TableCounts(self.schema, table, cells)
        return TableCounts(self.schema, table, cells, (bounds[0][:, :stop], bounds[1][:, :stop]))


class MadeContents(Contents):
    def __init__(self, workload: Workload, release: Release) -> None:
        super().__init__(workload, release.records)
        self.release = release

    @cached_property
    def answers(self) -> np.ndarray | None:
        answers = self.release.answer(self.workload)
        shape = (len(self.workload), self.schema.hierarchy.n_nodes)
        if answers is not None and answers.shape != shape:
            raise PopbenchError(
                f"The mechanism's answers have the shape {answers.shape}, not (queries, regions) "
                f"= {shape}. Correct its `answer`."
            )
        return answers

    def interval(self, workload: Workload) -> Interval | None:
        return self.release.interval(workload)
