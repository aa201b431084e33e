"""Read an irregular CSV file row by row."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from popbench.errors import PopbenchError
from popbench.io.columns import categorical
from popbench.io.csv_layout import Layout, end_of_line
from popbench.io.names import PADDING
from popbench.io.pins import Pins
from popbench.progress import Progress


@dataclass(frozen=True)
class Cells:
    columns: list[pd.Categorical]
    lines: np.ndarray  # on which each row starts
    needs_multiline: bool = False


def read_rows(
    data: bytes, layout: Layout, positions: list[int], pins: Pins, path: str | Path
) -> Cells:
    lines = io.StringIO(data[end_of_line(data, layout.last_line) :].decode()).readlines()
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    width = len(layout.fields)
    named = max(position for position, name in enumerate(layout.fields) if name) + 1

    def fits(record: list[str]) -> bool:
        # R's NA has become a blank by now, but is still a field.
        beyond = "".join(record[named:]).strip("" if layout.is_from_r else PADDING)
        return len(record) >= named and not (len(record) > width and beyond)

    cells: list[list[str]] = [[] for _ in positions]
    numbers: list[int] = []
    done, needs_multiline, progress = 0, False, Progress(f"Reading {path}")
    for record in reader:
        first, done = done, reader.line_num
        number = layout.last_line + first + 1
        if not len(numbers) % 10_000:
            progress.update(first / len(lines))
        if done > first + 1:
            _refuse_open_quote(lines[first:done], layout, f"{path}, line {number}")
        if pins.multiline:
            _refuse_unpaired_quotes(lines[first:done], path, number)
        elif done > first + 1 and any(map(fits, _rows_inside(lines, first, done, layout))):
            if pins.private:
                raise _may_swallow(f"{path}, line {number}", number + done - first - 1, pins)
            needs_multiline = True
        if not (record and record[0].strip(PADDING)) and is_empty(lines[first], layout.separator):
            continue
        # Files that were joined end to end repeat their header.
        if named > 1 and record[: len(layout.names)] == layout.names:
            continue
        if len(record) != width:
            if not fits(record):
                raise _wrong_width(record, named, layout, pins, f"{path}, line {number}")
            record += [""] * (width - len(record))
        numbers.append(number)
        for column, position in zip(cells, positions, strict=True):
            column.append(record[position])
    encoded = [pa.array(column, pa.large_string()).dictionary_encode() for column in cells]
    columns = [categorical(c.dictionary, c.indices.to_numpy(), guarded=True) for c in encoded]
    return Cells(columns, np.array(numbers, dtype=np.int64), needs_multiline)


def is_empty(line: str, separator: str) -> bool:
    """Quotes around the first cell alone are how a record of blanks is told from a gap."""
    if line.startswith('""') and not line[2:].strip(PADDING + separator):
        return False
    fields = [field.lstrip(" ").rstrip(PADDING) for field in line.split(separator)]
    return set(fields) <= {"", '""'}


def _records(lines: Iterable[str], layout: Layout, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=strict)


def _rows_inside(lines: list[str], first: int, done: int, layout: Layout) -> Iterator[list[str]]:
    """What would start on each later line of a record, if its first line were not there."""
    for start in range(first + 1, done):
        yield next(_records(map(lines.__getitem__, range(start, len(lines))), layout))


def _refuse_open_quote(lines: list[str], layout: Layout, place: str) -> None:
    try:
        list(_records(lines, layout, strict=True))
    except csv.Error:
        raise PopbenchError(
            f'{place}: a quote (") opens and is not closed, so it would swallow the lines below. '
            "Close it or delete it."
        ) from None


def _refuse_unpaired_quotes(lines: list[str], path: str | Path, number: int) -> None:
    """Where all quotes pair up, no row can close a cell that another row has opened."""
    quotes = 0
    for index, line in enumerate(lines):
        quotes += line.count('"')
        if quotes % 2 != (index < len(lines) - 1):
            raise PopbenchError(
                f'{path}, line {number + index}: a quote (") has no partner, which `multiline: '
                "true` does not allow. Delete it, or double it and put quotes around its cell."
            )


def _may_swallow(place: str, last_line: int, pins: Pins) -> PopbenchError:
    advice = pins.advice("If the cell does have line breaks", "multiline", True)
    return PopbenchError(
        f'{place}: a quote (") runs on to line {last_line}, over text that could be rows of its '
        f"own. If it is a stray quote, delete it.{advice}"
    )


def _wrong_width(
    record: list[str], width: int, layout: Layout, pins: Pins, place: str
) -> PopbenchError:
    found = len(record)
    fix = "Delete the line if it is a note; otherwise complete it, as the file may be cut off."
    if found > width:
        fix = f"Put quotes around any value that contains {layout.separator!r}."
    if found == width + 1 and not layout.row_names:
        condition = "If each row starts with a row name, as R writes"
        fix += pins.advice(condition, "row_names", True) or f" {condition}, save it without them."
    return PopbenchError(
        f"{place} has {found} field{'s' * (found != 1)}, but the header on line "
        f"{layout.last_line} {'calls for' if layout.row_names else 'has'} {width}. {fix}"
    )
