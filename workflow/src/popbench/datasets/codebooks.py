"""Read a public dictionary of a file's columns: the Census's CSV, NIST's JSON or a plain table."""

import csv
import io
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

from popbench.data.labels import bin_edges, without_point
from popbench.errors import PopbenchError
from popbench.io.tables import read_table, read_text
from popbench.io.text import clean, fold
from popbench.queries.conditions import BLANK

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})")
_PUMS_START = re.compile(r'(?:sep=.\s+)?(?="?NAME"?([,;\t]) *"?\w+"?\1 *"?[CN]"?\1)')
_HEADINGS = {
    "column": ("column", "variable", "var", "field", "name"),
    "value": ("value", "code"),
    "label": ("label", "value label", "value_label", "meaning", "description"),
}
_MOST_CODES_IN_A_RANGE = 100
_FORMS = (
    "A codebook is the Census's PUMS dictionary as CSV, NIST's JSON dictionary, or a table with "
    "the columns `column`, `value` and `label`."
)


@dataclass
class Definition:
    """What a codebook says of one column."""

    description: str = ""
    values: dict[str, str] = field(default_factory=dict)  # each with its label; '' is blank
    ranges: list[tuple[float, float]] = field(default_factory=list)  # both ends included
    bins: dict[tuple[float, float], str] = field(default_factory=dict)


@dataclass
class Codebook:
    """Columns are known whatever their case, as they are in a file."""

    definitions: dict[str, Definition] = field(default_factory=dict)

    def define(self, column: str) -> Definition:
        return self.definitions.setdefault(fold(column), Definition())

    def entry(self, column: str) -> Definition | None:
        return self.definitions.get(fold(column))


def read_codebook(path: str) -> Codebook:
    try:
        text = read_text(path).lstrip()
    except PopbenchError:
        # It may be a workbook. If it is nothing that can be read, the table's reader says why.
        text = ""
    if text.startswith(("{", "[")):
        codebook = _from_json(text, path)
    elif found := _PUMS_START.match(text):
        codebook = _from_pums(text[found.end() :], found[1], path)
    else:
        codebook = _from_table(path)
    if not codebook.definitions:
        raise PopbenchError(f"{path} describes no column. {_FORMS}")
    return codebook


def _from_pums(text: str, separator: str, path: str) -> Codebook:
    """Rows are `NAME,column,type,width,description` and `VAL,column,type,width,from,to,label`."""
    codebook = Codebook()
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in rows:
            match [clean(cell) for cell in row]:
                case ["NAME", column, _, _, description, *_]:
                    codebook.define(column).description = description
                case ["VAL", column, kind, _, first, last, label, *_]:
                    first, last = without_point(first), without_point(last)
                    _add_pums_values(codebook.define(column), kind == "N", first, last, label)
                case cells if any(cells):
                    raise ValueError("it is not a whole NAME or VAL row")
    except (ValueError, csv.Error) as error:
        raise PopbenchError(
            f"{path}, line {rows.line_num}: {error}. Download the dictionary again."
        ) from None
    return codebook


def _add_pums_values(
    entry: Definition, is_numeric: bool, first: str, last: str, label: str
) -> None:
    if not first.strip("b"):
        entry.values[""] = label
    elif first == last:
        entry.values[first] = label
    elif is_numeric:
        entry.ranges.append(_range(first, last))
    elif first.isdecimal() and 0 < int(last) - int(first) < _MOST_CODES_IN_A_RANGE:
        codes = range(int(first), int(last) + 1)
        entry.values.update({str(code).zfill(len(first)): "" for code in codes})


def _from_json(text: str, path: str) -> Codebook:
    try:
        columns = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PopbenchError(f"{path} is not valid JSON ({error}). Download it again.") from None
    if not isinstance(columns, dict):
        raise PopbenchError(f"{path} is not a mapping from columns to their values. {_FORMS}")
    codebook = Codebook()
    for column, block in columns.items():
        if isinstance(block, dict):
            try:
                codebook.definitions[fold(column)] = _json_entry(block)
            except (ValueError, TypeError) as error:
                raise PopbenchError(f"{path}, under '{column}': {error}. Correct it.") from None
    return codebook


def _json_entry(block: dict[str, Any]) -> Definition:
    entry = Definition(clean(str(block.get("description") or "")))
    values = block.get("values", {})
    if isinstance(values, list):
        values = dict.fromkeys(map(str, values), "")
    if not isinstance(values, dict):
        raise ValueError("`values` is not a mapping from values to labels")
    if {"min", "max"} & values.keys():
        entry.ranges.append(_range(values.pop("min", -math.inf), values.pop("max", math.inf)))
    entry.values = {clean(value): clean(str(label or "")) for value, label in values.items()}
    return entry


def _from_table(path: str) -> Codebook:
    table = read_table(path, optional=[name for names in _HEADINGS.values() for name in names])
    found = {fold(name): name for name in table}
    cells = {}
    for heading, spellings in _HEADINGS.items():
        name = next((found[spelling] for spelling in spellings if spelling in found), None)
        if name is None and heading != "label":
            raise PopbenchError(f"{path} has no column '{heading}'. {_FORMS}")
        cells[heading] = table[name].tolist() if name else [""] * len(table)
    codebook, column = Codebook(), ""
    for line, named, value, label in zip(table.index, *cells.values(), strict=True):
        # A column's name is often written only beside its first value.
        column = named or column
        try:
            if not column:
                raise ValueError("it names no column")
            _add_plain_value(codebook.define(column), value, label)
        except ValueError as error:
            raise PopbenchError(
                f"{path}, {table.index.name} {line}: {error}. Correct it."
            ) from None
    return codebook


def _add_plain_value(entry: Definition, value: str, label: str) -> None:
    if found := _RANGE.fullmatch(value):
        entry.ranges.append(_range(found[1], found[2]))
    elif edges := bin_edges(value):
        if not edges[0] < edges[1] or any(a < edges[1] and edges[0] < b for a, b in entry.bins):
            raise ValueError(f"the bin {value} is empty or overlaps another")
        entry.bins[edges] = label
    elif entry.values.setdefault("" if fold(value) == BLANK else value, label) != label:
        raise ValueError(f"'{value}' is given a second label")


def _range(first: Any, last: Any) -> tuple[float, float]:
    if float(last) < float(first) <= 0:
        first, last = last, first  # losses are listed by size, as from -1 to -19999
    if not float(first) <= float(last):
        raise ValueError(f"the range from {first} to {last} is empty")
    return float(first), float(last)
