"""Public settings that fix how a file is read, and what a table remembers of its file.

A guess from a whole file lets one person's row change how all the others are read, which no
mechanism pays for. So a row of a private file is read from that row, the lines down to the header
and these pins. The other rows can only cause a refusal.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from popbench.errors import PopbenchError
from popbench.io.names import fold

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = {"encoding", "separator", "header_line", "decimal", "sheet"}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Pins:
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: str | Mapping[str, str] | None = None  # for the file, or by column
    row_names: bool | None = None
    multiline: bool = False
    sheet: str | None = None
    ignore_leading_zeros: bool = False
    # What is not pinned is guessed only for a public file, or to draft a config.
    use: Literal["private", "draft", "public"] = "private"

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if not re.fullmatch(r"[\t -!#-~]", separator) or separator.isalnum():
                raise PopbenchError('`separator` is one mark, such as ";", or `tab` or `space`.')
            object.__setattr__(self, "separator", separator)
        marks = self.decimal.values() if isinstance(self.decimal, Mapping) else [self.decimal]
        if not set(marks) <= {".", ",", None}:
            raise PopbenchError('`decimal` is "." or ",".')
        if self.header_line is not None and self.header_line < 1:
            raise PopbenchError("`header_line` counts from 1.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise PopbenchError(
                f"`encoding`: '{self.encoding}' is not known. Examples are utf-8, cp1252 (Western "
                "European), cp1250 (Central European), cp1251 (Cyrillic), gbk and shift_jis."
            ) from None

    @property
    def private(self) -> bool:
        return self.use == "private"

    def decimal_of(self, column: str) -> str | None:
        if isinstance(self.decimal, Mapping):
            return {fold(name): mark for name, mark in self.decimal.items()}.get(fold(column))
        return self.decimal

    def advice(self, condition: str, key: str, value: object) -> str:
        """A sentence that names the pin to set, or nothing where the user cannot set one."""
        shown = json.dumps(value, ensure_ascii=False)
        if self.private:
            return f" {condition}, set `{key}: {shown}` beside the file's path in the config."
        if self.use == "draft" and key in _FLAGS:
            return f" {condition}, add --{key.replace('_', '-')} {shown}."
        return ""


PUBLIC = Pins(use="public")


@dataclass(frozen=True)
class Variable:
    """A column's entry in the dictionary of a Stata, SPSS or SAS file. Codes are cell texts."""

    label: str = ""
    value_labels: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # with a range, also its codes that are labelled or occur
    missing_ranges: tuple[tuple[float, float], ...] = ()
    clock_format: str = ""  # if the cells are dates or times, left as counts from an origin


@dataclass(frozen=True)
class ReadingNotes:
    pins: Pins = PUBLIC
    separator: str | None = None  # of a text file
    found: dict[str, Any] = field(default_factory=dict)  # pins for what is not as in a plain CSV
    variables: dict[str, Variable] = field(default_factory=dict)
    merged: dict[str, str] = field(default_factory=dict)  # the first merged cells, by folded name
    encoding_doubt: str = ""  # a sentence, if the cells may be garbled

    def __deepcopy__(self, memo: object) -> Self:
        """pandas copies a table's notes at each step."""
        return self

    def attach(self, table: "pd.DataFrame") -> "pd.DataFrame":
        table.attrs["reading"] = self
        return table


def notes_of(table: "pd.DataFrame") -> ReadingNotes:
    return table.attrs.get("reading") or ReadingNotes()
