"""What a table remembers of the file that it came from."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from popbench.io.pins import PUBLIC, Pins


@dataclass(frozen=True)
class Variable:
    """A column's entry in the dictionary of a Stata, SPSS or SAS file. Codes are cell texts."""

    label: str = ""
    value_labels: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # with a range, also its codes that are labelled or occur
    missing_ranges: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class ReadingNotes:
    pins: Pins = PUBLIC
    separator: str | None = None  # of a text file
    found: dict[str, Any] = field(default_factory=dict)  # pins for what is not as in a plain CSV
    variables: dict[str, Variable] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        """pandas copies a table's notes at each step."""
        return self

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs["reading"] = self
        return table


def notes_of(table: pd.DataFrame) -> ReadingNotes:
    return table.attrs.get("reading") or ReadingNotes()
