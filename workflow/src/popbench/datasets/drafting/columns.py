"""One column of the file: its distinct cells, how many people have each, and if they are dates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from popbench.data.labels import without_point
from popbench.datasets.drafting import names
from popbench.errors import PopbenchError
from popbench.io.pins import Variable
from popbench.io.tables import parse_cells, variables_of
from popbench.io.text import fold

_DAY, _MONTH, _YEAR = "(0[1-9]|[12][0-9]|3[01])", "(0[1-9]|1[0-2])", "(18|19|20)[0-9]{2}"
_TIME = "(([01][0-9]|2[0-3])[0-5][0-9]([0-5][0-9])?)?"
# As a number, a date loses the zero that it starts with.
_FIRST_DAY, _FIRST_MONTH = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])"
_WORD = r"\p{L}{3,}\.?"
_FORMS = (
    rf"{_YEAR}{_MONTH}{_DAY}T?{_TIME}(\.0)?",
    rf"{_FIRST_DAY}{_MONTH}({_YEAR}|[0-9]{{2}})(\.0)?",
    rf"{_FIRST_MONTH}{_DAY}({_YEAR}|[0-9]{{2}})(\.0)?",
    rf"[0-9]{{2}}{_MONTH}{_DAY}(\.0)?",
    r"[0-9]{4} ?[-/.年년] ?[0-9]{1,2} ?[-/.月월] ?[0-9]{1,2}[日일.]?([ T].*)?",
    r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?([0-9]{4}|[0-9]{2})(,? .*)?",
    rf"({_WORD},? )?[0-9]{{1,2}}(\.|st|nd|rd|th|er)?[-/ ]?(de )?{_WORD}[-/, ]*(de )?[0-9]{{2,4}}"
    r"([ :].*)?",
    rf"({_WORD},? )?{_WORD} [0-9]{{1,2}}(st|nd|rd|th)?,? [0-9]{{4}}(,? .*)?",
)
_MONTHS = rf"{_YEAR}{_MONTH}(\.0)?"
# From about 1927 to 2050 in a spreadsheet's days, and 2001 to 2040 in Unix seconds or milliseconds.
_CLOCKS = ((10_000, 55_000), (1e9, 2.2e9), (1e12, 2.2e12))
_NEARLY_ALL = 0.9  # the rest may be codes for no answer
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Column:
    table: pd.DataFrame
    name: str
    people: np.ndarray | None = None  # for each row, in a table of cells
    is_age: bool = False  # though its name does not say so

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

    @property
    def clock_format(self) -> str:
        return self.variable.clock_format if self.variable else ""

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


def holds_days(column: Column) -> bool:
    if is_written_as_days(column):
        return True
    if column.name not in names.DATE:
        return False
    numbers = column.numbers
    return any(np.mean((low <= numbers) & (numbers < high)) >= _NEARLY_ALL for low, high in _CLOCKS)


def is_written_as_days(column: Column) -> bool:
    return any(_fits(column, form) for form in _FORMS)


def holds_months(column: Column) -> bool:
    """As 202401, which would pass for a quantity."""
    return _fits(column, _MONTHS)


def _fits(column: Column, form: str) -> bool:
    sample = column.texts[:: len(column.texts) // _SAMPLE + 1]
    return bool(np.mean(sample.str.fullmatch(form)) >= _NEARLY_ALL)
