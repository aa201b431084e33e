"""Find a CSV file's separator and its header, below any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from popbench.errors import PopbenchError
from popbench.io.pins import Pins
from popbench.io.spreadsheet import unguarded
from popbench.io.text import clean, fold

HEAD_LINES = 200
_SEPARATORS = ",;\t|"

_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_QUOTED_NAMES = re.compile(r'"[^",;\t|]*"( "[^"]*")+ *')


@dataclass(frozen=True)
class _Row:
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


_Candidate = tuple[str, _Row]  # for the header, with its separator


@dataclass(frozen=True)
class CsvHeader:
    separator: str
    names: list[str]  # '' where a column has no name
    first_line: int  # of the header, from 1
    last_line: int
    row_names: bool  # whether each row starts with a field that the header lacks

    @property
    def fields(self) -> list[str]:
        return [""] * self.row_names + self.names

    @property
    def is_from_r(self) -> bool:
        return self.row_names or self.separator == " "

    def unusual(self) -> dict[str, Any]:
        """The pins for whatever is not as in a plain CSV file."""
        plain = {"separator": ",", "header_line": 1, "row_names": False}
        found = zip(plain, (self.separator, self.first_line, self.row_names), strict=True)
        return {key: value for key, value in found if value != plain[key]}


def find_header(
    data: bytes, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins, path: str | Path
) -> CsvHeader:
    above = (pins.header_line or 1) - 1
    head = data[: end_of_line(data, above + HEAD_LINES)].decode()
    if re.match(r"\s*<(!doctype|html|\?xml|table)|\s*(\[\s*)?\{\s*\"", head, re.IGNORECASE):
        raise PopbenchError(f"{path} is HTML, XML or JSON, not a table. Export it as CSV.")
    separators = pins.separator
    if stated := re.match(r'"?sep=([\t -!#-~])"?[,;\t]*\n', head, re.IGNORECASE):
        separators, head = separators or stated[1], head[stated.end() - 1 :]
    head = "\n" * min(above, len(head)) + "".join(head.split("\n", above)[above:])
    separators = separators or (" " if _has_r_header(head) else _SEPARATORS)
    readings = {separator: _split_rows(head, separator) for separator in separators}
    if pins.header_line and not all(r and r[0].first_line == above + 1 for r in readings.values()):
        raise PopbenchError(f"{path}: line {above + 1} is empty. Correct `header_line`.")
    if not all(readings.values()):
        raise PopbenchError(f"{path} is empty. It needs a header, then one row for each record.")

    folded = {fold(name) for name in [*(wanted or ()), *optional]}
    if pins.header_line or separators == " ":
        tops = [(separator, rows[0]) for separator, rows in readings.items()]
        separator, header = max(tops, key=lambda top: (top[1].matches(folded), len(top[1].cells)))
    else:
        separator, header = _guess_header(readings, folded)
        if pins.private and wanted:
            separator, header = _settled(readings, wanted, (separator, header), pins, path)
    if separators == _SEPARATORS and not header.matches(folded):
        separator, header = _split_by_spaces(head, folded, path) or (separator, header)

    row_names = pins.row_names
    if row_names is None:
        body = "".join(head.split("\n", header.last_line)[header.last_line :])
        row_names = _has_row_names(body, separator, header.cells)
    return CsvHeader(separator, header.cells, header.first_line, header.last_line, row_names)


def end_of_line(data: bytes, line: int) -> int:
    """The offset at which the next line starts."""
    offset = 0
    for _ in range(line):
        offset = data.find(b"\n", offset) + 1
        if not offset:
            return len(data)
    return offset


def _settled(
    readings: dict[str, list[_Row]],
    wanted: Sequence[str],
    guess: _Candidate,
    pins: Pins,
    path: str | Path,
) -> _Candidate:
    """The first line that names every wanted column, which no row below it can change.

    The `guess` from all rows is returned only if it lacks a column, and so leads to a refusal.
    """
    needed = set(map(fold, wanted))
    full = [
        (separator, row)
        for separator, rows in readings.items()
        if (row := next((row for row in rows if row.matches(needed) == len(needed)), None))
    ]
    if not full:
        return guess
    separator, header = min(full, key=lambda found: (found[1].first_line, -len(found[1].cells)))
    guessed = guess[1]
    if guessed.matches(needed) < len(needed):
        return (separator, header) if header is readings[separator][0] else guess
    if guessed.first_line != header.first_line and guessed.cells != header.cells:
        advice = pins.advice("If the second is the header", "header_line", guessed.first_line)
        raise PopbenchError(
            f"{path}: lines {header.first_line} and {guessed.first_line} both name the columns."
            f"{advice}"
        )
    return separator, header


def _split_by_spaces(head: str, folded: set[str], path: str | Path) -> _Candidate | None:
    """For a file in which no other separator brings out a wanted name."""
    if _is_fixed_width(head):
        raise PopbenchError(
            f"{path} looks like a fixed-width file, whose fields are told by their places in the "
            "line. Open it with its record layout (read_fwf in R or pandas, infix in Stata), and "
            "save it as CSV with a header."
        )
    top = _split_rows(head, " ")[0]
    is_words = not re.search(f"[{_SEPARATORS}]", "".join(top.cells))
    return (" ", top) if is_words and top.matches(folded) > len(folded) / 2 else None


def _split_rows(head: str, separator: str) -> list[_Row]:
    """The rows that are not empty."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, after_gap, done = [], False, 0
    for record in reader:
        cells = [unguarded(clean(cell)) for cell in record]
        if any(cells):
            rows.append(_Row(done + 1, reader.line_num, cells, after_gap))
        after_gap, done = not any(cells), reader.line_num
    return rows


def _guess_header(readings: dict[str, list[_Row]], folded: set[str]) -> tuple[str, _Row]:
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


def _is_fixed_width(head: str) -> bool:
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


def _has_r_header(head: str) -> bool:
    """Whether the first line is quoted names with spaces between them."""
    return bool(_QUOTED_NAMES.fullmatch(head.lstrip("\n").partition("\n")[0]))


def _has_row_names(body: str, separator: str, names: list[str]) -> bool:
    """Whether the first rows start with a name, for which the header has no field.

    This takes two rows that would be refused as too wide otherwise. A file with one row less
    still has one of them, so it is read the same way or not at all.
    """
    # Lines with R's own quoting have no say, since their width depends on the answer.
    lines = [line for line in body.split("\n") if '\\"' not in line]
    rows = _split_rows("\n".join(lines), separator)
    wide = [row for row in rows if len(row.cells) == len(names) + 1]
    named = max(position for position, name in enumerate(names) if name) + 1
    # Among commas, a bare number before one more field is more often a decimal comma's work.
    start = re.compile('"' if separator == "," else rf'"|\d+{re.escape(separator)}')
    return (
        sum(bool(row.cells[named]) for row in wide) >= 2
        and all(start.match(lines[row.first_line - 1]) for row in wide)
        and len({row.cells[0] for row in wide}) > len(rows) / 2
    )


def without_r_spellings(body: bytes, separator: str) -> bytes:
    """R writes a quote inside text as \\", and a blank as NA outside quotes."""
    border = re.escape(separator.encode())
    outside_quotes = rb'(?=[^"\n]*(?:"[^"\n]*"[^"\n]*)*$)'
    bare_na = rb"NA(?<![^\n%b]NA)(?![^\n%b])%b" % (border, border, outside_quotes)
    # A quoted no-break space is trimmed to a blank, yet keeps a row of blanks from being a gap.
    return re.sub(bare_na, '"\xa0"'.encode(), body.replace(b'\\"', b'""'), flags=re.MULTILINE)
