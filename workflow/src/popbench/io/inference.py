"""Guess the pins for a file, so that a config can state them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.io.numerals import both_readings, is_doubtful, marks_shown
from popbench.io.pins import Pins
from popbench.io.reading_notes import notes_of
from popbench.io.tables import read_table


def infer_pins(path: str | Path, columns: Sequence[str] = (), **given: Any) -> dict[str, Any]:
    """The `source` keys for whatever is not as in a plain CSV file, with those `given`.

    `columns` are names that the header is known to have.
    """
    given = {key: value for key, value in given.items() if value is not None}
    pins = Pins(**given, use="draft")
    given = {key: getattr(pins, key) for key in given}
    table = read_table(path, optional=columns, pins=pins)
    decimal = _decimal(table)
    return notes_of(table).found | ({"decimal": decimal} if decimal else {}) | given


def _decimal(table: pd.DataFrame) -> str | dict[str, str]:
    separator = notes_of(table).separator
    marks, unsettled = {}, False
    for name, column in table.items():
        texts = column.cat.categories.astype("str")
        texts = texts[texts.str.contains("[.,．，]") & (texts.str.len() < 50)]
        by_point, by_comma = both_readings(texts)
        shown = marks_shown(texts, by_point, by_comma)
        if len(shown) == 1:
            marks[str(name)] = next(iter(shown))
        unsettled |= len(shown) > 1 or (not shown and any(is_doubtful(by_point, by_comma)))
    # Answers such as "1,2" look like decimals, so alone they do not speak for other columns.
    if separator in (",", None):
        return {name: mark for name, mark in marks.items() if mark == ","}
    shared = set(marks.values())
    if len(shared) == 1 and (not unsettled or (separator == ";" and shared == {","})):
        return shared.pop()
    return marks
