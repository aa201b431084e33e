"""Find a CSV file's separator and its header, below any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from popbench.errors import PopbenchError
from popbench.io.spreadsheet import unguarded
from popbench.io.text import clean, fold

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # '' where a column has no name
    header_line: int  # the line on which the header ends, from 1


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_text(self) -> bool:
        return not any(_NUMBER.fullmatch(cell) for cell in self.cells)


def find_layout(data: bytes, wanted: Sequence[str], path: str | Path) -> Layout:
    """The row that has the most `wanted` names is the header; failing that, its shape tells."""
    head = data[: end_of_line(data, _HEAD_LINES)].decode()
    if re.match(r"\s*<(!doctype|html|\?xml|table)|\s*(\[\s*)?\{\s*\"", head, re.IGNORECASE):
        raise PopbenchError(f"{path} is HTML, XML or JSON, not a table. Export it as CSV.")
    separators = _SEPARATORS
    if stated := re.match(r'"?sep=([\t -~])"?[,;\t]*\n', head, re.IGNORECASE):
        separators, head = stated[1], head[stated.end() - 1 :]
    readings = {separator: rows for separator in separators if (rows := _rows(head, separator))}
    if len(readings) < len(separators):
        raise PopbenchError(f"{path} is empty. It needs a header, then one row for each record.")
    folded = {fold(name) for name in wanted}

    def matches(row: _Row) -> int:
        return len(folded.intersection(map(fold, row.cells))) if folded else 0

    def fit(separator: str) -> tuple[int, int, int]:
        rows = readings[separator]
        width, agreeing = _usual_width(rows)
        # A bar also joins alternatives inside the cells of a one-column file.
        splits = width > 1 and (separator != "|" or len(rows[0].cells) > 1)
        return max(map(matches, rows[:50])), agreeing * splits, width * splits

    separator = max(readings, key=fit)
    rows = readings[separator]
    by_shape = _header_by_shape(rows)
    # A record can hold a wanted name by chance, but it is like the records around it.
    others = [row for index, row in enumerate(rows[:50]) if _stands_out(rows[index:])]
    header = max([by_shape, *others], key=matches)
    return Layout(separator, header.cells, header.line)


def end_of_line(data: bytes, line: int) -> int:
    """The offset at which the next line starts."""
    offset = 0
    for _ in range(line):
        offset = data.find(b"\n", offset) + 1
        if not offset:
            return len(data)
    return offset


def _rows(head: str, separator: str) -> list[_Row]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, after_gap = [], False
    for record in reader:
        cells = [unguarded(clean(cell)) for cell in record]
        if any(cells):
            rows.append(_Row(reader.line_num, cells, after_gap))
        after_gap = not any(cells)
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it."""
    # Lines of title that stand apart should not outvote a short table.
    gaps = [index for index, row in enumerate(rows[:-1]) if row.after_gap]
    titles = gaps[0] if gaps and all(len(row.cells) == 1 for row in rows[: gaps[0]]) else 0
    widths = Counter(len(row.cells) for row in rows[titles:])
    return max(widths.items(), key=lambda item: (item[1], item[0]))


def _header_by_shape(rows: list[_Row]) -> _Row:
    width = _usual_width(rows)[0]
    used = max(row.filled for row in rows if len(row.cells) == width)
    for index, row in enumerate(rows[:20]):
        if index and row.after_gap and row.filled >= used and _heads_numbers(rows[index:]):
            return row
    for index, (row, below) in enumerate(zip(rows, [*rows[1:], None], strict=True)):
        # Exports leave the name of a first column of row numbers blank.
        if row.filled + (not row.cells[0]) <= used / 2:
            continue
        if below and row.cells[0].startswith("#") and len(row.cells) != width:
            continue
        names = len({*row.cells[1:], row.cells[0] or "row"} - {""})
        # Names of groups of columns repeat or leave gaps, above the true header.
        is_sparser = below and names < len(set(below.cells) - {""}) == used
        if not (is_sparser and _heads_numbers(rows[index + 1 :])):
            return row
    return rows[0]


def _stands_out(rows: list[_Row]) -> bool:
    """Whether most of the first row's cells are words that do not come again below them."""
    first, below = rows[0], [row for row in rows[1:20] if row.cells != rows[0].cells]
    usual = {place for row in below for place in enumerate(row.cells)}
    named = [place for place in enumerate(first.cells) if place[1]]
    return sum(p not in usual and not _NUMBER.fullmatch(p[1]) for p in named) > len(named) / 2


def _heads_numbers(rows: list[_Row]) -> bool:
    """Whether the first row is text above columns of numbers, and nothing like those rows."""
    first, below = rows[0], rows[1:20]
    columns = list(zip(*(row.cells for row in below), strict=False))
    return (
        first.is_text
        and not {"NA", "N/A", "N", "NaN", "NULL", "."} & set(first.cells)
        and not any(cell in column for cell, column in zip(first.cells, columns, strict=False))
        and any(all(_NUMBER.fullmatch(cell) for cell in column) for column in columns)
    )
