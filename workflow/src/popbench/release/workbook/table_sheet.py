"""One table on its sheet: regions and the first features down the side, the last across.

Text stays text in every cell, whatever it looks like.
"""

import itertools
import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from popbench.common.wording import in_full
from popbench.queries.tables import TOTAL
from popbench.release.contents import TableCounts
from popbench.release.frames import blank_region
from popbench.release.stored import table_file
from popbench.release.summaries import column_names
from popbench.release.workbook.layout import (
    COVER,
    axis_across,
    axis_labels,
    heading,
    level_name,
    table_title,
    universe_text,
)

_WIDEST = 40
_PARTS = {"count": "Count", "low": "Low", "high": "High"}
_LONGEST_TEXT = 32_767
_TALLEST_ROW = 409
_LINE_HEIGHT = 15

_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15},
    "note": {"font_color": "#555555"},
    "warning": {"font_color": "#B00020", "bold": True},
    "wrapped": {"text_wrap": True, "valign": "top"},
    "folded": {"text_wrap": True},
    "bold": {"bold": True},
    "right": {"align": "right"},
    "header": {"bold": True, "bg_color": "#1F3864", "font_color": "#FFFFFF", "text_wrap": True},
    "parted": {"left": 1, "bottom": 1, "left_color": "#FFFFFF", "bottom_color": "#FFFFFF"},
    "centred": {"align": "center"},
    "link": {"font_color": "#0B57D0", "underline": 1},
    "ruled": {"top": 1, "top_color": "#BBBBBB"},
    "count": {"num_format": "#,##0"},
    "amount": {"num_format": "#,##0.0#"},
    "text": {"num_format": "@"},  # so that editing a code such as 01 does not make it a number
}


