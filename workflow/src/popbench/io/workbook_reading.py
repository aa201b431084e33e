"""Read one sheet of an Excel or OpenDocument workbook, as its CSV export would be read."""

import csv
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from popbench import limits
from popbench.errors import PopbenchError, suggestion
from popbench.io.columns import cell_text
from popbench.io.csv_header import HEAD_LINES, CsvHeader, find_header
from popbench.io.csv_reading import parse_csv
from popbench.io.formats import import_extra
from popbench.io.pins import Pins, ReadingNotes, notes_of
from popbench.io.text import fold, open_input
from popbench.progress import with_progress

SHEET_CELLS = 50_000_000
UNPACKED_BYTES = 2_000_000_000
_SLOW_BYTES = 200_000_000  # the library unpacks a sheet in one call, with no progress to show
_ROWS_AT_ONCE = 20_000
_LINE_BREAK = re.compile(r"[\r\n]+")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

_Range = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0


def read_workbook(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    calamine = import_extra("python_calamine", path, "a workbook")
    # Cells have their own borders here, so none of a text file's doubts arise.
    plain = replace(pins, separator=",", row_names=False, multiline=False)
    try:
        _check_size(path)
        with open_input(path) as handle, calamine.CalamineWorkbook.from_filelike(handle) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            shown = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            names = [_named(pins.sheet, [s.name for s in sheets], path)] if pins.sheet else shown
            sheet = _only_table(book, names, [*(wanted or optional)], plain, path)
            rows = sheet.to_python(skip_empty_area=False)
            merges = sheet.merged_cell_ranges or list(_opendocument_merges(path, sheet.name))
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
    ) as error:
        raise PopbenchError(
            f"{path} is a damaged workbook, has a password, or is another kind of document "
            f"({error}). Save it again with no password, as .xlsx or CSV."
        ) from None
    place = f"{path}, sheet '{sheet.name}'"
    header = find_header(_as_csv(rows[: _head_rows(pins)]), wanted, optional, plain, place)
    merged = _fill_merged_cells(rows, merges, header)
    marks = [pins.decimal_of(name) for name in header.names]
    runs = with_progress(range(0, len(rows), _ROWS_AT_ONCE), f"Reading {path}")
    data = b"".join(_as_csv(rows[start : start + _ROWS_AT_ONCE], marks) for start in runs)
    table = parse_csv(data, place, wanted, optional, plain).rename_axis("row")
    found = {"sheet": sheet.name, **notes_of(table).found}
    return ReadingNotes(pins, found=found, merged=merged).attach(table)


def _fill_merged_cells(
    rows: list[list[Any]], merges: list[_Range], header: CsvHeader
) -> dict[str, str]:
    """A cell that is merged down a column is each of those rows' own, as the sheet shows it.

    Returns the first such cells of each column, by its folded name.
    """
    from xlsxwriter.utility import xl_range

    merged: dict[str, str] = {}
    for (top, left), (bottom, _) in sorted(merges):
        if header.last_line <= top < len(rows) and left < len(header.names):
            # A row with nothing of its own is a gap, such as the foot of a tall note.
            for row in filter(lambda row: set(row) != {""}, rows[top + 1 : bottom + 1]):
                row[left] = rows[top][left]
                merged.setdefault(fold(header.names[left]), xl_range(top, left, bottom, left))
    return merged


def _opendocument_merges(path: str | Path, sheet: str) -> Iterator[_Range]:
    """calamine lists the merged cells of .xlsx and .xls files alone."""
    if not (zipfile.is_zipfile(path) and (part := zipfile.Path(path, "content.xml")).exists()):
        return
    if b"number-rows-spanned" not in (content := part.read_bytes()):
        return
    for table in ElementTree.fromstring(content).iter(f"{_ODS}table"):
        top = 0
        for row in table.iter(f"{_ODS}table-row") if table.get(f"{_ODS}name") == sheet else ():
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _check_size(path: str | Path) -> None:
    """A sheet is unpacked into a full grid, so one far cell can use up the memory."""
    if not zipfile.is_zipfile(path):
        return
    fix = "Delete the unused rows and columns, or save the sheet as CSV."
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(f"Unpacked bytes in {path}", size, UNPACKED_BYTES, fix)
        if size > _SLOW_BYTES:
            print(f"Unpacking {path}, a large workbook. CSV is quicker.", file=sys.stderr)
        for name in filter(re.compile(r"(.*/)?worksheets/.*\.xml$").match, archive.namelist()):
            with archive.open(name) as member:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                what = f"Cells up to {(corner[1] + corner[2]).decode()} in a sheet of {path}"
                limits.check(what, width * int(corner[2]), SHEET_CELLS, fix)


def _named(sheet: str, names: list[str], path: str | Path) -> str:
    for name in sorted(names, key=lambda name: name != sheet):
        if fold(name) == fold(sheet):
            return name
    raise PopbenchError(f"{path} has no sheet '{sheet}'. {suggestion(sheet, names)}")


def _only_table(
    book: Any, names: list[str], columns: list[str], pins: Pins, path: str | Path
) -> Any:
    """The one sheet with these columns. Taking the largest would let a row decide."""
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        raise PopbenchError(f"{path} is empty. It needs a header, then one row for each record.")
    needed = set(map(fold, columns))

    def has_columns(sheet: Any) -> bool:
        head = sheet.to_python(skip_empty_area=False, nrows=_head_rows(pins))
        try:
            header = find_header(_as_csv(head), columns, (), replace(pins, use="public"), path)
        except PopbenchError:
            return False
        return needed <= set(map(fold, header.names))

    fitting = sheets if len(sheets) == 1 else list(filter(has_columns, sheets))
    if len(fitting) == 1:
        return fitting[0]
    listed = ", ".join(f"'{sheet.name}'" for sheet in (fitting or sheets)[:20])
    fault = "several sheets that could be the table"
    if not fitting:
        fault = f"no sheet with all of the columns {', '.join(columns[:20])}"
    advice = pins.advice("To read the first", "sheet", (fitting or sheets)[0].name)
    raise PopbenchError(f"{path} has {fault}: {listed}.{advice or ' Save the one on its own.'}")


def _head_rows(pins: Pins) -> int:
    return HEAD_LINES + (pins.header_line or 0)


def _as_csv(rows: list[list[Any]], marks: Sequence[str | None] = ()) -> bytes:
    """One line for each row, so that line numbers are row numbers."""
    text = io.StringIO()
    marks = [*marks, *[None] * (len(rows[0]) if rows else 0)]
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        cells = list(map(cell_text, row, marks))
        if _LINE_BREAK.search(joined := "".join(cells)):
            cells = [_LINE_BREAK.sub(" ", cell) for cell in cells]
        writer.writerow(cells if joined else ())
    return text.getvalue().encode()
