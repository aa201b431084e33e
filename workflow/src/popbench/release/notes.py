"""What a reader of a release's tables should be told, beside its guarantee."""

import math
from collections.abc import Iterator

from popbench.common.wording import listed
from popbench.queries.conditions import BLANK, amounts
from popbench.queries.tables import TOTAL
from popbench.release.contents import Contents
from popbench.release.frames import own_name
from popbench.release.stored import RECORDS


def notes_on(contents: Contents) -> list[str]:
    notes = [*_finer_regions(contents), *_summaries(contents), *_renamed(contents)]
    return list(dict.fromkeys(notes))


def _finer_regions(contents: Contents) -> Iterator[str]:
    schema, tables = contents.schema, contents.workload.tables
    coarse = [f"'{t.name}'" for t in tables if t.n_nodes(schema) < schema.hierarchy.n_nodes]
    if coarse and contents.records is not None:
        yield (
            "The synthetic records reach the finest regions, so anyone who has them can count "
            f"{listed(coarse)} below the level that is published. The guarantee covers those "
            "counts too, but they may be far from the truth. To withhold them, do not hand out "
            f"{RECORDS}."
        )


def _summaries(contents: Contents) -> Iterator[str]:
    for table in contents.workload.tables:
        if table.summary is None:
            continue
        axis = table.axes[table.summary.axis]
        feature = contents.schema.features[axis.feature]
        name = feature.heading or feature.name
        ranges, codes = amounts(feature), [code for (code,) in axis.groups]
        if others := [f"'{feature.title(c) or BLANK}'" for c in codes if c not in ranges]:
            yield f"Means and medians of {name} leave out anyone with {listed(others)}."
        endless = [feature.labels[c] for c in codes if any(map(math.isinf, ranges.get(c, ())))]
        if endless and "mean" in table.summary.statistics:
            yield (
                f"There is no mean of {name} where anyone is in {listed(endless)}, since "
                "a bin without an end has no middle."
            )


def _renamed(contents: Contents) -> Iterator[str]:
    schema = contents.schema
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
