"""From a table's entry in a config to its cells, refusing what could not be published."""

import math
import re
import unicodedata
from collections.abc import Sequence

from popbench import limits
from popbench.config.base import Conditions
from popbench.config.tables import TableConfig
from popbench.data.households import both, is_only_outside, negations
from popbench.data.schema import Query, Schema
from popbench.datasets.hierarchies import depth_of
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.io.text import clean, fold
from popbench.queries.conditions import BLANK, amounts, feature_index, parse_conditions
from popbench.queries.tables import TOTAL, Axis, Summary, Table

_MOST_AXES = 30
# Totals are rows too, and with many small features they far outnumber the cells.
_ROWS_PER_CELL = 4
_SMALLER = "Split it into smaller tables, or use `groups` or coarser bins."


def build_table(schema: Schema, entry: str | list[str] | TableConfig) -> Table:
    config = entry if isinstance(entry, TableConfig) else TableConfig(by=named_in(entry, schema))
    name = clean(config.name or "") or _default_name(config)
    place = f"The table '{name}'"
    features = [feature_index(feature, schema, place) for feature in config.by]
    if len(set(features)) < len(features):
        raise PopbenchError(f"{place} names a feature twice. Keep one.")
    limits.check(f"Features in the table '{name}'", len(features), _MOST_AXES, _SMALLER)
    universe = parse_conditions(config.universe, schema, f"{place}: its universe")
    groups = _groups_by_feature(config, features, schema, place)
    summary = None
    if (summarised := _summarised(config, schema, place)) is not None:
        shown = summarised in features
        if shown and (summarised in groups or not config.margins):
            raise PopbenchError(
                f"{place} cannot give a mean or median of '{schema.features[summarised].name}' "
                "while it groups that feature or has no totals. Take the feature out of `by`."
            )
        features += [] if shown else [summarised]
        statistics = tuple(key for key in ("mean", "median") if getattr(config, key))
        summary = Summary(features.index(summarised), statistics, shown)
    if config.counts == "households":
        universe = _of_heads(schema, features, universe, place)
    axes = []
    for index in features:
        admitted = dict(universe).get(index, tuple(range(schema.sizes[index])))
        if index in groups:
            axes.append(_grouped_axis(schema, index, admitted, groups[index], place))
        else:
            axes.append(_plain_axis(schema, index, admitted))
        _check_labels(axes[-1], schema.features[index].name, config.margins, place)
    depth = None
    if config.down_to is not None:
        depth = depth_of(schema.hierarchy, config.down_to, f"{place}: down_to")
    options = config.priority, config.margins, summary, config.counts
    return Table(name, tuple(axes), universe, depth, *options)


def _of_heads(schema: Schema, features: list[int], universe: Query, place: str) -> Query:
    """A household is counted as its head, so no blank that is for group quarters gets a row."""
    if (households := schema.households) is None:
        raise PopbenchError(
            f"{place} counts households, so the dataset needs `household: {{column, head}}`."
        )
    for feature in (schema.features[index] for index in (*features, *dict(universe))):
        if not feature.per_household:
            name = feature.name
            raise PopbenchError(
                f"{place} counts households, but '{name}' is a feature of people. Under "
                f"`household.derived`, add `head_{name}: {{of_head: {name}}}` and use that; or, "
                f"if all members share '{name}', list it under `household.features`."
            )
    blanks = [(f, codes) for f, codes in households.blanks if f in features]
    unused = tuple((f, codes) for f, codes in blanks if is_only_outside(schema, f, codes[0]))
    universe = both(universe, households.head, *negations(schema, unused))
    if not all(codes for _, codes in universe):
        raise PopbenchError(f"{place} counts households, but its universe holds none. Correct it.")
    return universe


def named_in(entry: str | list[str], schema: Schema) -> list[str]:
    """The features of "age by sex"."""
    if not isinstance(entry, str):
        return entry
    if fold(entry) in {fold(feature.name) for feature in schema.features}:
        return [entry]
    if fold(entry) == fold(TOTAL):
        return []
    return re.split(r"\s+(?:by|x|×)\s+", entry.strip(), flags=re.IGNORECASE)


def check_tables(schema: Schema, tables: Sequence[Table], where: str) -> None:
    """Refuse tables that are too large or would share a file, without building a cell."""
    by_file: dict[str, Table] = {}
    for table in tables:
        what, rows = f"the table '{table.name}'", math.prod(table.row_shape)
        limits.check(f"Queries (cells) in {what}", table.size, limits.QUERIES, _SMALLER)
        limits.check(f"Cells and totals in {what}", rows, _ROWS_PER_CELL * limits.QUERIES, _SMALLER)
        limits.check(
            f"Cells and totals × regions in {what}",
            rows * table.n_nodes(schema),
            _ROWS_PER_CELL * limits.ANSWERS,
            f"{_SMALLER} A coarser `down_to` helps too.",
        )
        # Some file systems ignore case and the way in which an accent is encoded.
        stem = file_stem(table.name)
        first = by_file.setdefault(unicodedata.normalize("NFC", stem).casefold(), table)
        if first is not table:
            raise PopbenchError(
                f"In {where}, the tables '{first.name}' and '{table.name}' would share the file "
                f"{stem}.csv. Give one of them another `name`."
            )
    cells = sum(table.size for table in tables)
    fewer = "Ask fewer queries or tables, use coarser bins, or drop the finest level of regions."
    limits.check(f"Queries in {where}", cells, limits.QUERIES, fewer)
    answers = max((table.size for table in tables), default=0) * schema.hierarchy.n_nodes
    limits.check(f"Queries × regions in {where}", answers, limits.ANSWERS, fewer)


