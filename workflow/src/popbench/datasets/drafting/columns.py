"""One column of the file, as its distinct cells and how many people have each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from popbench.data.labels import without_point
from popbench.errors import PopbenchError
from popbench.io.pins import Variable
from popbench.io.tables import parse_cells, variables_of
from popbench.io.text import fold


@dataclass(frozen=True, eq=False)
class Column:
    table: pd.DataFrame
    name: str
    people: np.ndarray | None = None  # for each row, in a table of cells

    @property
    def codes(self) -> np.ndarray:
        return self.table[self.name].array.codes

    @cached_property
    def _filled(self) -> np.ndarray:
        categories = self.table[self.name].array.categories
        is_used = np.bincount(self.codes, minlength=len(categories)) > 0
        return np.flatnonzero(is_used & np.asarray(categories != ""))

    @cached_property
    def texts(self) -> pd.Index:
        """The distinct cells, but for blank."""
        return self.table[self.name].array.categories[self._filled].astype("str")

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, self.people)[self._filled]

    @cached_property
    def is_filled(self) -> np.ndarray:
        """For each row."""
        return (self.table[self.name] != "").to_numpy()

    @property
    def has_blanks(self) -> bool:
        return not self.is_filled.all()

    @property
    def n_people(self) -> int:
        return len(self.table) if self.people is None else int(self.people.sum())

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a word. Raises if the numbers cannot be read in one way."""
        return parse_cells(self.table, self.name, self.texts, "it")

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every row holds a number."""
        try:
            return not self.has_blanks and not np.isnan(self.numbers).any()
        except PopbenchError:
            return False

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and bool((self.numbers % 1 == 0).all())

    @cached_property
    def variable(self) -> Variable | None:
        """What a Stata, SPSS or SAS file says of it."""
        return variables_of(self.table).get(self.name)

    @property
    def description(self) -> str:
        return (self.variable.label or "") if self.variable else ""

    def is_constant_within(self, group: np.ndarray) -> bool:
        return share_constant(self.codes, group) == 1


def share_constant(codes: np.ndarray, group: np.ndarray) -> float:
    """The share of rows that agree with one member of their group."""
    one_member = np.empty(int(group.max()) + 1, dtype=codes.dtype)
    one_member[group] = codes
    return float((one_member[group] == codes).mean())


def combinations(codes: list[np.ndarray]) -> np.ndarray:
    """A number for each row, equal where the rows agree in all of these."""
    combined = np.zeros(len(codes[0]), dtype=np.int64)
    for column in codes:
        combined = pd.factorize(combined * (int(column.max()) + 1) + column)[0]
    return combined


def all_differ(codes: list[np.ndarray]) -> bool:
    return bool(combinations(codes).max() + 1 == len(codes[0]))


def in_order(labels: list[str]) -> list[str]:
    """Numbers by size, then words; never the order of the private rows."""

    def key(label: str) -> tuple[bool, float, str]:
        digits = label.removeprefix("-").replace(".", "", 1)
        is_number = digits.isascii() and digits.isdecimal()
        return not is_number, float(label) if is_number else 0, label

    return sorted(labels, key=key)


def usual_spellings(texts: pd.Index, counts: np.ndarray) -> list[str]:
    """For each text, the commonest of those that differ from it in case alone.

    'Nurse' and 'nurse' are one word, but the short codes 'a' and 'A' may be two.
    """
    tidy = [without_point(text) for text in texts.tolist()]
    keys = [fold(text) if len(text) > 2 else text for text in tidy]
    usual: dict[str, str] = {}
    for index in np.argsort(-counts, kind="stable").tolist():
        usual.setdefault(keys[index], tidy[index])
    return [usual[key] for key in keys]
