"""What a reader of a release's tables should be told, beside its guarantee."""

import math
from collections.abc import Iterator

import numpy as np

from popbench.common.wording import listed
from popbench.data.schema import Schema
from popbench.queries.conditions import BLANK, amounts
from popbench.queries.tables import TOTAL, Table
from popbench.release.contents import Contents, MadeContents, has_middles
from popbench.release.frames import blank_region, own_name
from popbench.release.stored import GUARANTEE
from popbench.release.summaries import column_names

_MOST_NAMES = 25


def notes_on(contents: MadeContents) -> list[str]:
    notes = [
        *on_records(contents),
        *contents.release.cautions,
        *_withheld(contents),
        *_finer_regions(contents),
        *_households(contents),
        *_summaries(contents),
        *_renamed(contents),
    ]
    return list(dict.fromkeys(notes))


def on_records(contents: MadeContents) -> list[str]:
    """A sample or another tool's file has no ledger, and speaks for itself."""
    release, names = contents.release, [f.name for f in contents.schema.features if not f.hidden]
    if contents.records is None or not release.guarantee.ledger:
        return []
    has_all = set(names) <= set(release.measured)
    every = [feature.name for feature in contents.schema.features]
    tables = [f"'{name}'" for name in release.measured if not (has_all and name in every)]
    measured = f"What was measured, with noise: {_some(tables + ['each feature alone'] * has_all)}."
    if not release.measured:
        asked = _some([f"'{table.name}'" for table in contents.workload.tables]) or "its queries"
        measured = (
            f"The method was asked for {asked}, and chose what to measure. The ledger in "
            f"{GUARANTEE} lists its measurements."
        )
    return [
        f"The records in synthetic.{contents.file_format} are synthetic, not real people. "
        + measured,
        "Any other relation in the records, or in a table counted from them, comes from a model. "
        "It may be weaker, stronger or opposite in the real data.",
        "Ordinary standard errors, confidence intervals and tests do not apply to the records: a "
        "regression on them can be significant and have the wrong sign.",
    ]


def from_middles(schema: Schema, table: Table) -> str:
    mean, least, greatest = column_names(schema, table, "mean")
    return (
        f"In '{table.name}', {mean} puts everyone at the middle of their bin, so it can be far "
        f"off. The bins only show that the mean lies between {least} and {greatest}."
    )


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return listed(names[:_MOST_NAMES] + [f"{more:,} more (see {GUARANTEE})"] * (more > 0))


def _withheld(contents: Contents) -> Iterator[str]:
    if (answers := contents.answers) is not None and np.isnan(answers).any():
        yield (
            "Some counts are withheld to protect people. They are blank in the CSV files and "
            "marked x in the workbook. A withheld count is not a zero, and it may be large."
        )


def _finer_regions(contents: MadeContents) -> Iterator[str]:
    schema, tables = contents.schema, contents.workload.tables
    coarse = [f"'{t.name}'" for t in tables if t.n_nodes(schema) < schema.hierarchy.n_nodes]
    if coarse and contents.records is not None:
        yield (
            "The synthetic records reach the finest regions, so anyone who has them can count "
            f"{listed(coarse)} below the level that is published. The guarantee covers those "
            "counts too, but they may be far from the truth. To withhold them, do not hand out "
            f"synthetic.{contents.file_format}."
        )


def _households(contents: Contents) -> Iterator[str]:
    schema, records = contents.schema, contents.records
    if (households := schema.households) is None:
        return
    for derived in households.derived:
        if 0 < derived.at_most < schema.max_household_size:
            name = schema.features[derived.feature].name
            yield f"In {name}, {derived.at_most} stands for {derived.at_most} or more."
    if households.blanks:
        names = _some([schema.features[feature].name for feature, _ in households.blanks])
        yield (
            "People in group quarters are in no household, so tables of households leave them "
            f"out, and they are blank in {names}."
        )
    for mark in (feature.name for feature in schema.features if feature.hidden):
        yield "A household's head is the member who was listed first."
        if records is not None and records.household is None:
            yield f"To count households in the records, count the rows that have 1 in '{mark}'."
    if schema.weight and not schema.weight.per_household:
        yield (
            "A household counts for the weight of its head. Its other members have weights of "
            "their own, so the people in households of one size need not be that size times those "
            "households."
        )


def _summaries(contents: MadeContents) -> Iterator[str]:
    for table in contents.workload.tables:
        if table.summary is None:
            continue
        axis = table.axes[table.summary.axis]
        feature = contents.schema.features[axis.feature]
        name = feature.heading or feature.name
        ranges, codes = amounts(feature), [code for (code,) in axis.groups]
        if others := [f"'{feature.title(c) or BLANK}'" for c in codes if c not in ranges]:
            yield f"Means and medians of {name} leave out anyone with {listed(others)}."
        if table in contents.release.amounts:
            yield (
                f"The means of {name} rest on noisy measurements of the amounts within each bin. "
                "In a small group they lean toward the larger region's, and a few amounts far "
                "beyond the rest count for less than they are. A row that gave only its bin "
                "counts as a guess."
            )
            continue
        if has_middles(contents.schema, table):
            yield from_middles(contents.schema, table)
        endless = [feature.labels[c] for c in codes if any(map(math.isinf, ranges.get(c, ())))]
        if endless and "mean" in table.summary.statistics:
            yield (
                f"There is no mean of {name} where anyone is in {listed(endless)}, since "
                "a bin without an end has no middle."
            )


def _renamed(contents: Contents) -> Iterator[str]:
    schema = contents.schema
    for depth, column in enumerate(schema.hierarchy.columns):
        if "" in schema.hierarchy.codes[depth + 1]:
            yield f"A {column} that has no code is printed as '{blank_region(schema.hierarchy)}'."
    for table in contents.workload.tables:
        features = [schema.features[axis.feature] for axis in table.shown.axes]
        theirs = [*schema.hierarchy.columns, *(feature.name for feature in features)]
        for name in ("level", "count"):
            if (ours := own_name(name, theirs)) != name:
                yield f"The data has a column '{name}', so beside it popbench's own is '{ours}'."
        for feature, axis in zip(features, table.shown.axes, strict=True):
            for codes, label in zip(axis.groups, axis.labels, strict=True):
                if label == f"{feature.labels[codes[0]]} (value)":
                    yield (
                        f"The value '{feature.labels[codes[0]]}' of {feature.name} is printed as "
                        f"'{label}', since tables keep '{TOTAL}' and '{BLANK}' for themselves."
                    )
