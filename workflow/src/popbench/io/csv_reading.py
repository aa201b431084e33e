"""Read the chosen columns of a CSV file. Arrow makes the cells; this says which lines are rows."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from popbench.errors import PopbenchError
from popbench.io.columns import categorical, check_pinned_columns, choose_columns
from popbench.io.csv_header import CsvHeader, end_of_line, find_header, without_r_spellings
from popbench.io.pins import Pins, ReadingNotes, notes_of
from popbench.io.text import PADDING, decoded, fold, read_bytes
from popbench.progress import Progress

_TOTALS = {"total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt"}
_BLOCK = 1 << 22
_OPEN_QUOTE = r'"(?:[^"]|"")*'


def read_csv(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    text = decoded(read_bytes(path), path, pins)
    try:
        table = parse_csv(text.utf8, path, wanted, optional, pins)
    except PopbenchError as error:
        raise PopbenchError(f"{error} {text.doubt}".strip()) from None
    if text.encoding in ("utf-16-le", "utf-16-be"):
        notes_of(table).found["encoding"] = text.encoding
    # Every code page that is in doubt spells ASCII alike.
    texts = ("".join([str(name), *cells.cat.categories]) for name, cells in table.items())
    if text.doubt and not all(map(str.isascii, texts)):
        replace(notes_of(table), encoding_doubt=text.doubt).attach(table)
    return table


def parse_csv(
    data: bytes, path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    header = find_header(data, wanted, optional, pins, path)
    if header.is_from_r:
        start = end_of_line(data, header.last_line)
        data = data[:start] + without_r_spellings(data[start:], header.separator)
    check_pinned_columns(header.names, pins, path)
    chosen = choose_columns(header.names, wanted, optional, path)
    chosen = {name: position + header.row_names for name, position in chosen.items()}
    body = _Body(data, header, pins, path)
    columns, lines = body.read(sorted(set(chosen.values())) or [0])
    table = pd.DataFrame(
        {
            name: columns[position]
            for name, position in chosen.items()
            if header.fields[position] or any(columns[position].categories)
        },
        index=pd.Index(lines + header.last_line + 1, name="line"),
    )
    _refuse_totals(data, header, path)
    found = header.unusual() | ({"multiline": True} if body.needs_multiline else {})
    return ReadingNotes(pins, header.separator, found).attach(table)


class _Body:
    """The lines below the header, numbered from 0."""

    def __init__(self, data: bytes, header: CsvHeader, pins: Pins, path: str | Path) -> None:
        self._header, self._pins, self._path = header, pins, path
        self._named = max(position for position, name in enumerate(header.fields) if name) + 1
        start, stop = end_of_line(data, header.last_line), len(data)
        while stop > start and data[stop - 1] in b"\n \x1a":
            stop -= 1
        stop = data.find(b"\n", stop) % (len(data) + 1)  # the end of the last line that has text
        self._text = pa.py_buffer(data)[start:stop]
        self._lines = _lines_of(self._text)
        self.needs_multiline = False
        self._is_start = np.ones(len(self._lines), dtype=bool)  # of a record
        has_quotes = data.find(b'"', start) >= 0
        if has_quotes:
            self._follow_quotes()
        if header.separator == " " or (has_quotes and data.find(b' "', start - 1) >= 0):
            self._text = _without_leading_spaces(self._text, header.separator)

    def read(self, positions: list[int]) -> tuple[dict[int, pd.Categorical], np.ndarray]:
        """The columns at these positions, and the line on which each row starts."""
        table, lines = self._records(positions)
        encoded = [column.combine_chunks() for column in table.unify_dictionaries().columns]
        columns = {
            position: categorical(cells.dictionary, cells.indices.to_numpy(), guarded=True)
            for position, cells in zip(positions, encoded, strict=True)
        }
        # Only a row that looks blank or like the header in these columns needs a look at the rest.
        keep = np.ones(len(lines), dtype=bool)
        for texts in ([""] * len(self._header.fields), [*self._header.names, ""]):
            alike = np.logical_and.reduce([cells == texts[at] for at, cells in columns.items()])
            keep[alike] = [not self._is_filler(line) for line in lines[alike].tolist()]
        if not keep.all():
            columns = {at: cells[keep].remove_unused_categories() for at, cells in columns.items()}
        return columns, lines[keep]

    def _records(self, positions: list[int]) -> tuple[pa.Table, np.ndarray]:
        """Arrow takes one width at a time, so rows with more or fewer blanks at the end wait."""
        starts, progress = np.flatnonzero(self._is_start), Progress(f"Reading {self._path}")
        is_regular = np.ones(len(starts), dtype=bool)
        waiting: dict[int, dict[int, str]] = defaultdict(dict)  # by width, then by line
        faults = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            is_regular[row.number - 1], line = False, int(starts[row.number - 1])
            progress.update(row.number / len(starts))
            spare = row.actual_columns - self._named
            if spare < 0 or not row.text.endswith(self._header.separator * spare):
                if self._is_filler(line):
                    return "skip"
                if not self._fits(line):
                    faults.append(self._wrong_width(line, row.actual_columns))
                    return "error"
            waiting[row.actual_columns][line] = row.text
            return "skip"

        try:
            tables = [self._split(self._text, len(self._header.fields), positions, set_aside)]
            for width, rows in waiting.items():
                tables.append(self._split("\n".join(rows.values()).encode(), width, positions))
        except pa.ArrowInvalid as error:
            unknown = f"{self._path} is not valid CSV ({error}). Export it again."
            raise PopbenchError(faults[0] if faults else unknown) from None
        lines = np.concatenate([starts[is_regular], *map(list, waiting.values())])
        if not waiting:
            return tables[0], lines
        merged = pa.concat_tables(tables).take(np.argsort(lines))
        columns = [c.cast(pa.string()).fill_null("").dictionary_encode() for c in merged.columns]
        return pa.table(columns, merged.column_names), np.sort(lines)

    def _split(
        self, text: pa.Buffer | bytes, width: int, positions: list[int], odd: Callable | None = None
    ) -> pa.Table:
        kept = list(map(str, positions))
        sizes = pc.binary_length(self._lines).to_numpy()
        longest = np.add.reduceat(sizes, np.flatnonzero(self._is_start)).max()
        return arrow_csv.read_csv(
            pa.py_buffer(text or b"\n"),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(width))),
                use_threads=False,
                block_size=_BLOCK + longest,
            ),
            arrow_csv.ParseOptions(
                delimiter=self._header.separator,
                ignore_empty_lines=False,
                newlines_in_values=not self._is_start.all(),
                invalid_row_handler=odd,
            ),
            arrow_csv.ConvertOptions(
                include_columns=kept,
                include_missing_columns=True,
                column_types=dict.fromkeys(kept, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )

    def _follow_quotes(self) -> None:
        """Mark the lines inside quoted cells, unless one row's quote could swallow other rows."""
        mark = f"\\x{ord(self._header.separator):02x}"
        field = f' *(?:(?:{_OPEN_QUOTE}"[^"{mark}]|[^ "{mark}])[^{mark}]*|{_OPEN_QUOTE}")?'
        ends_open = pc.match_substring_regex(self._lines, f"^(?:{field}{mark})* *{_OPEN_QUOTE}$")
        for line in pc.indices_nonzero(ends_open[:-1]).to_pylist():
            if not self._is_start[line]:
                continue
            try:
                last = self._record_at(line, strict=True)[1]
            except csv.Error:
                raise PopbenchError(
                    f'{self._place(line)}: a quote (") opens and is not closed, so it would '
                    "swallow the lines below. Close it or delete it."
                ) from None
            self._is_start[line + 1 : last + 1] = False
            if not self._pins.multiline and any(map(self._fits, range(line + 1, last + 1))):
                if self._pins.private:
                    raise PopbenchError(self._may_swallow(line, last))
                self.needs_multiline = True
        if self._pins.multiline:
            # Where all quotes pair up, no row can close a cell that another row has opened.
            is_paired = np.cumsum(pc.count_substring(self._lines, '"').to_numpy()) % 2 == 0
            for line in np.flatnonzero(is_paired != np.append(self._is_start[1:], True))[:1]:
                raise PopbenchError(
                    f'{self._place(line)}: a quote (") has no partner, which `multiline: true` '
                    "does not allow. Delete it, or double it and put quotes around its cell."
                )

    def _record_at(self, line: int, *, strict: bool = False) -> tuple[list[str], int]:
        """The fields and the last line of a record, if one started here."""
        lines = (self._lines[at].as_py() for at in range(line, len(self._lines)))
        separator = self._header.separator
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        return next(reader), line + reader.line_num - 1

    def _fits(self, line: int) -> bool:
        record = self._record_at(line)[0]
        # R's NA has become a blank by now, but is still a field.
        beyond = "".join(record[self._named :]).strip("" if self._header.is_from_r else PADDING)
        is_too_wide = len(record) > len(self._header.fields) and beyond
        return len(record) >= self._named and not is_too_wide

    def _is_filler(self, line: int) -> bool:
        """An empty line, or the header again, as in files that were joined end to end."""
        text = self._lines[line].as_py()
        names, separator = self._header.names, self._header.separator
        # Quotes around the first cell alone are how a record of blanks is told from a gap.
        if text.startswith('""') and not text[2:].strip(PADDING + separator):
            return False
        if all(cell.lstrip(" ").rstrip(PADDING) in ("", '""') for cell in text.split(separator)):
            return True
        return self._named > 1 and self._record_at(line)[0][: len(names)] == names

    def _place(self, line: int) -> str:
        return f"{self._path}, line {self._header.last_line + line + 1}"

    def _may_swallow(self, line: int, last: int) -> str:
        advice = self._pins.advice("If the cell does have line breaks", "multiline", True)
        end = self._header.last_line + last + 1
        return (
            f'{self._place(line)}: a quote (") runs on to line {end}, over text that could be rows '
            f"of its own. If it is a stray quote, delete it.{advice}"
        )

    def _wrong_width(self, line: int, found: int) -> str:
        header, width = self._header, self._named
        fix = "Delete the line if it is a note; otherwise complete it, as the file may be cut off."
        if found > width:
            fix = f"Put quotes around any value that contains {header.separator!r}."
        if found == width + 1 and not header.row_names:
            condition = "If each row starts with a row name, as R writes"
            advice = self._pins.advice(condition, "row_names", True)
            fix += advice or f" {condition}, save it without them."
        return (
            f"{self._place(line)} has {found} field{'s' * (found != 1)}, but the header on line "
            f"{header.last_line} {'calls for' if header.row_names else 'has'} {width}. {fix}"
        )