def _default_name(config: TableConfig) -> str:
    statistics = " and ".join(key for key in ("mean", "median") if getattr(config, key))
    feature = config.mean or config.median
    if feature is None or feature in config.by:
        first = ["households"] * (config.counts == "households")
        return " by ".join([*first, *config.by]) or "total"
    return " by ".join([f"{statistics} {feature}", *config.by])


def _groups_by_feature(
    config: TableConfig, features: list[int], schema: Schema, place: str
) -> dict[int, Conditions]:
    groups: dict[int, Conditions] = {}
    for name, given in config.groups.items():
        index = feature_index(name, schema, f"{place}: `groups`")
        if index not in features:
            raise PopbenchError(
                f"{place} has groups of '{name}', which is not in its `by`. Add it there, or "
                "use `universe` to count only some of its values."
            )
        if index in groups or not given:
            raise PopbenchError(f"{place} needs one set of groups of '{name}'. Correct `groups`.")
        groups[index] = given
    return groups


def _summarised(config: TableConfig, schema: Schema, place: str) -> int | None:
    named = {feature_index(name, schema, place) for name in (config.mean, config.median) if name}
    if len(named) > 1:
        raise PopbenchError(
            f"{place} has the mean of one feature and the median of another. Make two tables."
        )
    for index in named:
        feature = schema.features[index]
        for derived in schema.households.derived if schema.households else ():
            if derived.feature == index and 0 < derived.at_most < schema.max_household_size:
                raise PopbenchError(
                    f"{place} asks for a mean or median of '{feature.name}', whose top value "
                    f"stands for {derived.at_most} or more. Remove its `at_most`, or use "
                    "`popbench query --average-size`."
                )
        admitted = dict(parse_conditions(config.universe, schema, place)).get(index)
        if not any(admitted is None or code in admitted for code in amounts(feature)):
            raise PopbenchError(
                f"{place} asks for a mean or median of '{feature.name}', but holds no bins or "
                "numbers of it. Choose a feature that has `bins`."
            )
    return next(iter(named), None)


def _plain_axis(schema: Schema, index: int, admitted: tuple[int, ...]) -> Axis:
    feature = schema.features[index]
    ours = {fold(TOTAL), BLANK} if "" in feature.labels else {fold(TOTAL)}
    labels = []
    for code in admitted:
        text = feature.title(code)
        # The data chose this word, so it is told apart from ours instead of being refused.
        clashes = text == feature.labels[code] and fold(text) in ours
        labels.append(f"{text} (value)" if clashes else text or BLANK)
    return Axis(index, tuple((code,) for code in admitted), tuple(labels))


def _grouped_axis(
    schema: Schema, index: int, admitted: tuple[int, ...], given: Conditions, place: str
) -> Axis:
    feature = schema.features[index]
    group_of: dict[int, str] = {}
    groups = []
    for label, condition in given.items():
        here = f"{place}: the group '{label}' of '{feature.name}'"
        named = dict(parse_conditions({feature.name: condition}, schema, here))
        groups.append(tuple(sorted(set(named.get(index, admitted)) & set(admitted))))
        if not groups[-1]:
            raise PopbenchError(f"{here} is empty within the table's universe. Remove the group.")
        for code in groups[-1]:
            if group_of.setdefault(code, label) != label:
                raise PopbenchError(
                    f"{here} overlaps the group '{group_of[code]}': both hold "
                    f"{feature.labels[code] or BLANK}. Put each value in one group."
                )
    if left := [feature.labels[code] or BLANK for code in admitted if code not in group_of]:
        raise PopbenchError(
            f"{place}: the groups of '{feature.name}' leave out {', '.join(left[:8])}"
            f"{', ...' * (len(left) > 8)}. Add a group for them, or leave them out of the "
            "table with `universe`."
        )
    return Axis(index, tuple(groups), tuple(map(clean, given)))


def _check_labels(axis: Axis, feature: str, margins: bool, place: str) -> None:
    seen: set[str] = set()
    for label in axis.labels:
        if margins and fold(label) == fold(TOTAL):
            fault = f"a row of '{feature}' called '{label}', which is the name of its total"
        elif label in seen:
            fault = f"two rows of '{feature}' called '{label}'"
        elif not label:
            fault = f"a group of '{feature}' with no name"
        else:
            seen.add(label)
            continue
        raise PopbenchError(f"{place} has {fault}. Rename it under `groups` or `labels`.")
