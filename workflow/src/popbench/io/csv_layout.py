"""Find a CSV file's separator and its header, below any title."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from popbench.errors import PopbenchError
from popbench.io.csv_guessing import Row, guess_header, is_fixed_width, split_rows
from popbench.io.names import fold
from popbench.io.pins import Pins
from popbench.io.r_tables import has_r_header, has_row_names

HEAD_LINES = 200
_SEPARATORS = ",;\t|"

_Header = tuple[str, Row]  # with its separator


@dataclass(frozen=True)
class Layout:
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


def find_layout(
    data: bytes, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins, path: str | Path
) -> Layout:
    above = (pins.header_line or 1) - 1
    head = data[: end_of_line(data, above + HEAD_LINES)].decode()
    if re.match(r"\s*<(!doctype|html|\?xml|table)|\s*(\[\s*)?\{\s*\"", head, re.IGNORECASE):
        raise PopbenchError(f"{path} is HTML, XML or JSON, not a table. Export it as CSV.")
    separators = pins.separator
    if stated := re.match(r'"?sep=([\t -!#-~])"?[,;\t]*\n', head, re.IGNORECASE):
        separators, head = separators or stated[1], head[stated.end() - 1 :]
    head = "\n" * min(above, len(head)) + "".join(head.split("\n", above)[above:])
    separators = separators or (" " if has_r_header(head) else _SEPARATORS)
    readings = {separator: split_rows(head, separator) for separator in separators}
    if pins.header_line and not all(r and r[0].first_line == above + 1 for r in readings.values()):
        raise PopbenchError(f"{path}: line {above + 1} is empty. Correct `header_line`.")
    if not all(readings.values()):
        raise PopbenchError(f"{path} is empty. It needs a header, then one row for each record.")

    folded = {fold(name) for name in [*(wanted or ()), *optional]}
    if pins.header_line or separators == " ":
        tops = [(separator, rows[0]) for separator, rows in readings.items()]
        separator, header = max(tops, key=lambda top: (top[1].matches(folded), len(top[1].cells)))
    else:
        separator, header = guess_header(readings, folded)
        if pins.private and wanted:
            separator, header = _settled(readings, wanted, (separator, header), pins, path)
    if separators == _SEPARATORS and not header.matches(folded):
        separator, header = _split_by_spaces(head, folded, path) or (separator, header)

    row_names = pins.row_names
    if row_names is None:
        body = "".join(head.split("\n", header.last_line)[header.last_line :])
        row_names = has_row_names(body, separator, header.cells)
    return Layout(separator, header.cells, header.first_line, header.last_line, row_names)


def end_of_line(data: bytes, line: int) -> int:
    """The offset at which the next line starts."""
    offset = 0
    for _ in range(line):
        offset = data.find(b"\n", offset) + 1
        if not offset:
            return len(data)
    return offset


def _settled(
    readings: dict[str, list[Row]],
    wanted: Sequence[str],
    guess: _Header,
    pins: Pins,
    path: str | Path,
) -> _Header:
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


def _split_by_spaces(head: str, folded: set[str], path: str | Path) -> _Header | None:
    """For a file in which no other separator brings out a wanted name."""
    if is_fixed_width(head):
        raise PopbenchError(
            f"{path} looks like a fixed-width file, whose fields are told by their places in the "
            "line. Open it with its record layout (read_fwf in R or pandas, infix in Stata), and "
            "save it as CSV with a header."
        )
    top = split_rows(head, " ")[0]
    is_words = not re.search(f"[{_SEPARATORS}]", "".join(top.cells))
    return (" ", top) if is_words and top.matches(folded) > len(folded) / 2 else None
