"""Guess a CSV file's separator and header from the shape of its first rows."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from popbench.io.names import clean, fold
from popbench.io.spreadsheet import unguarded

_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


@dataclass(frozen=True)
class Row:
    first_line: int  # from 1
    last_line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_text(self) -> bool:
        return not any(_NUMBER.fullmatch(cell) for cell in self.cells)

    def matches(self, folded: set[str]) -> int:
        return len(folded.intersection(map(fold, self.cells))) if folded else 0


def split_rows(head: str, separator: str) -> list[Row]:
    """The rows that are not empty."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, after_gap, done = [], False, 0
    for record in reader:
        cells = [unguarded(clean(cell)) for cell in record]
        if any(cells):
            rows.append(Row(done + 1, reader.line_num, cells, after_gap))
        after_gap, done = not any(cells), reader.line_num
    return rows


def guess_header(readings: dict[str, list[Row]], folded: set[str]) -> tuple[str, Row]:
    """The row that has the most of the `folded` names; failing that, its shape tells."""

    def fit(separator: str) -> tuple[int, int, int]:
        rows = readings[separator]
        width, agreeing = _usual_width(rows)
        # A bar also joins alternatives inside the cells of a one-column file.
        splits = width > 1 and (separator != "|" or len(rows[0].cells) > 1)
        return max(row.matches(folded) for row in rows[:50]), agreeing * splits, width * splits

    separator = max(readings, key=fit)
    rows = readings[separator]
    # A record can hold a wanted name by chance, but it is like the records around it.
    others = [row for index, row in enumerate(rows[:50]) if _stands_out(rows[index:])]
    return separator, max([_header_by_shape(rows), *others], key=lambda row: row.matches(folded))


def is_fixed_width(head: str) -> bool:
    """Whether fields are told by their places: in aligned columns, or in lines of one length."""
    lines = [line for line in head.split("\n")[:-1] if line.strip()]
    if len(lines) < 3 or sum(bool(re.search(r"[,;\t|]", line)) for line in lines) > len(lines) / 2:
        return False
    first = lines[0]
    if len(set(map(len, lines))) == 1 and len(first) > 3 and re.search(r"\d\d|\d \d", first):
        return True
    body = lines[-max(3, len(lines) // 2) :]  # clear of any title
    places = range(min(len(line.rstrip()) for line in body))
    gaps = "".join(" " if all(line[at] == " " for line in body) else "x" for at in places)
    return "x " in gaps and any(re.search(r"^ |\S  +\S", line) for line in lines)


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it."""
    # Lines of title that stand apart should not outvote a short table.
    gaps = [index for index, row in enumerate(rows[:-1]) if row.after_gap]
    titles = gaps[0] if gaps and all(len(row.cells) == 1 for row in rows[: gaps[0]]) else 0
    widths = Counter(len(row.cells) for row in rows[titles:])
    return max(widths.items(), key=lambda item: (item[1], item[0]))


def _header_by_shape(rows: list[Row]) -> Row:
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


def _stands_out(rows: list[Row]) -> bool:
    """Whether most of the first row's cells are words that do not come again below them."""
    first, below = rows[0], [row for row in rows[1:20] if row.cells != rows[0].cells]
    usual = {place for row in below for place in enumerate(row.cells)}
    named = [place for place in enumerate(first.cells) if place[1]]
    return sum(p not in usual and not _NUMBER.fullmatch(p[1]) for p in named) > len(named) / 2


def _heads_numbers(rows: list[Row]) -> bool:
    """Whether the first row is text above columns of numbers, and nothing like those rows."""
    first, below = rows[0], rows[1:20]
    columns = list(zip(*(row.cells for row in below), strict=False))
    return (
        first.is_text
        and not {"NA", "N/A", "N", "NaN", "NULL", "."} & set(first.cells)
        and not any(cell in column for cell, column in zip(first.cells, columns, strict=False))
        and any(all(_NUMBER.fullmatch(cell) for cell in column) for column in columns)
    )
