"""Whether a release adds up and keeps to what is declared about every population.

Each check yields differences that should be 0. One that yields none does not apply.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from popbench.data.rules import rules_of
from popbench.metrics.comparison import Comparison, Row
from popbench.queries.counting import count
from popbench.queries.derivation import common_table, derive
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

Gaps = Iterator[np.ndarray]


def rows(comparison: Comparison) -> Iterator[Row]:
    """An estimate of a withheld count is not the release's fault, so there is then no check."""
    for check in _CHECKS if "in" in comparison.answers and not comparison.withholds else ():
        checked = failed = worst = 0
        for gaps in check(comparison):
            checked, failed = checked + gaps.size, failed + int(np.count_nonzero(gaps))
            worst = max(worst, int(gaps.max(initial=0)), int(gaps.min(initial=0)), key=abs)
        if checked:
            yield {"check": check.__name__, "checked": checked, "failed": failed, "worst": worst}


def within_tables(comparison: Comparison) -> Gaps:
    """The release's own answer for a margin, where it has one, less the sum of its cells."""
    for sheet in comparison.truth.sheets:
        if sheet.table is not None:
            cells = set(sheet.table.cells)
            margins = [row for row, query in enumerate(sheet.rows.queries) if query not in cells]
            if margins and (asked := comparison.ask(sheet.rows)) is not None:
                sums = sheet.published(comparison.answers["in"])
                yield asked[margins, : sheet.n_nodes] - sums[margins]


def between_tables(comparison: Comparison) -> Gaps:
    """The range of the counts that different tables give for the same people."""
    truth, answers = comparison.truth, comparison.answers["in"]
    known, sheets = truth.known, truth.sheets
    if "shared" not in truth.cache:
        truth.cache["shared"] = _shared_tables(known)
    for shared, givers in truth.cache["shared"].items():
        n_nodes = sorted(sheets[index].n_nodes for index in givers)[-2]
        low = np.full((shared.size, n_nodes), np.iinfo(np.int64).max)
        high = -low
        for index in givers:
            nodes = slice(min(sheets[index].n_nodes, n_nodes))
            cells = answers[sheets[index].cells, nodes]
            given = derive(known.schema, shared, known.tables[index], cells)
            np.minimum(low[:, nodes], given, out=low[:, nodes])
            np.maximum(high[:, nodes], given, out=high[:, nodes])
        yield high - low
    if known.tables and (loose := sheets[-1]).table is None:
        row_of = {known.schema.plainest(query): row for row, query in enumerate(loose.rows.queries)}
        single = loose.published(answers)
        for sheet in sheets[:-1]:
            twin = np.array([row_of.get(known.schema.plainest(q), -1) for q in sheet.rows.queries])
            repeated = single[twin[twin >= 0], : sheet.n_nodes]
            yield abs(repeated - sheet.published(answers)[twin >= 0])


def across_regions(comparison: Comparison) -> Gaps:
    """A region's count less the sum over its parts."""
    hierarchy = comparison.truth.known.schema.hierarchy
    for sheet, _, released in comparison.sheets():
        for depth in range(sheet.depth):
            parts = hierarchy.level(depth + 1)
            firsts = np.flatnonzero(np.diff(hierarchy.parents[parts], prepend=-1))
            sums = np.add.reduceat(released[:, parts], firsts, axis=1)
            yield released[:, hierarchy.level(depth)] - sums


def against_records(comparison: Comparison) -> Gaps:
    if (records := comparison.release.records) is not None:
        counted = count(records, comparison.truth.known)
        for sheet, _, released in comparison.sheets():
            yield released - sheet.published(counted)


def negative_counts(comparison: Comparison) -> Gaps:
    for _, _, released in comparison.sheets():
        yield np.minimum(released, 0)


def impossible_records(comparison: Comparison) -> Gaps:
    schema, records = comparison.truth.known.schema, comparison.release.records
    if schema.impossible and records is not None:
        yield rules_of(schema).first_broken(records.codes) >= 0


def impossible_counts(comparison: Comparison) -> Gaps:
    """The counts of cells in which the rules leave nobody."""
    schema = comparison.truth.known.schema
    for sheet, _, released in comparison.sheets() if schema.impossible else ():
        allows = rules_of(schema).allows
        yield released[[not allows(query) for query in sheet.rows.queries]]


def uninhabited(comparison: Comparison) -> Gaps:
    """The counts of regions where nobody can live."""
    schema = comparison.truth.known.schema
    if schema.uninhabited:
        closed = ~schema.inhabited_nodes
        for sheet, _, released in comparison.sheets():
            yield released[:, closed[: sheet.n_nodes]]


def uninhabited_records(comparison: Comparison) -> Gaps:
    schema, records = comparison.truth.known.schema, comparison.release.records
    if schema.uninhabited and records is not None:
        yield ~schema.inhabited[records.region]


def exact_totals(comparison: Comparison) -> Gaps:
    schema = comparison.truth.known.schema
    if schema.exact_depth is not None:
        yield _population_errors(comparison)[: schema.hierarchy.level(schema.exact_depth).stop]


def total(comparison: Comparison) -> Gaps:
    """Noise is expected here. Over seeds, the signed errors show a bias."""
    yield _population_errors(comparison)[:1]


_CHECKS: tuple[Callable[[Comparison], Gaps], ...] = (
    *(within_tables, between_tables, across_regions, against_records, negative_counts),
    *(impossible_records, impossible_counts, uninhabited, uninhabited_records, exact_totals, total),
)


def _shared_tables(known: Workload) -> dict[Table, set[int]]:
    """The finest table that each pair of tables has in common, and all the tables that share it."""
    givers: dict[Table, set[int]] = defaultdict(set)
    sizes = known.schema.sizes
    for (i, first), (j, second) in itertools.combinations(enumerate(known.tables), 2):
        if common := common_table(known.schema, first, second):
            axes = tuple(axis for axis in common.axes if len(axis.groups[0]) < sizes[axis.feature])
            givers[Table("", axes)] |= {i, j}
    return givers


def _population_errors(comparison: Comparison) -> np.ndarray:
    """For the first nodes: by the first table that counts everyone, or else as answered."""
    truth, schema = comparison.truth, comparison.truth.known.schema
    for sheet in sorted(truth.sheets, key=lambda sheet: -sheet.depth):
        parts = sheet.table.partition.items() if sheet.table else ()
        if sheet.table and all(sum(map(len, groups)) == schema.sizes[f] for f, groups in parts):
            people = comparison.answers["in"][sheet.cells, : sheet.n_nodes].sum(axis=0)
            return people - truth.sizes[: sheet.n_nodes]
    everyone = comparison.ask(Workload(schema, ((),)))
    return np.zeros(0) if everyone is None else everyone[0] - truth.sizes
