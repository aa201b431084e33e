"""A draft's households: the joined file, the head, group quarters and derived features."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from popbench import limits
from popbench.common.wording import counted, listed
from popbench.data.encoding import household_numbers
from popbench.data.labels import Matcher, plain_number, without_point
from popbench.datasets.drafting import names
from popbench.datasets.drafting.columns import Column, all_differ
from popbench.datasets.drafting.draft import Choices, Drafted, DraftedHousehold, Remarks
from popbench.datasets.drafting.features import ENOUGH, MOST_VALUES
from popbench.datasets.drafting.quantities import OLDEST
from popbench.errors import PopbenchError, suggestion
from popbench.io.pins import notes_of
from popbench.io.tables import rows_at_fault
from popbench.io.text import fold

_PUBLIC_SIZE = 20  # the most that the Census's files hold
_USUAL_SIZE = 10
_TOP_SIZE = 7  # as in the Census's tables
_KEPT_WHOLE = 0.995  # the share of households that `max_size` is drafted to hold
_NEARLY_ALL = 0.95
_ADULT = 18


def joined(
    people: pd.DataFrame, homes: pd.DataFrame, choices: Choices
) -> tuple[pd.DataFrame, np.ndarray]:
    """The people with their households' further columns, and who has no household row.

    Those people borrow another's row, so that they add no blank to what members can have.
    """
    assert choices.household_file is not None
    ours, theirs = household_numbers([people, homes], choices.household)
    first = np.flatnonzero(~pd.Index(theirs).duplicated() & (theirs >= 0))
    place = pd.Index(theirs[first]).get_indexer(ours)
    if (lacking := place < 0).mean() > 1 / 2:
        raise PopbenchError(
            f"Most people have no row in {choices.household_file['path']} "
            f"({rows_at_fault(people, lacking)}). Both files must write "
            f"{listed(choices.household)} in the same way, leading zeros included."
        )
    row = first[np.where(lacking, place.max(), place)]
    further = [name for name in homes if fold(name) not in map(fold, people)]
    table = people.assign(**{n: homes[n].array[row].remove_unused_categories() for n in further})
    notes, their_notes = notes_of(people), notes_of(homes)
    marks = {name: notes.pins.decimal_of(name) for name in people}
    marks |= {name: their_notes.pins.decimal_of(name) for name in further}
    pins = replace(notes.pins, decimal={name: mark for name, mark in marks.items() if mark})
    notes = replace(notes, pins=pins, variables=their_notes.variables | notes.variables)
    return notes.attach(table), lacking


class Homes:
    """Who lives together. With a codebook, nothing is guessed from the rows."""

    def __init__(
        self, columns: Mapping[str, Column], choices: Choices, path: str, remarks: Remarks
    ) -> None:
        self.columns, self.choices, self.remarks = columns, choices, remarks
        key = columns[choices.household[0]]
        (number,) = household_numbers([key.table], choices.household)
        self.may_guess = choices.codebook is None
        self.head, self.group_quarters = choices.head, choices.group_quarters
        self.outside = np.zeros(len(number), dtype=bool)
        if self.group_quarters:
            self.outside = self._meet(self.group_quarters, "--group-quarters")
        elif choices.without_row is not None:
            self.outside = choices.without_row
        alone = self.outside | (number < 0)
        self.number = pd.factorize(np.where(alone, -1 - np.arange(len(number)), number))[0]
        self.sizes = np.bincount(self.number, key.people)
        what = f"People in one '{', '.join(choices.household)}' of {path}"
        fix = "Name the column that identifies each household."
        limits.check(what, int(self.sizes.max()), limits.HOUSEHOLD_SIZE, fix)
        self.are_many = np.count_nonzero(self.sizes > 1) >= ENOUGH
        is_panel = key.name in names.PERSON_ID
        if not self.head and self.may_guess and self.are_many and not is_panel:
            self._guess_head()
        self.has_heads = bool(self.head or choices.household_file or self.group_quarters)
        self.is_head = ~pd.Index(self.number).duplicated()
        if self.head:
            self.is_head = self._meet(self.head, "--head")
        self.is_head &= ~self.outside

    @property
    def needed(self) -> list[str]:
        """The columns that must be features."""
        return [column for column, _ in filter(None, (self.head, self.group_quarters))]

    def _meet(self, condition: tuple[str, list[str]], flag: str) -> np.ndarray:
        name, values = condition
        cells = self.columns[name].table[name].array
        texts = cells.categories.tolist()
        for value in values if self.may_guess else ():
            if Matcher(texts).code(value) < 0:
                raise PopbenchError(
                    f"{flag}: nobody has '{value}' in {name}. {suggestion(value, texts)}"
                )
        return np.array([Matcher(values).code(text) >= 0 for text in texts])[cells.codes]

    def _guess_head(self) -> None:
        """A value that one member of each household has, in a column that numbers no members."""
        several = self.sizes[self.number] > 1
        best, found = _NEARLY_ALL, None
        for column in sorted(self.columns.values(), key=lambda c: c.name not in names.RELATION):
            if (
                len(column.texts) > MOST_VALUES
                or column.name in names.WAVE
                or column.people is not None
            ):
                continue
            if column.name not in names.RELATION and all_differ([self.number, column.codes]):
                continue
            width = int(column.codes.max()) + 1
            pairs, times = np.unique(
                self.number[several] * width + column.codes[several], return_counts=True
            )
            once = np.bincount(pairs[times == 1] % width, minlength=width) / (self.sizes > 1).sum()
            text = column.table[column.name].array.categories[once.argmax()]
            if once.max() > best and text:
                best, found = once.max(), (column, int(once.argmax()), without_point(text))
        if found is None:
            return
        column, code, text = found
        heads = np.bincount(self.number, column.codes == code)[self.number]
        wrong = (heads != 1) & ~self.outside
        # Values that only headless people who live alone have, as the ACS's 37 and 38.
        apart = ~np.isin(column.codes, column.codes[~wrong | several])
        if wrong.any() and not self.outside.any() and np.array_equal(wrong, apart):
            texts = column.table[column.name][apart].unique().tolist()
            if all(texts):
                self.group_quarters = column.name, sorted(set(map(without_point, texts)))
                self.outside, wrong = apart, wrong & ~apart
        if not wrong.any():
            self.head = column.name, [text]
            return
        self.remarks.warnings.append(
            f"{column.name} = {text} looks like the head, but it is not met exactly once in "
            f"{counted(len(np.unique(self.number[wrong])), 'household')} "
            f"({rows_at_fault(column.table, wrong)}), so the draft does not use it. Correct those, "
            "or name people in institutions with `--group-quarters COL VALUE`."
        )

    def find_age(self, columns: Iterable[Column]) -> str | None:
        """By its name, or else as the years in which many members, but hardly a head, are young."""
        columns = list(columns)
        if named := [c.name for c in columns if c.name in names.AGE or c.description in names.AGE]:
            return named[0]
        others = ~self.is_head & ~self.outside
        for column in columns if self.may_guess and self.are_many else ():
            if column.is_whole and 50 < len(column.texts) <= OLDEST + 10:
                heads, rest = (_by_row(column)[who] for who in (self.is_head, others))
                is_span = 30 <= np.median(heads) <= 70 and np.mean(heads < 15) < 0.01
                if is_span and np.mean((rest > 0) & (rest < 15)) > 0.1:
                    return column.name
        return None

    def reasons(self, columns: Iterable[Column]) -> Iterator[tuple[str, str]]:
        """The columns that only restate who lives together, and so are no features."""
        for column in columns if self.may_guess and self.has_heads and self.are_many else ():
            if not column.is_whole or len(column.texts) > MOST_VALUES:
                continue
            if np.mean(_by_row(column) == self.sizes[self.number]) > _NEARLY_ALL:
                yield column.name, "it is the household's size, which the draft derives"
            elif (
                all_differ([self.number, column.codes])
                and np.mean(_by_row(column) <= self.sizes[self.number]) > _NEARLY_ALL
            ):
                yield column.name, "it only numbers the members of a household"

    def drafted(
        self, features: dict[str, Drafted], age: str | None, weight: str | None
    ) -> DraftedHousehold:
        choices, largest = self.choices, int(self.sizes.max())
        shared = [name for name in features if name in choices.of_households]
        if self.may_guess or (largest > _PUBLIC_SIZE and not self.has_heads):
            candidates = [*features, *filter(None, [weight if self.has_heads else None])]
            shared = [
                name
                for name in candidates
                if name in shared
                or (self.are_many and self.columns[name].is_constant_within(self.number))
            ]
        elif weight and weight in choices.of_households:
            shared.append(weight)
        if not self.has_heads:
            return DraftedHousehold(
                choices.household, self._size_for_all(largest), shared, choices.unit
            )
        size = _USUAL_SIZE
        if self.may_guess:
            size = max(
                int(np.quantile(self.sizes, _KEPT_WHOLE, method="higher")), min(largest, _TOP_SIZE)
            )
        if size < largest and self.may_guess:
            self.remarks.checks.append(
                f"The {counted(int((self.sizes > size).sum()), 'household')} of more than {size} "
                f"people will be cut to {size}, since noise grows with `max_size`. The largest has "
                f"{largest}. Raise it, or see `oversize`."
            )
        keys: dict[str, Any] = {"oversize": "trim"}
        if file := choices.household_file:
            keys["file"] = file if len(file) > 1 else file["path"]
        keys["head"] = _condition(self.head) if self.head else "first"
        if self.group_quarters:
            keys["group_quarters"] = _condition(self.group_quarters)
            # Where all members have one value, a table by it would have one row.
            column = self.columns[self.group_quarters[0]]
            if self.may_guess and len(np.unique(column.codes[~self.outside])) < 2:
                shared = [name for name in shared if name != column.name]
        elif self.outside.any():
            keys["group_quarters"] = "no_row"
            if not self.may_guess:
                self.remarks.from_rows.append("some people have no household row")
            where = rows_at_fault(self.columns[choices.household[0]].table, self.outside)
            self.remarks.warnings.append(
                f"Some people have no row in the household file ({where}). The draft takes them "
                "for people in group quarters. If their rows are missing by mistake, add them."
            )
        derived = self._derived(features, age, size)
        return DraftedHousehold(choices.household, size, shared, choices.unit, keys, derived)

    def _size_for_all(self, largest: int) -> int:
        if not self.may_guess:
            if largest <= _PUBLIC_SIZE:
                return _PUBLIC_SIZE
            self.remarks.from_rows.append(f"`max_size` had to be raised above {_PUBLIC_SIZE}")
        # Where households are protected, noise grows with the largest size.
        if self.choices.unit == "household":
            return largest
        return max(_USUAL_SIZE, 5 * math.ceil(largest / 5))

    def _derived(self, features: dict[str, Drafted], age: str | None, size: int) -> dict[str, Any]:
        derived: dict[str, Any] = {"size": {"members": {}, "at_most": min(_TOP_SIZE, size)}}
        if age in features:
            feature = features[age]
            if edges := [edge for edge in feature.bins[1:-1] if abs(edge - _ADULT) <= 3]:
                young = [f"<{plain_number(min(edges, key=lambda edge: abs(edge - _ADULT)))}"]
                young += self._infants(self.columns[age], feature)
                derived["children"] = {
                    "members": {age: young if young[1:] else young[0]},
                    "at_most": 1,
                }
            derived["head_age"] = {"of_head": age}
        taken = [*map(fold, self.columns)]
        return {f"household_{name}" if name in taken else name: d for name, d in derived.items()}

    def _infants(self, column: Column, feature: Drafted) -> list[str]:
        """Negative codes that no head has, as a code for no answer would."""
        codes = [
            value
            for value in feature.values
            if self.may_guess and value.startswith("-")
            if not (self._meet((column.name, [value]), "") & self.is_head).any()
        ]
        if codes:
            self.remarks.checks.append(
                f"No head has {listed(codes)} in {column.name}, so `children` takes that for an "
                "infant. If it means no answer, take it out of `derived`."
            )
        return codes


def _by_row(column: Column) -> np.ndarray:
    """For a column with a number in every row."""
    return column.numbers[np.unique(column.codes, return_inverse=True)[1]]


def _condition(given: tuple[str, list[str]]) -> dict[str, Any]:
    column, values = given
    return {column: values if values[1:] else values[0]}
