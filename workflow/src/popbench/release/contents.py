"""What a release holds, whether it was just made or is read back from its folder."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Release
from popbench.queries.conditions import amounts
from popbench.queries.counting import count
from popbench.queries.derivation import derive, tables_among
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.summaries import Statistic, column_names, measured_mean, statistic_by_row

Interval = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class TableCounts:
    """One table, for the first nodes of the hierarchy."""

    schema: Schema
    table: Table
    cells: np.ndarray  # (cells, nodes)
    interval: Interval | None = None  # over (rows of the shown table, nodes)
    mean: Statistic | None = None  # the same, where amounts were measured within the bins

    @property
    def n_nodes(self) -> int:
        return int(self.cells.shape[1])

    def down_to(self, depth: int) -> "TableCounts":
        """A copy, so that the finer levels' memory can go."""
        stop = self.schema.hierarchy.level(depth).stop
        bounds = self.interval
        bounds = bounds and (bounds[0][:, :stop].copy(), bounds[1][:, :stop].copy())
        cells, mean = self.cells[:, :stop].copy(), _first_nodes(self.mean, stop)
        return TableCounts(self.schema, self.table, cells, bounds, mean)

    def columns(self, nodes: slice = slice(None)) -> dict[str, np.ndarray]:
        """The published numbers, each over (rows of the shown table, nodes)."""
        table, cells = self.table, self.cells[:, nodes]
        shown = cells if table.shown is table else derive(self.schema, table.shown, table, cells)
        columns = {"count": table.shown.with_margins(shown)}
        if self.interval:
            columns |= {"low": self.interval[0][:, nodes], "high": self.interval[1][:, nodes]}
        for statistic in table.summary.statistics if table.summary else ():
            if statistic == "mean" and self.mean:
                parts = [part[:, nodes] for part in self.mean]
            else:
                parts = [*statistic_by_row(self.schema, table, statistic, cells)]
            columns |= zip(column_names(self.schema, table, statistic), parts, strict=True)
        return columns

    @property
    def mean_is_from_middles(self) -> bool:
        return self.mean is None and has_middles(self.schema, self.table)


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

    def published_mean(self, table: Table) -> Statistic | None:
        """The mean of a named table, if its amounts were measured."""
        return None

    def completed(self, table: Table, cells: np.ndarray) -> TableCounts:
        """A table's counts, with the intervals and the measured mean that the release has."""
        bounds, stop = self.interval(Workload(self.schema, table.shown.rows)), cells.shape[1]
        if bounds is not None and bounds[0].shape[1] >= stop:
            bounds = bounds[0][:, :stop], bounds[1][:, :stop]
        else:
            bounds = None
        twins = [
            own
            for own in self.workload.tables
            if _same_means(own, table) and own.n_nodes(self.schema) >= stop
        ]
        # Of two such tables the deeper speaks for both, so that a mean has one value.
        deepest = max(twins, key=lambda own: own.finest(self.schema), default=None)
        mean = _first_nodes(self.published_mean(deepest), stop) if deepest else None
        return TableCounts(self.schema, table, cells, bounds, mean)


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

    def published_mean(self, table: Table) -> Statistic | None:
        if (measured := self.release.amounts.get(table)) is None:
            return None
        cells = self.cells(table)
        assert cells is not None
        return measured_mean(self.schema, table, cells, measured)

    def interval(self, workload: Workload) -> Interval | None:
        if (bounds := self._own_interval(workload)) is None:
            return None
        low, high = bounds[0].copy(), bounds[1].copy()
        for row, query in enumerate(map(self.schema.plainest, workload.queries)):
            if (shared := self._shared_intervals.get(query)) is not None:
                low[row, : shared.shape[1]], high[row, : shared.shape[1]] = shared
        return low, high

    def _own_interval(self, workload: Workload) -> Interval | None:
        """The mechanism's, or for a table that hides the axis of its median, its cells' added up.

        That errs on the wide side. Adding their reaches in squares covers too little where counts
        are small, since their errors then lean the same way.
        """
        if (bounds := self.release.interval(workload)) is not None:
            return bounds
        for table in self.workload.tables:
            if table.shown is table or table.shown.rows != workload.queries:
                continue
            if bounds := self.release.interval(Workload(self.schema, table.cells)):
                sums = (derive(self.schema, table.shown, table, bound) for bound in bounds)
                low, high = map(table.shown.with_margins, sums)
                return low, high
        return None

    @cached_property
    def _shared_intervals(self) -> dict[Query, np.ndarray]:
        """(2, nodes) for each count that is shown twice: the least interval that holds both."""
        schema, workload = self.schema, self.workload
        places = [(table.finest(schema), table.shown.rows) for table in workload.tables]
        shown = {query for _, rows in places for query in rows}
        others: dict[int, list[Query]] = {}
        for query, depth in zip(workload.queries, workload.depths.tolist(), strict=True):
            if query not in shown:
                others.setdefault(depth, []).append(query)
        places += [(depth, tuple(queries)) for depth, queries in others.items()]
        uses = Counter(query for _, rows in places for query in set(map(schema.plainest, rows)))
        shared: dict[Query, np.ndarray] = {}
        for depth, rows in sorted(places, key=lambda place: -place[0]):
            twice = [(row, q) for row, q in enumerate(map(schema.plainest, rows)) if uses[q] > 1]
            if twice and (bounds := self._own_interval(Workload(schema, rows))):
                stop = schema.hierarchy.level(depth).stop
                for row, query in twice:
                    own = np.array([bound[row, :stop] for bound in bounds])
                    low, high = shared.setdefault(query, own)[:, :stop]
                    low[:], high[:] = np.minimum(low, own[0]), np.maximum(high, own[1])
        return shared


def has_middles(schema: Schema, table: Table) -> bool:
    """Whether a table has a mean that its counts alone do not settle."""
    if table.summary is None or "mean" not in table.summary.statistics:
        return False
    feature = schema.features[table.axes[table.summary.axis].feature]
    return any(low < high for low, high in amounts(feature).values())


def _same_means(first: Table, second: Table) -> bool:
    def essence(table: Table) -> object:
        summary = table.summary
        if summary is None or "mean" not in summary.statistics:
            return object()
        axes = [replace(axis, labels=()) for axis in table.axes]
        return axes, table.universe, table.margins, summary.axis, summary.shown

    return essence(first) == essence(second)


def _first_nodes(mean: Statistic | None, stop: int) -> Statistic | None:
    return mean and (mean[0][:, :stop].copy(), mean[1][:, :stop].copy(), mean[2][:, :stop].copy())