def _lines_of(text: pa.Buffer) -> pa.Array:
    """Each line with its end, without a copy of the text."""
    codes = np.frombuffer(text, np.uint8)
    ends = [
        np.flatnonzero(codes[at : at + _BLOCK] == 10) + at + 1
        for at in range(0, len(codes), _BLOCK)
    ]
    offsets = np.concatenate([[0], *ends, [len(codes)]])
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), text)


def _without_leading_spaces(text: pa.Buffer, separator: str) -> pa.Buffer | bytes:
    """Arrow would take the spaces before an opening quote, or a run of them, for cells."""
    border = r"\n" + re.escape(separator)
    at_start = f"(?<![^{border}])"
    if not re.search(f" (?<![^{border}] )".encode(), text):
        return text
    return re.sub(f'{at_start}(?: *("[^"]*(?:""[^"]*)*"?)| +)'.encode(), rb"\1", bytes(text))


def _refuse_totals(data: bytes, header: CsvHeader, path: str | Path) -> None:
    """A last row of 'Total' and numbers would count everyone twice."""
    tail = data[-100_000:].rstrip(b'\n "' + header.separator.encode())
    line = tail.rpartition(b"\n")[2].decode(errors="ignore")
    cells = next(csv.reader([line], delimiter=header.separator, skipinitialspace=True), [])
    label, *others = [cell.strip(PADDING) for cell in cells if cell.strip(PADDING)] or [""]
    if fold(label).rstrip(":") not in _TOTALS or not others:
        return
    if not all(re.fullmatch(r"[-+]?\d[\d.,\s]*", cell) for cell in others):
        return
    # A label that other rows have too is an ordinary value.
    start = end_of_line(data, header.last_line)
    stop = max(len(data) - 100_000, 0) + len(tail)
    if data.count(label.encode(), start, stop) == 1:
        number = data.count(b"\n", 0, stop) + 1
        raise PopbenchError(
            f"{path}, line {number}: '{label}' looks like a row of totals, not a record. "
            "Delete the row; if it is a record, move it up."
        )
