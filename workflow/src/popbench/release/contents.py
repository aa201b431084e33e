"""What a release holds, whether it was just made or is read back from its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popbench.common.wording import listed
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Release
from popbench.mechanisms.engine.households.outputs import BothMargins, BothMeasurements
from popbench.mechanisms.engine.intervals import MeasuredMargins
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Measurements
from popbench.queries.conditions import amounts
from popbench.queries.counting import count
from popbench.queries.derivation import derive, tables_among
from popbench.queries.published import with_gaps
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.summaries import Statistic, column_names, measured_mean, statistic_by_row

Interval = tuple[np.ndarray, np.ndarray]
Measured = MeasuredMargins | BothMargins


@dataclass(frozen=True, eq=False)
class TableCounts:
    """One table, for the first nodes of the hierarchy."""

    schema: Schema
    table: Table
    cells: np.ndarray  # (cells, nodes)
    interval: Interval | None = None  # over (rows of the shown table, nodes)
    mean: Statistic | None = None  # the same, where amounts were measured within the bins
    printed: np.ndarray | None = None  # the same, where totals are not the sums of their cells

    @property
    def n_nodes(self) -> int:
        return int(self.cells.shape[1])

    def down_to(self, depth: int) -> "TableCounts":
        """A copy, so that the finer levels' memory can go."""
        stop = self.schema.hierarchy.level(depth).stop
        bounds = self.interval
        bounds = bounds and (bounds[0][:, :stop].copy(), bounds[1][:, :stop].copy())
        cells, mean = self.cells[:, :stop].copy(), _first_nodes(self.mean, stop)
        printed = None if self.printed is None else self.printed[:, :stop].copy()
        return TableCounts(self.schema, self.table, cells, bounds, mean, printed)

    def columns(self, nodes: slice = slice(None)) -> dict[str, np.ndarray]:
        """The published numbers, each over (rows of the shown table, nodes)."""
        table, cells = self.table, self.cells[:, nodes]
        shown = cells if table.shown is table else derive(self.schema, table.shown, table, cells)
        columns = {"count": table.shown.with_margins(shown)}
        if self.printed is not None:
            columns["count"] = self.printed[:, nodes]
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


@dataclass(frozen=True, eq=False)
class Figures:
    """Any named figures for one table, each over (rows of the shown table, first nodes)."""

    schema: Schema
    table: Table
    figures: dict[str, np.ndarray]

    @property
    def n_nodes(self) -> int:
        return int(next(iter(self.figures.values())).shape[1])

    def columns(self, nodes: slice = slice(None)) -> dict[str, np.ndarray]:
        return {name: values[:, nodes] for name, values in self.figures.items()}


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

    @property
    def measured(self) -> Measured | None:
        """What the noisy measurements say, if the release keeps them."""
        return None

    @cached_property
    def whole_tables(self) -> list[Table]:
        """The named tables, and those that the other queries happen to make up."""
        named = {cell for table in self.workload.tables for cell in table.cells}
        others = [query for query in self.workload.queries if query not in named]
        return [*self.workload.tables, *tables_among(self.schema, others)]

    @property
    def table_names(self) -> str:
        """For a message."""
        names = [f"'{table.name}'" for table in self.whole_tables]
        return listed(names[:20] + ["more"] * (len(names) > 20)) or "no whole table"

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
        counts = TableCounts(self.schema, table, cells, printed=self.printed(table))
        return counts.columns()["count"]

    def printed(self, table: Table) -> np.ndarray | None:
        """The same, if the table has totals of its own. NaN is a withheld count."""
        return None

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
        printed = self.printed(table)
        printed = None if printed is None or printed.shape[1] < stop else printed[:, :stop]
        return TableCounts(self.schema, table, cells, bounds, mean, printed)


class MadeContents(Contents):
    def __init__(self, workload: Workload, release: Release, file_format: str = "csv") -> None:
        super().__init__(workload, release.records)
        self.release, self.file_format = release, file_format

    @cached_property
    def answers(self) -> np.ndarray | None:
        answers = self.release.answer(self.workload)
        shape = (len(self.workload), self.schema.hierarchy.n_nodes)
        if answers is not None and answers.shape != shape:
            raise PopbenchError(
                f"The mechanism's answers have the shape {answers.shape}, not (queries, regions) "
                f"= {shape}. Correct its `answer`."
            )
        return None if answers is None else with_gaps(answers)

    def printed(self, table: Table) -> np.ndarray | None:
        rows = Workload(self.schema, table.shown.rows)
        counts = self.release.answer(rows) if self.release.own_totals else None
        return None if counts is None else with_gaps(counts)[:, : table.n_nodes(self.schema)]

    def published_mean(self, table: Table) -> Statistic | None:
        if (measured := self.release.amounts.get(table)) is None:
            return None
        cells = self.cells(table)
        assert cells is not None
        return measured_mean(self.schema, table, cells, measured)

    def interval(self, workload: Workload) -> Interval | None:
        return self.release.interval(workload)

    @cached_property
    def measured(self) -> Measured | None:
        measurements = getattr(self.release.output, "measurements", None)
        return measurements and margins_from(self.schema, measurements.arrays())


def margins_from(schema: Schema, arrays: Mapping[str, np.ndarray]) -> Measured:
    if schema.households:
        return BothMargins(BothMeasurements.from_arrays(schema, arrays))
    return MeasuredMargins(schema, LeastSquares(Measurements.from_arrays(schema, arrays)))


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
