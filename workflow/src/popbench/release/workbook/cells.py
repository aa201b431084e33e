"""Cells of a worksheet. Text stays text, whatever it looks like."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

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
