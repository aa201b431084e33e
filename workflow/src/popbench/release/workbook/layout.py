"""What goes where in the workbook, and the words on it."""

import math
import re
from collections.abc import Sequence

from popbench.common.wording import in_full, listed
from popbench.data.households import inside, is_only_outside, without_head
from popbench.data.labels import bin_edges
from popbench.data.schema import Condition, Schema
from popbench.queries.conditions import BLANK, amounts
from popbench.queries.tables import Axis, Table

COVER = "About"
# Excel holds 1,048,576 rows, but a workbook of more cells than this is slow to write and open.
MOST_ENTRIES = 1_000_000
_BRIEF = 100_000  # beside Parquet files, which are meant for programs
_NAME_LENGTH = 31
_MOST_ACROSS = 16


def sheet_depths(
    schema: Schema, tables: Sequence[Table], margins: bool, brief: bool = False
) -> dict[str, int]:
    """The finest level on each sheet. The largest sheet loses a level until the workbook fits.

    At −1, not even the whole population fits, and the sheet only points to the table's file.
    """
    depths = {table.name: table.finest(schema) for table in tables}

    def entries(table: Table) -> int:
        shown, depth, across = table.shown, depths[table.name], axis_across(table, margins)
        counts = math.prod(shown.row_shape)
        lines = counts // (1 if across is None else shown.row_shape[across])
        each = _columns_for_each(table, margins)
        labels = max(depth, 1) + len(shown.axes) - (across is not None)
        return (each * counts + labels * lines) * schema.hierarchy.level(depth).stop

    sizes = {table.name: entries(table) for table in tables}
    while sum(sizes.values()) > (_BRIEF if brief else MOST_ENTRIES):
        largest = max(tables, key=lambda table: sizes[table.name])
        depths[largest.name] -= 1
        sizes[largest.name] = entries(largest)
    return depths


def sheet_names(tables: Sequence[Table]) -> list[str]:
    """Excel allows 31 characters, bans a few, ignores case, and keeps History for itself."""
    taken, names = {COVER.casefold(), "history"}, []
    for table in tables:
        legal = re.sub(r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)", " ", table.name)
        name, number = _cut(legal, _NAME_LENGTH) or "Table", 1
        while name.casefold() in taken:
            number += 1
            name = f"{_cut(legal, _NAME_LENGTH - len(f' ({number})'))} ({number})".lstrip()
        taken.add(name.casefold())
        names.append(name)
    return names


def axis_across(table: Table, margins: bool) -> int | None:
    """The axis whose values become columns: the last that is narrow enough to print."""
    most = _MOST_ACROSS // _columns_for_each(table, margins)
    if table.summary and table.summary.shown:
        return table.summary.axis if table.shape[table.summary.axis] <= most else None
    narrow = [axis for axis, size in enumerate(table.shown.shape) if size <= most]
    return narrow[-1] if narrow else None


def _columns_for_each(table: Table, margins: bool) -> int:
    return 1 + 2 * margins + (len(table.summary.statistics) if table.summary else 0)


def level_name(schema: Schema, depth: int) -> str:
    return schema.hierarchy.columns[depth - 1] if depth else "All regions"


def heading(schema: Schema, feature: int) -> str:
    return schema.features[feature].heading or schema.features[feature].name


def table_title(schema: Schema, table: Table) -> str:
    """A name that only lists the features gives way to their headings."""
    parts = [("", axis.feature) for axis in table.shown.axes]
    if (summary := table.summary) and not summary.shown:
        parts.insert(0, (" and ".join(summary.statistics) + " ", table.axes[summary.axis].feature))
    first = ["households"] * (table.counts == "households" and table.shown is table)
    if table.name == " by ".join(first + [word + schema.features[f].name for word, f in parts]):
        return " by ".join(first + [word + heading(schema, f) for word, f in parts])
    return table.name


def readable(label: str) -> str:
    """A bin in words; any other label as it is."""
    return _range(*edges) if (edges := bin_edges(label)) else label


def axis_labels(schema: Schema, axis: Axis) -> list[str]:
    feature = schema.features[axis.feature]
    return [
        _value(schema, axis.feature, codes[0])
        if len(codes) == 1 and label == (feature.title(codes[0]) or BLANK)
        else readable(label)
        for codes, label in zip(axis.groups, axis.labels, strict=True)
    ]


def _value(schema: Schema, index: int, code: int) -> str:
    feature = schema.features[index]
    if not feature.title(code) and is_only_outside(schema, index, code):
        return "Not in a household"
    for derived in schema.households.derived if schema.households else ():
        is_capped = derived.feature == index and 0 < derived.at_most < schema.max_household_size
        if is_capped and feature.title(code) == str(derived.at_most):
            return f"{derived.at_most} or more"
    return readable(feature.title(code)) or BLANK


def universe_text(schema: Schema, table: Table) -> str:
    who, stated = table.counts, table.universe
    if who == "households":
        stated = without_head(schema, stated)
    elif schema.households and schema.households.outside and set(inside(schema)) <= set(stated):
        who, stated = "people in households", tuple(c for c in stated if c not in inside(schema))
    conditions = "; ".join(_condition(schema, condition) for condition in stated)
    return f"{who.capitalize()} with {conditions}" if conditions else f"All {who}"


def _condition(schema: Schema, condition: Condition) -> str:
    feature, codes = schema.features[condition[0]], condition[1]
    name, ranges = heading(schema, condition[0]), amounts(feature)
    if any(map(bin_edges, feature.labels)) and all(code in ranges for code in codes):
        low, high = min(ranges[c][0] for c in codes), max(ranges[c][1] for c in codes)
        within = {code for code, ends in ranges.items() if low <= ends[0] and ends[1] <= high}
        if within == set(codes) and low < high and (high, high) not in map(ranges.get, codes):
            is_top = high == max(end for _, end in ranges.values())
            return f"{name} {_range(low, math.inf if is_top else high)}"
    others = [code for code in range(len(feature.labels)) if code not in set(codes)]
    named = others if 0 < len(others) < len(codes) else codes
    labels = [_value(schema, condition[0], code) for code in named]
    if named is others:
        return f"{name} other than {listed(labels)}"
    return f"{name} {' or '.join(labels)}"


def _range(low: float, high: float) -> str:
    if math.isinf(low):
        return "of any amount" if math.isinf(high) else f"under {_edge(high)}"
    return f"{_edge(low)} and over" if math.isinf(high) else f"{_edge(low)} to under {_edge(high)}"


def _edge(number: float) -> str:
    """Four digits stay unmarked, since they may be a year."""
    text = in_full(number, digits=15)
    return text.replace(",", "") if abs(number) < 10_000 else text


def _cut(text: str, room: int) -> str:
    """Excel counts in UTF-16, where an emoji is two characters."""
    return (
        text.strip("' ").encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore").strip("' ")
    )
