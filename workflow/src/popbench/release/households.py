"""A release's households beside the people in them: whether they agree, and their average size."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popbench.common.wording import counted
from popbench.data.households import (
    both,
    household_faults,
    inside,
    is_only_outside,
    negations,
    without_head,
)
from popbench.data.population import Population
from popbench.data.schema import Query, Schema
from popbench.queries.derivation import common_table, derive
from popbench.queries.tables import Table
from popbench.release.contents import Contents


def tables_of_members(schema: Schema, table: Table, members: Query = ()) -> list[Table]:
    """Ways to write the table of the people in each cell of a table of households.

    They differ in how they leave out group quarters, and a published table may give only one.
    """
    assert schema.households is not None
    blanks = tuple(b for b in schema.households.blanks if is_only_outside(schema, b[0], b[1][0]))
    stated = both(without_head(schema, table.universe), members)
    ways = [both(stated, within) for within in (inside(schema), *negations(schema, blanks))]
    return [
        replace(table, universe=universe, counts="people")
        for universe in dict.fromkeys(ways)
        if all(codes for _, codes in universe)
    ]


def members_and_bounds(contents: Contents) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """For pairs of tables, counts of members and the nearest that their households could hold."""
    schema, tables = contents.schema, contents.workload.tables
    if schema.households is None:
        return
    cells = {table: known for table in tables if (known := contents.cells(table)) is not None}
    for homes, people in itertools.product(cells, repeat=2):
        if (homes.counts, people.counts) != ("households", "people"):
            continue
        stop = min(cells[homes].shape[1], cells[people].shape[1])
        axes = tuple(axis for axis in homes.axes if axis.feature in people.partition)
        universe = both(without_head(schema, homes.universe), schema.households.head)
        coarse = replace(homes, axes=axes, universe=universe, summary=None)
        for members, ends in _members_of_each(schema, homes):
            bounds = [
                derive(schema, coarse, homes, n[:, None] * cells[homes][:, :stop]) for n in ends
            ]
            for inner in tables_of_members(schema, coarse, members):
                if common := common_table(schema, inner, people):
                    low, high = (derive(schema, common, inner, bound) for bound in bounds)
                    found = derive(schema, common, people, cells[people][:, :stop])
                    yield f"'{homes.name}' and '{people.name}'", found, found.clip(low, high)
                    break


def _members_of_each(schema: Schema, homes: Table) -> Iterator[tuple[Query, np.ndarray]]:
    """Kinds of member, and the (2, cells) least and most that a household in each cell has."""
    assert schema.households is not None
    largest, ones = schema.max_household_size, np.ones((2, homes.size), dtype=np.int64)
    found = {schema.households.head: ones, (): ones * [[1], [largest]]}
    for count in schema.households.derived:
        if count.members is not None and count.feature in homes.partition:
            numbers = [np.array(dict(cell)[count.feature]) + count.least for cell in homes.cells]
            ends = [(n.min(), n.max() if n.max() < count.at_most else largest) for n in numbers]
            found[count.members] = np.transpose(ends)
    for members, ends_of_cells in found.items():
        if not any(schema.features[feature].per_household for feature, _ in members):
            yield members, ends_of_cells


def faults_of_records(records: Population | None) -> list[str]:
    if records is None or records.schema.households is None:
        return []
    if records.household is None:
        return ["The synthetic records do not form households, so only their heads stand for any."]
    return [
        f"{counted(int(which.sum()), 'synthetic household is', 'synthetic households are')} "
        f"invalid: {fault}."
        for fault, which in household_faults(records).items()
        if which.any()
    ]
