"""Notice when a row is not one person, and when there are too few people."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from popbench.common.wording import counted
from popbench.datasets.drafting import names
from popbench.datasets.drafting.columns import (
    Column,
    all_differ,
    is_written_as_days,
    share_constant,
)
from popbench.datasets.drafting.draft import Choices, Drafted, Remarks
from popbench.datasets.drafting.features import MOST_VALUES, MOST_WHOLE_NUMBERS
from popbench.privacy.budget import Budget

_LARGEST_GROUP = 30  # on average; larger groups are places or categories
_COLLISIONS = 5  # rows of people that would be alike by chance


def find_repeats(
    columns: Sequence[Column], region: np.ndarray, choices: Choices, remarks: Remarks
) -> dict[str, str]:
    """Warn of a panel or of households. Returns the columns that identify them, with a reason."""
    waves = [c for c in columns if c.name in names.WAVE and 1 < len(c.texts) <= MOST_VALUES]
    sexes = [column for column in columns if column.name in names.SEX]
    found = {}
    for column in columns:
        is_chosen = column.name in choices.household
        if is_chosen and choices.unit == "household":
            return {}
        if kind := _kind_of_group(column, waves, region):
            # Numbers that start again in each wave belong to different people.
            differs = any(share_constant(sex.codes, column.codes) < 0.9 for sex in sexes)
            found[column.name] = "group" if kind == "person" and differs else kind
    flags = "`--household {0} --unit household`"
    people = [name for name, kind in found.items() if kind == "person"]
    if people:
        key = next(column for column in columns if column.name == people[0])
        moves = " Some people change region, so first give each person one region."
        remarks.warnings.append(
            f"People repeat: several rows share one {people[0]}, as in a panel. The guarantee "
            "takes one row for each person, so it would not hold for them. To protect all of a "
            f"person's rows, run init with {flags.format(people[0])}. Counts are then of rows. "
            "To count people, keep one row for each."
            + moves
            * (share_constant(region[key.is_filled], key.codes[key.is_filled]) < 1)
        )
    elif name := next(
        (n for n in found if found[n] == "group" and n not in choices.household), None
    ):
        remarks.warnings.append(
            f"Several rows share one {name}. If they are a household, give `--household {name}`. "
            "If they are one person, as in a panel, people repeat and the guarantee would not "
            f"hold for them: give {flags.format(name)} to protect all of a person's rows."
        )
    elif waves and len(waves[0].texts) <= MOST_WHOLE_NUMBERS:
        remarks.checks.append(
            f"The guarantee takes one row for each person. See that nobody appears under more "
            f"than one {waves[0].name}."
        )
    if not choices.household and (homes := [name for name in found if found[name] == "home"]):
        remarks.checks.append(
            f"If {homes[0]} identifies households, give `--household {homes[0]}`."
        )
    return dict.fromkeys(found, "it looks like an identifier that rows share")


def _kind_of_group(column: Column, waves: list[Column], region: np.ndarray) -> str | None:
    """What the rows that share a value are: a 'person', a 'home', or a 'group' of either kind."""
    name, distinct, rows = column.name, len(column.texts), column.is_filled.sum()
    is_person, is_home = name in names.PERSON_ID, name in names.HOUSEHOLD_ID
    is_named = is_person or is_home or name in names.ID
    # A person's number within the household repeats too, but has few values.
    is_few = distinct <= MOST_WHOLE_NUMBERS and rows > distinct * (5 if is_named else 0)
    if distinct == rows or (is_few and not is_named):
        return None
    codes = column.codes[column.is_filled]
    is_panel = any(all_differ([codes, wave.codes[column.is_filled]]) for wave in waves)
    if is_named:
        if is_few and not is_panel:
            return None
        return "home" if is_home else "person" if is_person or is_panel else "group"
    if column.has_blanks or not 1.5 <= rows / distinct <= _LARGEST_GROUP:
        return None
    if is_written_as_days(column):
        return None
    if is_panel and column not in waves:
        return "person"
    # Rows that share a mere amount are spread over the regions.
    by_chance = distinct / rows + (1 - distinct / rows) * np.bincount(region).max() / rows
    is_local = by_chance < 0.9 and share_constant(region, codes) > 0.99
    is_label = column.is_whole or not column.is_numeric
    return "group" if is_local and is_label and distinct > 3 * (region.max() + 1) else None


def find_count(columns: Sequence[Column], region: np.ndarray, *, by_shape: bool) -> str | None:
    """The column that makes this a table of cells: without it, no two rows are alike."""
    whole = [c for c in columns if c.is_whole and len(c.texts) > 1 and c.numbers.min() >= 0]
    named = [column for column in whole if column.name in names.COUNT]
    dimensions = [column for column in columns if not is_measure(column)]
    for column in named:
        keys = [region, *(other.codes for other in dimensions if other is not column)]
        if any(_signs_of_a_table(keys)) and all_differ(keys):
            return column.name
    measures = [column.name for column in whole if by_shape and column not in dimensions]
    keys = [region, *(column.codes for column in dimensions)]
    return measures[0] if measures and all(_signs_of_a_table(keys)) and all_differ(keys) else None


def _signs_of_a_table(keys: list[np.ndarray]) -> tuple[bool, bool]:
    """Whether rows of people would often be alike by chance, and whether most cells have a row."""
    rows, sizes = len(keys[0]), [np.bincount(codes) for codes in keys]
    pairs_alike = rows**2 / 2 * math.prod(float(((n / rows) ** 2).sum()) for n in sizes)
    cells = math.prod(int(np.count_nonzero(n)) for n in sizes)
    return pairs_alike >= _COLLISIONS, 2 * rows >= cells


def is_measure(column: Column) -> bool:
    """Whether it is too varied to be one of the dimensions of a table of cells."""
    if not column.is_numeric or column.name in names.AGE or column.name in names.WAVE:
        return False
    counts = np.bincount(column.codes)
    counts = counts[counts > 0]
    # A dimension's values come about equally often.
    is_uneven = len(counts) > 10 and counts.std() > counts.mean() / 2
    return bool(len(counts) > len(column.codes) / 2 or is_uneven)


def margin_warnings(columns: Sequence[Column]) -> Iterator[str]:
    """In a table of cells, rows of totals would count everyone again."""
    for column in columns:
        for text, people in zip(column.texts[:MOST_VALUES], column.counts, strict=False):
            is_sum = 2 * people == column.n_people and np.count_nonzero(column.counts) > 2
            if len(column.texts) > 1 and (text in names.TOTAL or is_sum):
                yield (
                    f"The rows with '{text}' in {column.name} look like totals of other rows, "
                    "which would count each person twice. If so, delete them from the file."
                )


def remark_on_size(
    people: int, n_leaves: int, features: dict[str, Drafted], unit_size: int, remarks: Remarks
) -> None:
    """Compare a typical count with the noise on it, were ε = 1 spent on one table a feature."""
    noise = unit_size * math.sqrt(len(features) / (2 * Budget(1).rho))
    count = people / float(np.median([feature.size for feature in features.values()]))
    if count < 3 * noise:
        remarks.warnings.append(
            f"{counted(people, 'row is', 'rows are')} too few for "
            f"{counted(len(features), 'feature')}: noise will swamp the counts. At ε = 1 a typical "
            f"count of {count:,.0f} gets noise of about ±{noise:,.0f}. Keep fewer features, or use "
            "a larger file."
        )
    elif count / n_leaves < noise:
        remarks.checks.append(
            f"The finest regions hold {people / n_leaves:,.0f} rows on average, so at ε = 1 their "
            "counts will be mostly noise. A table's `down_to` keeps it to a coarser level."
        )