class Styles:
    """One format for each combination of named styles."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._formats: dict[tuple[str, ...], Any] = {}

    def __getitem__(self, names: tuple[str, ...]) -> Any:
        if names not in self._formats:
            merged = {key: value for name in names for key, value in _STYLES[name].items()}
            self._formats[names] = self._book.add_format(merged)
        return self._formats[names]


class Sheet:
    def __init__(self, worksheet: Any, styles: Styles) -> None:
        self.worksheet, self._styles = worksheet, styles
        worksheet.hide_gridlines(2)
        worksheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

    def text(self, row: int, column: int, text: str, *styles: str) -> None:
        if not text:
            self.worksheet.write_blank(row, column, None, self._styles[styles])
            return
        # xlsxwriter would pass a string of this form into the file as markup.
        if text.startswith("<r>") and text.endswith("</r>"):
            text += " "
        self.worksheet.write_string(row, column, text[:_LONGEST_TEXT], self._styles[styles])

    def number(self, row: int, column: int, number: float, *styles: str) -> None:
        self.worksheet.write_number(row, column, number, self._styles[styles])

    def spanning(self, row: int, column: int, width: int, text: str, *styles: str) -> None:
        if width > 1:
            self.worksheet.merge_range(
                row, column, row, column + width - 1, "", self._styles[styles]
            )
        self.text(row, column, text, *styles)

    def link(self, row: int, column: int, text: str, sheet: str) -> None:
        quoted = sheet.replace("'", "''")
        self.worksheet.write_url(row, column, f"internal:'{quoted}'!A1")
        self.text(row, column, text, "wrapped", "link")

    def set_widths(self, widths: Sequence[float]) -> None:
        for column, width in enumerate(widths):
            self.worksheet.set_column(column, column, width)

    def fit_row(self, row: int, texts: Iterable[tuple[str, float]]) -> None:
        """Make room for texts in columns of these widths, which not every program does itself."""
        lines = max((math.ceil(1.05 * width_of(text) / room) for text, room in texts), default=1)
        self.worksheet.set_row(row, min(max(lines, 1) * _LINE_HEIGHT + 5, _TALLEST_ROW))

    def set_up_page(self, landscape: bool) -> None:
        if landscape:
            self.worksheet.set_landscape()
        self.worksheet.fit_to_pages(1, 0)
        self.worksheet.set_footer("&L&A&RPage &P of &N")


def width_of(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


@dataclass(frozen=True)
class _Column:
    headings: tuple[str, ...]  # from the top; equal neighbours are merged
    values: list[float | str]  # down the whole sheet
    styles: tuple[str, ...]


def write_table_sheet(
    sheet: Sheet, counts: TableCounts, title: str, for_publication: bool, file_format: str
) -> Iterator[float]:
    """Yields the share that is done."""
    schema, table = counts.schema, counts.table.shown
    top = _write_titles(sheet, counts, title, for_publication, file_format)
    if not counts.n_nodes:
        return
    across = axis_across(counts.table, counts.interval is not None)
    down = [axis for position, axis in enumerate(table.axes) if position != across]
    labels = [[*axis_labels(schema, axis), *[TOTAL] * table.margins] for axis in down]
    stubs = list(itertools.product(*labels))
    depth = int(schema.hierarchy.depths[counts.n_nodes - 1])
    blank = blank_region(schema.hierarchy)
    places = [
        (tuple(code or blank for code in path) or ("All regions",))
        + ("",) * (depth - max(len(path), 1))
        for path in schema.hierarchy.down_to(depth).paths
    ]
    sides = [*(schema.hierarchy.columns[:depth] or ["Region"])]
    sides += [heading(schema, axis.feature) for axis in down]
    columns = _columns(counts, across)

    texts = [*map(set, zip(*places, strict=True)), *map(set, labels)]
    widths = [max(map(width_of, {name, *own})) + 4 for name, own in zip(sides, texts, strict=True)]
    widths = [min(width, _WIDEST) for width in [*widths, *map(_width, columns)]]
    too_long = {text for own in texts for text in own if width_of(text) > _WIDEST - 4}
    sheet.set_widths(widths)
    row = first = _write_headings(sheet, top, sides, columns, widths)
    for place in places:
        for position, stub in enumerate(stubs):
            look = ("ruled",) * (position == 0) + ("bold",) * (table.margins and TOTAL in stub)
            if folded := too_long.intersection(place + stub):
                sheet.fit_row(row, [(text, _WIDEST) for text in folded])
            for at, text in enumerate(place + stub):
                sheet.text(row, at, text, "text", *look, *["folded"] * (text in too_long))
            for at, column in enumerate(columns, start=len(sides)):
                if isinstance(value := column.values[row - first], str):
                    sheet.text(row, at, value, "right", *look)
                elif math.isnan(value):
                    sheet.text(row, at, "x", "right", *look)
                else:
                    sheet.number(row, at, value, *column.styles, *look)
            row += 1
        yield (row - first) / (len(places) * len(stubs))
    sheet.worksheet.autofilter(first - 1, 0, row - 1, len(sides) - 1)
    sheet.worksheet.freeze_panes(first, len(sides) if sum(widths[: len(sides)]) < 80 else 0)
    sheet.worksheet.repeat_rows(top, first - 1)
    sheet.set_up_page(landscape=sum(widths) > 95)


def _write_titles(
    sheet: Sheet, counts: TableCounts, title: str, for_publication: bool, file_format: str
) -> int:
    """Returns the row for the headings."""
    schema, table = counts.schema, counts.table
    name = table_title(schema, table)
    lines = [
        (name[:1].upper() + name[1:], "title"),
        (f"{title}. Universe: {universe_text(schema, table)}.", "note"),
        (f"The counts are estimates: see the sheet '{COVER}'.", "note"),
    ]
    if counts.interval:
        lines.append(("Low and High bound a 90% interval for the true count.", "note"))
    if counts.n_nodes < table.n_nodes(schema):
        left_out = schema.hierarchy.depths[counts.n_nodes]
        what = (
            f"The rows for each {level_name(schema, left_out)} and below"
            if left_out
            else "Its rows"
        )
        file = table_file(table, file_format)
        lines.append((f"{what} are too many for a workbook. See {file}.", "bold"))
    if not for_publication:
        lines.append(("Not for publication.", "warning"))
    for row, (text, style) in enumerate(lines):
        sheet.text(row, 0, text, style)
    return len(lines) + 1


def _columns(counts: TableCounts, across: int | None) -> list[_Column]:
    schema, table, numbers = counts.schema, counts.table.shown, counts.columns()

    def down_the_sheet(name: str, index: int) -> list[float]:
        values = numbers[name].reshape(*table.row_shape, -1)
        values = values if across is None else values.take(index, axis=across)
        return np.moveaxis(values, -1, 0).ravel().tolist()

    heads: list[tuple[str, ...]] = [()]
    if across is not None:
        axis = table.axes[across]
        labels = [*axis_labels(schema, axis), *[TOTAL] * table.margins]
        heads = [(heading(schema, axis.feature), label) for label in labels]
    summary, columns = counts.table.summary, []
    parts = [part for part in _PARTS if part in numbers]
    named = across is None or len(parts) > 1 or summary is not None
    for index, head in enumerate(heads):
        total = ("bold",) * (table.margins and head[1:] == (TOTAL,))
        for part in parts:
            styles = ("count", *total) if part == "count" else ("count", "note")
            columns.append(
                _Column(head + (_PARTS[part],) * named, [*down_the_sheet(part, index)], styles)
            )
        if summary and (not summary.shown or index == len(heads) - 1):
            feature = counts.table.axes[summary.axis].feature
            for statistic in summary.statistics:
                names = column_names(schema, counts.table, statistic)
                ends = [down_the_sheet(name, index) for name in names]
                values = list(map(_statistic, *ends))
                headings = (*head, f"{statistic.capitalize()} {heading(schema, feature)}")
                large = any(not isinstance(value, str) and abs(value) >= 1000 for value in values)
                columns.append(_Column(headings, values, ("count" if large else "amount", *total)))
                if statistic == "mean" and counts.mean_is_from_middles:
                    ranges: list[float | str] = list(map(_range, *ends[1:]))
                    columns.append(_Column((*head, "Range of the mean"), ranges, ("note",)))
    return columns


def _statistic(value: float, least: float, greatest: float) -> float | str:
    return _range(least, greatest) if math.isnan(value) else value


def _range(least: float, greatest: float) -> str:
    if math.isnan(least):
        return "–" if math.isnan(greatest) else f"{in_full(greatest, 4)} or less"
    if math.isnan(greatest):
        return f"{in_full(least, 4)} or more"
    return f"{in_full(least, 4)} to {in_full(greatest, 4)}"


def _width(column: _Column) -> int:
    """Wide enough for every figure, and for its heading on two lines."""
    figures = [len(v) if isinstance(v, str) else len(f"{v:,.0f}") for v in set(column.values)]
    words = [*map(width_of, column.headings[-1].split()), width_of(column.headings[-1]) // 2 + 2]
    return max(8, *words, max(figures) + 3 * ("amount" in column.styles)) + 2


def _write_headings(
    sheet: Sheet, top: int, sides: list[str], columns: list[_Column], widths: list[int]
) -> int:
    """Returns the first row below them."""
    height = len(columns[0].headings)
    for line in range(height):
        last, at, spans = line == height - 1, len(sides), []
        for key, run in itertools.groupby(column.headings[: line + 1] for column in columns):
            spans.append((at, len(list(run)), key[-1]))
            at += spans[-1][1]
        sheet.fit_row(top + line, [(text, sum(widths[a : a + n]) - 2) for a, n, text in spans])
        for at, name in enumerate(sides):
            sheet.text(top + line, at, name * last, "header")
        for at, width, text in spans:
            sheet.spanning(top + line, at, width, text, "header", "parted", "centred")
    return top + height
