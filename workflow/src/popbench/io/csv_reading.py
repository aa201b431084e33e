"""Read the chosen columns of a CSV file: by Arrow where it is regular, else row by row."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from popbench.errors import PopbenchError
from popbench.io.columns import categorical, check_pinned_columns, choose_columns
from popbench.io.csv_layout import Layout, end_of_line, find_layout
from popbench.io.csv_rows import Cells, is_empty, read_rows
from popbench.io.encodings import unmarked_utf16
from popbench.io.names import PADDING, fold
from popbench.io.pins import Pins
from popbench.io.r_tables import without_r_spellings
from popbench.io.reading_notes import ReadingNotes, notes_of
from popbench.io.text import as_utf8, read_bytes

_TOTALS = {"total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt"}


def read_csv(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    data = read_bytes(path)
    encoding = unmarked_utf16(data)
    data = as_utf8(data, path, pins)
    table = parse_csv(data, path, wanted, optional, pins)
    if encoding:
        notes_of(table).found["encoding"] = encoding
    return table


def parse_csv(
    data: bytes, path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    layout = find_layout(data, wanted, optional, pins, path)
    if layout.is_from_r:
        start = end_of_line(data, layout.last_line)
        data = data[:start] + without_r_spellings(data[start:], layout.separator)
    check_pinned_columns(layout.names, pins, path)
    chosen = choose_columns(layout.names, wanted, optional, path)
    chosen = {name: position + layout.row_names for name, position in chosen.items()}
    positions = sorted(set(chosen.values())) or [0]
    cells = None if pins.multiline else _read_regular(data, layout, positions)
    cells = cells or read_rows(data, layout, positions, pins, path)
    by_position = dict(zip(positions, cells.columns, strict=True))
    table = pd.DataFrame(
        {
            name: by_position[position]
            for name, position in chosen.items()
            if layout.fields[position] or any(by_position[position].categories)
        },
        index=pd.Index(cells.lines, name="line"),
    )
    _refuse_totals(data, layout, path)
    found = layout.unusual() | ({"multiline": True} if cells.needs_multiline else {})
    return ReadingNotes(pins, layout.separator, found).attach(table)


def _read_regular(data: bytes, layout: Layout, positions: list[int]) -> Cells | None:
    """None unless each line is one row, as wide as the header.

    One row can send the whole file to `read_rows`, so this must give exactly what that would.
    """
    start, stop = end_of_line(data, layout.last_line), len(data)
    while stop > start and data[stop - 1] in b"\n \x1a":
        stop -= 1
    # Arrow does not skip the spaces before a field, or before its opening quote.
    spaced_quote = re.compile(rb"[\n%b] +\"" % re.escape(layout.separator.encode()))
    has_quotes = data.find(b'"', start) >= 0
    if layout.separator == " " or (
        has_quotes and data.find(b' "', start) >= 0 and spaced_quote.search(data, start - 1)
    ):
        return None
    names = [str(position) for position in range(len(layout.fields))]
    kept = [names[position] for position in positions]
    body = pa.py_buffer(data)[start:stop]
    try:
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, ignore_empty_lines=False, newlines_in_values=has_quotes
            ),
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
    if all(layout.fields[p] in c.categories for p, c in zip(positions, columns, strict=True)):
        return None  # the header may come again
    # A row that is blank in the chosen columns is still a record if another column is filled.
    keep = np.zeros(len(ends), dtype=bool)
    for column in columns:
        keep |= np.asarray(column.categories != "")[column.codes]
    for row in np.flatnonzero(~keep).tolist():
        line = data[ends[row - 1] + 1 if row else start : ends[row]]
        keep[row] = not is_empty(line.decode(), layout.separator)
    if not keep.all():
        columns = [column[keep].remove_unused_categories() for column in columns]
    return Cells(columns, np.flatnonzero(keep) + layout.last_line + 1)


def _line_ends(body: np.ndarray) -> np.ndarray:
    step = 1 << 20
    ends = [np.flatnonzero(body[at : at + step] == 10) + at for at in range(0, len(body), step)]
    return np.concatenate([*ends, [len(body)]])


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
    start = end_of_line(data, layout.last_line)
    stop = max(len(data) - 100_000, 0) + len(tail)
    if data.count(label.encode(), start, stop) == 1:
        number = data.count(b"\n", 0, stop) + 1
        raise PopbenchError(
            f"{path}, line {number}: '{label}' looks like a row of totals, not a record. "
            "Delete the row; if it is a record, move it up."
        )
