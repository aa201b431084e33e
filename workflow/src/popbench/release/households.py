"""A release's households beside the people in them: whether they agree, and their average size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popbench.common.wording import counted
from popbench.data.households import both, household_faults, inside, without_head
from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema
from popbench.queries.derivation import common_table, derive
from popbench.queries.tables import Table
from popbench.release.contents import Contents


def tables_of_members(schema: Schema, table: Table, members: Query = ()) -> list[Table]:
    """Ways to write the table of the people in each cell of a table of households.

    They count the same people, but a published table may add up to only one of them.
    """
    assert schema.households is not None
    outside, shared = (
        schema.households.outside,
        [feature.per_household for feature in schema.features],
    )
    homes = tuple((f, codes) for f, codes in table.universe if shared[f])
    stated = both(without_head(schema, table.universe), members)
    universes = [both(stated, inside(schema)), both(homes, members, inside(schema))]
    universes += [
        query
        for query in (stated, both(homes, members))
        if outside and not _allows(schema, both(query, outside, *_on_axes(table)))
    ]
    return [replace(table, universe=query, counts="people") for query in dict.fromkeys(universes)]


def _on_axes(table: Table) -> Iterator[Query]:
    return (((axis.feature, sum(axis.groups, ())),) for axis in table.axes)


def _allows(schema: Schema, query: Query) -> bool:
    return all(codes for _, codes in query) and rules_of(schema).allows(query)


def members_and_bounds(contents: Contents) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """For pairs of tables, counts of members and the nearest that their households could hold."""
    schema, tables = contents.schema, contents.workload.tables
    if schema.households is None:
        return
    largest = schema.max_household_size
    cells = {table: known for table in tables if (known := contents.cells(table)) is not None}
    counts = [each for each in schema.households.derived if each.members is not None]
    pairs = [
        (a, b) for a in cells for b in cells if (a.counts, b.counts) == ("households", "people")
    ]
    for homes, people in pairs:
        stop = min(cells[homes].shape[1], cells[people].shape[1])
        for count in [each for each in counts if each.feature in homes.partition] + [None]:
            # The least and the most such members in each cell of the households' own table.
            ends = np.array([1, largest])[:, None].repeat(homes.size, axis=1)
            if count is not None:
                codes = [np.array(dict(cell)[count.feature]) + count.least for cell in homes.cells]
                ends = np.array(
                    [(n.min(), largest if n.max() >= count.at_most else n.max()) for n in codes]
                ).T
            for inner in tables_of_members(schema, homes, count.members or () if count else ()):
                if all(codes for _, codes in inner.universe) and (
                    common := common_table(schema, inner, people)
                ):
                    low, high = (
                        derive(schema, common, inner, end[:, None] * cells[homes][:, :stop])
                        for end in ends
                    )
                    found = derive(schema, common, people, cells[people][:, :stop])
                    yield f"'{homes.name}' and '{people.name}'", found, found.clip(low, high)
                    break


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
