"""A release beside the truth: what every metric is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query
from popbench.errors import PopbenchError
from popbench.queries.counting import count, one_way_marginals
from popbench.queries.published import Published, with_gaps
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

# Values by column. Lists of one length stand for that many rows, which share the other values.
Row = dict[str, Any]
Bounds = tuple[np.ndarray, np.ndarray]  # the lower and the upper ends of intervals


class Answering(Protocol):
    """A release, as far as metrics need one."""

    @property
    def records(self) -> Population | None: ...

    def answer(self, workload: Workload) -> np.ndarray | None: ...

    def interval(self, workload: Workload) -> Bounds | None: ...


@dataclass(frozen=True, eq=False)
class Sheet:
    """Counts that are published together: one table, or the queries that are in no table."""

    table: Table | None
    rows: Workload
    cells: np.ndarray | slice  # where its cells stand among the known queries
    depth: int

    @property
    def name(self) -> str:
        return self.table.name if self.table else ""

    @property
    def n_nodes(self) -> int:
        return self.rows.schema.hierarchy.level(self.depth).stop

    def published(self, answers: np.ndarray) -> np.ndarray:
        """Its (rows, published nodes) counts, from answers to the known queries."""
        cells = answers[self.cells, : self.n_nodes]
        return self.table.with_margins(cells) if self.table else cells


@dataclass(frozen=True, eq=False)
class Truth:
    """One workload's true answers, which all of its releases share."""

    population: Population
    splits: dict[str, Workload]  # "in" holds the known queries and "out" any unknown ones
    # The target: a true count of at least `min_count` should be `within` this share of itself.
    within: float = 0.1
    min_count: int = 100
    mapped: Workload | None = None  # the query to draw as a map, where the config names one
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def known(self) -> Workload:
        return self.splits["in"]

    @property
    def published(self) -> Published:
        return Published.of(self.known)

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        return {split: count(self.population, queries) for split, queries in self.splits.items()}

    @cached_property
    def sizes(self) -> np.ndarray:
        """The population of every node."""
        return self.known.schema.hierarchy.aggregate(one_way_marginals(self.population)[-1])

    @cached_property
    def sheets(self) -> list[Sheet]:
        known, schema = self.known, self.known.schema
        leaves = schema.hierarchy.n_levels - 1
        if not known.tables:
            return [Sheet(None, known, slice(None), leaves)]
        sheets = [
            Sheet(table, Workload(schema, table.rows), known.cells_of(table), table.finest(schema))
            for table in known.tables
        ]
        in_tables = np.concatenate([known.cells_of(table) for table in known.tables])
        if len(loose := np.setdiff1d(np.arange(len(known)), in_tables)):
            rows = Workload(schema, tuple(known.queries[index] for index in loose))
            sheets.append(Sheet(None, rows, loose, leaves))
        return sheets

    def region_name(self, node: int) -> str:
        return " / ".join(self.known.schema.hierarchy.paths[node]) or "all"


def query_title(workload: Workload, query: Query) -> str:
    """Its name in a query file, its place in a table, or else its conditions with their labels."""
    if name := workload.names.get(query):
        return name
    for table in workload.tables:
        if query in table.cells:
            place = np.unravel_index(table.cells.index(query), table.shape)
            labels = ", ".join(axis.labels[at] for axis, at in zip(table.axes, place, strict=True))
            return f"{table.name}: {labels}" if labels else table.name
    conditions = (
        f"{feature.heading or feature.name} = "
        + " or ".join(feature.title(code) or "(blank)" for code in codes)
        for position, codes in query
        for feature in [workload.schema.features[position]]
    )
    return " & ".join(conditions) or "everyone"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A withheld count is scored by a reader's estimate of it, so hiding a count gains nothing."""

    truth: Truth
    release: Answering
    seed: int = 0
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def answers(self) -> dict[str, np.ndarray]:
        """For the splits that the release can answer."""
        found = {split: self.ask(queries) for split, queries in self.truth.splits.items()}
        return {split: answers for split, answers in found.items() if answers is not None}

    @cached_property
    def errors(self) -> dict[str, np.ndarray]:
        return {s: np.abs(answers - self.truth.counts[s]) for s, answers in self.answers.items()}

    def sheets(self) -> Iterator[tuple[Sheet, np.ndarray, np.ndarray]]:
        """Each sheet with its true and its released counts."""
        for sheet in self.truth.sheets if "in" in self.answers else ():
            yield sheet, sheet.published(self.truth.counts["in"]), self.released(sheet)

    def released(self, sheet: Sheet) -> np.ndarray:
        own = self.ask(sheet.rows) if getattr(self.release, "own_totals", False) else None
        return sheet.published(self.answers["in"]) if own is None else own[:, : sheet.n_nodes]

    @property
    def withholds(self) -> bool:
        return "in" in self.answers and "withholds" in self.cache

    @cached_property
    def printed(self) -> np.ndarray:
        """The release's answers to `truth.published`, with NaN where it gives none."""
        known, published = self.truth.known, self.truth.published
        if (answers := self.release.answer(published.queries)) is not None:
            return with_gaps(answers).astype(float)
        counts = np.full(published.in_print.shape, np.nan)
        if (answers := self.release.answer(known)) is not None:
            answers = with_gaps(answers)
            for sheet in self.truth.sheets:
                rows = published.rows_of(sheet.rows.queries)
                counts[rows[rows >= 0], : sheet.n_nodes] = sheet.published(answers)[rows >= 0]
            for depth in np.unique(known.depths):  # a count's own answer outranks a sum of others
                own, stop = known.depths == depth, known.schema.hierarchy.level(depth).stop
                counts[published.rows_of(known.queries)[own], :stop] = answers[own, :stop]
        return counts

    @cached_property
    def _estimated(self) -> np.ndarray:
        from popbench.metrics.raking import raked

        return np.rint(raked(self.printed, self.truth.published.equations()))

    def bounds(self, sheet: Sheet) -> Bounds | None:
        """The (rows, published nodes) margins of error, if the release has any."""
        if ("bounds", sheet) not in self.cache:
            found, nodes = self.release.interval(sheet.rows), np.s_[:, : sheet.n_nodes]
            self.cache["bounds", sheet] = found and (found[0][nodes], found[1][nodes])
        return self.cache["bounds", sheet]

    def ask(self, workload: Workload) -> np.ndarray | None:
        answers = self.release.answer(workload)
        shape = (len(workload), workload.schema.hierarchy.n_nodes)
        if answers is not None and (answers.shape != shape or answers.dtype.kind not in "iu"):
            raise PopbenchError(
                f"The mechanism gave {answers.dtype} answers of shape {answers.shape}. "
                f"It must give integers of shape (queries, nodes) = {shape}."
            )
        if answers is not None and np.ma.isMaskedArray(answers):
            self.cache["withholds"] = True
            rows = self.truth.published.rows_of(workload.queries)
            estimates = np.where(rows[:, None] < 0, 0, self._estimated[rows])
            answers = np.where(np.ma.getmaskarray(answers), estimates, answers)
        return None if answers is None else answers.astype(np.int64, copy=False)
