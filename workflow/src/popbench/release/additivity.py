"""Whether a release's numbers agree with each other, and which do not."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popbench.common.wording import counted, in_full
from popbench.data.hierarchy import Hierarchy
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.derivation import common_table, derive
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.contents import Contents
from popbench.release.households import faults_of_records, members_and_bounds

_MOST_SENTENCES = 5  # of each kind
_MOST_UNNAMED = 50  # whole tables among loose queries; pairs of them grow quickly

_KINDS = {
    "totals": "Totals differ from the sum of their cells",
    "regions": "Regions differ from the sum of their parts",
    "tables": "Counts that two tables share differ",
    "counts": "The table's file and counts.csv differ",
    "records": "Counts differ from those of the synthetic records",
    "households": "The people do not fit the sizes of their households",
}

_Comparison = tuple[str, str, np.ndarray, np.ndarray]  # a kind, a place, and what should be equal


@dataclass(frozen=True)
class Additivity:
    holds: bool | None  # None: no fault was found, but some queries could not be compared
    faults: list[str]

    def to_json(self) -> dict[str, object]:
        return {"adds_up": self.holds, "does_not_add_up": self.faults}


def check_additivity(contents: Contents) -> Additivity:
    found: dict[str, list[tuple[float, str]]] = {kind: [] for kind in _KINDS}

    def compare(comparisons: Iterator[_Comparison]) -> None:
        for kind, place, first, second in comparisons:
            gaps = np.abs(first - second)
            # A plug-in may answer in fractions, whose sums round.
            if wrong := int(np.count_nonzero(gaps > 1e-6)):
                gap = float(np.nanmax(gaps))
                amount = f"{wrong:,} of {counted(gaps.size, 'count')}, by up to {in_full(gap)}"
                found[kind].append((gap, f"{_KINDS[kind]} in {place}: {amount}."))

    compare(_each_table(contents))
    compare(_all_queries(contents))
    # Counts of one set of records cannot disagree with each other.
    counts_of_records = contents.records is not None and not found["records"]
    if not counts_of_records:
        compare(_pairs_of_tables(contents))
    compare(("households", *each) for each in members_and_bounds(contents))
    faults = faults_of_records(contents.records)
    for kind, sentences in found.items():
        faults += [sentence for _, sentence in sorted(sentences, reverse=True)[:_MOST_SENTENCES]]
        if (more := len(sentences) - _MOST_SENTENCES) > 0:
            faults.append(f"{_KINDS[kind]} in {counted(more, 'more case')}.")
    complete = counts_of_records or bool(contents.workload.tables)
    return Additivity(False if faults else complete or None, faults)


def _each_table(contents: Contents) -> Iterator[_Comparison]:
    schema, workload = contents.schema, contents.workload
    for whole in with_progress(workload.tables, "Checking that the tables add up"):
        table, place, rows = whole.shown, f"'{whole.name}'", contents.rows(whole)
        cells, stop = table.without_margins(rows), rows.shape[1]
        yield "totals", place, rows, table.with_margins(cells)
        yield "regions", place, *_parents_and_sums(schema.hierarchy, rows)
        if contents.answers is not None:
            listed = contents.answers[workload.cells_of(whole), :stop]
            yield "counts", place, cells, derive(schema, table, whole, listed)
        if (own := contents.counted(table)) is not None:
            yield "records", place, cells, own


def _all_queries(contents: Contents) -> Iterator[_Comparison]:
    """The queries that no table's file shows."""
    schema, workload = contents.schema, contents.workload
    shown = {cell for table in workload.tables if table.shown is table for cell in table.cells}
    hidden = np.array([query not in shown for query in workload.queries])
    if not hidden.any() or contents.answers is None:
        return
    for depth in np.unique(workload.depths[hidden]):
        rows = np.flatnonzero(hidden & (workload.depths == depth))
        answers = contents.answers[rows, : schema.hierarchy.level(depth).stop]
        yield "regions", "counts.csv", *_parents_and_sums(schema.hierarchy, answers)
        if contents.records is not None:
            queries = Workload(schema, tuple(workload.queries[row] for row in rows))
            own = count(contents.records, queries)[:, : answers.shape[1]]
            yield "records", "counts.csv", answers, own


def _pairs_of_tables(contents: Contents) -> Iterator[_Comparison]:
    schema = contents.schema
    tables = contents.whole_tables[: len(contents.workload.tables) + _MOST_UNNAMED]
    cells = {i: c for i, table in enumerate(tables) if (c := contents.cells(table)) is not None}

    def shared(common: Table, index: int, stop: int) -> np.ndarray:
        return derive(schema, common, tables[index], cells[index][:, :stop])

    for a, b in with_progress(list(itertools.combinations(cells, 2)), "Comparing the tables"):
        if common := common_table(schema, tables[a], tables[b]):
            stop = min(cells[a].shape[1], cells[b].shape[1])
            place = f"'{tables[a].name}' and '{tables[b].name}'"
            yield "tables", place, shared(common, a, stop), shared(common, b, stop)


def _parents_and_sums(hierarchy: Hierarchy, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Children follow each other in the order of their parents."""
    firsts = np.flatnonzero(np.diff(hierarchy.parents[1 : counts.shape[1]], prepend=-1))
    parents = counts[:, : len(firsts)]
    return parents, np.add.reduceat(counts[:, 1:], firsts, axis=1) if len(firsts) else parents
