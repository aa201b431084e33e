"""Read the chosen columns of a CSV file: by Arrow where it is regular, else row by row."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from popbench.errors import PopbenchError
from popbench.io.columns import categorical, choose_columns
from popbench.io.csv_layout import Layout, end_of_line, find_layout
from popbench.io.text import PADDING, fold, read_utf8

_Cells = tuple[list[pd.Categorical], np.ndarray]  # the chosen columns, and each row's line

_TOTALS = {"total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt"}


def read_csv(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str]
) -> pd.DataFrame:
    data = read_utf8(path)
    layout = find_layout(data, [*(wanted or ()), *optional], path)
    chosen = choose_columns(layout.names, wanted, optional, path)
    positions = sorted(set(chosen.values())) or [0]
    columns, lines = _read_regular(data, layout, positions) or _read_rows(
        data, layout, positions, path
    )
    by_position = dict(zip(positions, columns, strict=True))
    table = pd.DataFrame(
        {
            name: by_position[position]
            for name, position in chosen.items()
            if layout.names[position] or any(by_position[position].categories)
        },
        index=pd.Index(lines, name="line"),
    )
    table.attrs["separator"] = layout.separator
    _refuse_totals(data, layout, path)
    return table


def _read_regular(data: bytes, layout: Layout, positions: list[int]) -> _Cells | None:
    """None unless each line is one row, as wide as the header."""
    start, stop = end_of_line(data, layout.header_line), len(data)
    while stop > start and data[stop - 1] in b"\n \x1a":
        stop -= 1
    header = data[end_of_line(data, layout.header_line - 1) : start]
    if data.find(b"\n" + header, start - 1) >= 0:
        return None
    if data.find(b'"', start) >= 0 and f'{layout.separator} "'.encode() in data:
        return None
    names = [str(position) for position in range(len(layout.names))]
    kept = [names[position] for position in positions]
    body = pa.py_buffer(data)[start:stop]
    try:
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            arrow_csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=kept,
                column_types=dict.fromkeys(kept, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    ends = _line_ends(np.frombuffer(body, np.uint8)) + start
    if table.num_rows != len(ends):
        return None
    encoded = [column.combine_chunks() for column in table.unify_dictionaries().columns]
    columns = [categorical(c.dictionary, c.indices.to_numpy(), guarded=True) for c in encoded]
    # A row that is blank in the chosen columns is still a record if another column is filled.
    keep = np.zeros(len(ends), dtype=bool)
    for column in columns:
        keep |= np.asarray(column.categories != "")[column.codes]
    for row in np.flatnonzero(~keep).tolist():
        line = data[ends[row - 1] + 1 if row else start : ends[row]]
        keep[row] = not _is_empty(line.decode(), layout.separator)
    if not keep.all():
        columns = [column[keep].remove_unused_categories() for column in columns]
    return columns, np.flatnonzero(keep) + layout.header_line + 1


def _line_ends(body: np.ndarray) -> np.ndarray:
    step = 1 << 20
    ends = [np.flatnonzero(body[at : at + step] == 10) + at for at in range(0, len(body), step)]
    return np.concatenate([*ends, [len(body)]])


def _is_empty(line: str, separator: str) -> bool:
    """Quotes around the first cell alone are how a record of blanks is told from a gap."""
    if line.startswith('""') and not line[2:].strip(separator + "\n"):
        return False
    return not line.replace('""', "").strip(PADDING + separator)


def _read_rows(data: bytes, layout: Layout, positions: list[int], path: str | Path) -> _Cells:
    lines = io.StringIO(data[end_of_line(data, layout.header_line) :].decode()).readlines()
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    width = len(layout.names)
    named = max(position for position, name in enumerate(layout.names) if name) + 1
    cells: list[list[str]] = [[] for _ in positions]
    numbers, done = [], 0
    for record in reader:
        first, done = done, reader.line_num
        number = layout.header_line + first + 1
        if done > first + 1:
            _refuse_open_quote(lines[first:done], layout, f"{path}, line {number}")
        if not (record and record[0].strip(PADDING)) and _is_empty(lines[first], layout.separator):
            continue
        if len(record) != width:
            if len(record) < named or "".join(record[width:]).strip(PADDING):
                raise _wrong_width(len(record), named, layout, f"{path}, line {number}")
            record += [""] * (width - len(record))
        # Files that were joined end to end repeat their header.
        if named > 1 and record[:width] == layout.names:
            continue
        numbers.append(number)
        for column, position in zip(cells, positions, strict=True):
            column.append(record[position])
    encoded = [pa.array(column, pa.large_string()).dictionary_encode() for column in cells]
    columns = [categorical(c.dictionary, c.indices.to_numpy(), guarded=True) for c in encoded]
    return columns, np.array(numbers, dtype=np.int64)


def _refuse_open_quote(lines: list[str], layout: Layout, place: str) -> None:
    try:
        list(csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise PopbenchError(
            f'{place}: a quote (") opens and is not closed, so it would swallow the lines below. '
            "Close it or delete it."
        ) from None


def _wrong_width(found: int, width: int, layout: Layout, place: str) -> PopbenchError:
    fix = "Delete the line if it is a note; otherwise complete it, as the file may be cut off."
    if found > width:
        fix = f"Put quotes around any value that contains {layout.separator!r}."
    return PopbenchError(
        f"{place} has {found} field{'s' * (found != 1)}, but the header on line "
        f"{layout.header_line} has {width}. {fix}"
    )


def _refuse_totals(data: bytes, layout: Layout, path: str | Path) -> None:
    """A last row of 'Total' and numbers would count everyone twice."""
    tail = data[-100_000:].rstrip(b'\n "' + layout.separator.encode())
    line = tail.rpartition(b"\n")[2].decode(errors="ignore")
    cells = next(csv.reader([line], delimiter=layout.separator, skipinitialspace=True), [])
    label, *others = [cell.strip(PADDING) for cell in cells if cell.strip(PADDING)] or [""]
    if fold(label).rstrip(":") not in _TOTALS or not others:
        return
    if not all(re.fullmatch(r"[-+]?\d[\d.,\s]*", cell) for cell in others):
        return
    # A label that other rows have too is an ordinary value.
    start = end_of_line(data, layout.header_line)
    stop = max(len(data) - 100_000, 0) + len(tail)
    if data.count(label.encode(), start, stop) == 1:
        number = data.count(b"\n", 0, stop) + 1
        raise PopbenchError(
            f"{path}, line {number}: '{label}' looks like a row of totals, not a record. "
            "Delete the row; if it is a record, move it up."
        )
