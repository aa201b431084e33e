"""Decide what a column is: a list of values, numbers to bin, or neither.

Its cells tell, or else a public codebook. The rows then only show whether that covers them.
"""

import itertools
import math
import re
from dataclasses import replace

import numpy as np

from popbench import limits
from popbench.common.wording import listed, shortened
from popbench.data.labels import Matcher, bin_label, meaning, plain_number
from popbench.datasets.codebooks import Definition
from popbench.datasets.drafting import names, quantities
from popbench.datasets.drafting.columns import (
    Column,
    holds_days,
    holds_months,
    in_order,
    usual_spellings,
)
from popbench.datasets.drafting.draft import Drafted, LeftOut, Remarks
from popbench.errors import PopbenchError
from popbench.queries.conditions import BLANK

MOST_VALUES = 100
MOST_WHOLE_NUMBERS = 25  # more than this are taken for a quantity, not for codes
# With fewer rows or groups than this, a pattern can be chance.
ENOUGH = 20
_MOST_FRACTIONS = 5
_MOST_WORDS_AMONG_NUMBERS = 10
_MOST_STRAYS = 20
_BOOKKEEPING = re.compile(
    r"allocation flag|^record type$|^person number$|^adjustment factor|census definition",
    re.IGNORECASE,
)


def draft_feature(column: Column, *, is_wanted: bool = False) -> Drafted | LeftOut:
    """A column that `is_wanted` is left out only if it cannot be a feature."""
    if not len(column.texts):
        return LeftOut("it is empty")
    try:
        if not is_wanted and (reason := _reason_against(column)):
            return LeftOut(reason)
        found = _binned(column) if _is_quantity(column) else _listed(column, is_wanted)
    except PopbenchError as error:
        return LeftOut(str(error).removeprefix("it: ").rstrip("."))
    if isinstance(found, Drafted) and column.clock_format:
        note = f"these are dates or times ({column.clock_format}), as the numbers that store them"
        found = replace(found, note=note)
    return _with_labels(found, column) if isinstance(found, Drafted) else found


def _reason_against(column: Column) -> str | None:
    name, distinct = column.name, len(column.texts)
    is_long = distinct > MOST_WHOLE_NUMBERS
    mostly_distinct = distinct > column.counts.sum() / 2
    is_key = name in names.ID or name in names.PERSON_ID or name in names.HOUSEHOLD_ID
    if name in names.PERSONAL or (is_key and (mostly_distinct or is_long)):
        return "its name suggests an identifier"
    if name in names.PLACE_IN_HOUSEHOLD:
        return "it only numbers the members of a household"
    if column.clock_format or (is_long and holds_days(column)):
        return "it holds dates; add a column of years or months to use them"
    if _is_quantity(column):
        is_serial = _looks_serial(column)
        return "each row has a number of its own, like an identifier" if is_serial else None
    is_text = np.isnan(column.numbers).any()
    is_varied = distinct > 10 or np.mean(column.texts.str.count(" ")) > 3
    if is_text and _is_write_in(column):
        return "it looks like a write-in answer, and people's own words must not be published"
    if mostly_distinct and is_varied and (is_text or _is_code(column)):
        return "most rows differ, like free text or an identifier"
    return None


def _is_write_in(column: Column) -> bool:
    """Some answers are one person's alone, where few people answer or the name says 'other'."""
    counts, people = column.counts, column.n_people
    is_own = (counts == 1) & np.isnan(column.numbers) & ~column.texts.isin(_labels(column))
    own = np.count_nonzero(is_own & ~column.texts.str.fullmatch("[ -~]{1,2}"))
    if people < ENOUGH or column.people is not None or not own:
        return False
    # A word such as NA or 'none' may stand in for blank.
    is_rarely_answered = max(people - counts.sum(), counts.max()) > people / 2
    is_mostly_blank = counts.sum() < people / 2
    return bool(
        (column.name in names.WRITE_IN and (is_rarely_answered or own > 2))
        or (is_mostly_blank and own >= len(counts) / 4)
        or (is_rarely_answered and own >= max(3, len(counts) / 3))
        or own >= max(8, len(counts) / 2)
    )


def _is_code(column: Column) -> bool:
    is_padded = column.texts.str.match(r"0\d").any()
    return is_padded or column.name in names.POSTAL or column.name in names.CODE


def _is_quantity(column: Column) -> bool:
    is_plain = ~column.texts.isin(_declared_codes(column))
    numbers = column.numbers[is_plain]
    words, numbers = np.isnan(numbers).sum(), np.unique(numbers[~np.isnan(numbers)])
    if words > _MOST_WORDS_AMONG_NUMBERS or words >= len(numbers):
        return False
    if (numbers % 1 != 0).any():
        return len(numbers) > _MOST_FRACTIONS and not _is_code(column)
    is_amount = column.name in names.AGE or column.name in names.AMOUNT
    is_years = column.name in names.WAVE and numbers[0] >= 1900 and numbers[-1] <= 2100
    is_period = is_years or holds_months(column)
    is_code = not is_amount and (_is_code(column) or is_period)
    return len(numbers) > MOST_WHOLE_NUMBERS and not is_code


def _binned(column: Column) -> Drafted:
    is_apart = np.isnan(column.numbers) | column.texts.isin(_declared_codes(column))
    numbers, places = np.unique(column.numbers[~is_apart], return_inverse=True)
    counts = np.bincount(places, column.counts[~is_apart])
    is_code = quantities.no_answer_codes(numbers, counts)
    if is_code.all():
        is_code[:] = False
    codes = [plain_number(number) for number in numbers[is_code]]
    numbers, counts = numbers[~is_code], counts[~is_code]
    is_whole = bool((numbers % 1 == 0).all())
    values = [*codes, *usual_spellings(column.texts[is_apart], column.counts[is_apart])]
    notes = [f"{listed(codes)} kept apart, as likely no answer or a top code"] if codes else []

    is_age = column.is_age or column.name in names.AGE
    bins = quantities.age_bins(numbers, counts) if is_age else None
    if bins is None and len(numbers) > 1 and quantities.has_many_zeros(numbers, counts):
        values.append("0")
        bins = quantities.round_bins(numbers[numbers != 0], counts[numbers != 0])
        bins = sorted({*bins, 0})
        if is_whole and bins[0] == 0:
            bins = sorted({1, *bins[1:]})
    if bins is None:
        bins = quantities.round_bins(numbers, counts)
    if is_whole and not is_age and column.name not in names.AMOUNT:
        notes.append("if the numbers are codes, list them under `values` instead")
    return Drafted(bins, in_order(list(set(values))), column.has_blanks, "; ".join(notes))


def _listed(column: Column, is_wanted: bool) -> Drafted | LeftOut:
    most = limits.VALUES_PER_FEATURE if is_wanted else MOST_VALUES
    too_many = too_many_values(most)
    if len(column.texts) > 5 * most:
        return too_many
    values = set(usual_spellings(column.texts, column.counts))
    if len(values) > most:
        return too_many
    # A label's value is part of the question, even if nobody gave it.
    if len(values | _labels(column).keys()) <= most:
        values |= _labels(column).keys()
    alike = len(set(map(meaning, values))) < len(values)
    note = "some values differ only in spelling; each counts apart" if alike else ""
    return Drafted([], in_order(list(values)), column.has_blanks, note)


def too_many_values(most: int) -> LeftOut:
    return LeftOut(f"it has over {most:,} values; group them first")


def _labels(column: Column) -> dict[str, str]:
    labels = column.variable.value_labels if column.variable else {}
    return {value: label for value, label in labels.items() if value}


def _declared_codes(column: Column) -> list[str]:
    """The cells that the file itself marks as something other than an amount."""
    if column.variable is None:
        return []
    # A labelled end of a scale, such as '89 or older', is still an amount.
    labelled = [
        value
        for value, label in _labels(column).items()
        if not (names.is_end_of_scale(label) or label == value)
    ]
    return [*column.variable.missing, *labelled]


def _with_labels(feature: Drafted, column: Column) -> Drafted:
    matcher, labels = Matcher(feature.values), {}
    for value, label in _labels(column).items():
        if (code := matcher.code(value)) >= 0 and label != value:
            labels[feature.values[code]] = label
    return replace(feature, labels=labels, description=column.description)


def _looks_serial(column: Column) -> bool:
    numbers = column.numbers[~np.isnan(column.numbers)]
    if column.counts.max() > 1 or (numbers % 1 != 0).any():
        return False
    low, high = numbers.min(), numbers.max()
    same_length = low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(high - low < 1.5 * len(numbers) or same_length)


def codebook_feature(name: str, entry: Definition | None, *, is_wanted: bool) -> Drafted | LeftOut:
    if entry is None:
        return LeftOut("the codebook does not describe it; add its values or its range there")
    if not (entry.ranges or entry.bins or any(entry.values)):
        return LeftOut("the codebook lists no values for it; add them there")
    feature = _feature(name, entry)
    if is_wanted:
        most = limits.VALUES_PER_FEATURE
        return feature if feature.size <= most else too_many_values(most)
    is_key = name in names.ID or name in names.PERSON_ID or name in names.HOUSEHOLD_ID
    if name in names.PERSONAL or (is_key and feature.bins):
        return LeftOut("its name suggests an identifier")
    if _BOOKKEEPING.search(entry.description):
        return LeftOut("it describes the record or its place, not the person")
    if feature.size == 1:
        return LeftOut("the codebook gives it one value")
    if feature.size > MOST_VALUES:
        return too_many_values(MOST_VALUES)
    return feature


def _feature(name: str, entry: Definition) -> Drafted:
    labels = {value or BLANK: label for value, label in entry.values.items() if label}
    values = [value for value in entry.values if value]
    bins: list[float] = []
    if entry.bins:
        bins = sorted({edge for edges in entry.bins for edge in edges})
        labels |= {bin_label(*edges): label for edges, label in entry.bins.items() if label}
    elif entry.ranges:
        low, high = min(r[0] for r in entry.ranges), max(r[1] for r in entry.ranges)
        is_whole = all(end % 1 == 0 for ends in entry.ranges for end in ends)
        # From 0 to 1 is more likely a share than a choice of two.
        if is_whole and 1 < high - low < MOST_WHOLE_NUMBERS:
            numbers = (n for a, b in entry.ranges for n in range(int(a), int(b) + 1))
            matcher = Matcher(values)
            values = in_order([*values, *{str(n) for n in numbers if matcher.code(str(n)) < 0}])
        else:
            bins = _bins(name, low, high, is_whole, values, labels)
            if low <= 0 and quantities.is_wide(low, high) and Matcher(values).code("0") < 0:
                values.append("0")
    labels = {key: label for key, label in labels.items() if label != key}
    return Drafted(bins, values, "" in entry.values, labels=labels, description=entry.description)


def _bins(
    name: str, low: float, high: float, is_whole: bool, values: list[str], labels: dict[str, str]
) -> list[float]:
    """Amounts that the codebook lists just beyond the range move from `values` to the bins."""
    is_age = name in names.AGE and low >= 0 and 50 <= high <= quantities.OLDEST
    inner = quantities.AGE_EDGES if is_age else quantities.edges_within(low, high)
    top = high if math.isinf(high) else math.floor(high) + 1
    edges = {low, *(edge for edge in (0, *inner) if low < edge <= high), top}
    for value in [value for value in values if is_whole and value.isdecimal()]:
        number, label = int(value), labels.get(value, "")
        is_amount = names.is_end_of_scale(label) or not quantities.looks_like_code(number)
        if number in (low - 1, high + 1) and is_amount and (number or is_age):
            values.remove(value)
            labels.pop(value, None)
            if is_age:
                edges ^= {number, number + 1}
            else:
                edges |= {number, number + 1}
                labels |= {bin_label(number, number + 1): label} if label else {}
    return sorted(edges)


def covering(feature: Drafted, column: Column, remarks: Remarks) -> Drafted:
    """The feature, with any cells that the codebook lacks. Those make the draft private."""
    is_stray = np.array(Matcher(feature.values).codes(column.texts.tolist()), dtype=int) < 0
    if feature.bins:
        bins = [bin_label(*edges) for edges in itertools.pairwise(feature.bins)]
        is_binned = (feature.bins[0] <= column.numbers) & (column.numbers < feature.bins[-1])
        _warn_of_binned_codes(column, is_stray & is_binned, remarks)
        is_stray &= ~(is_binned | column.texts.isin(bins))
    strays = in_order(list(set(usual_spellings(column.texts[is_stray], column.counts[is_stray]))))
    lacks_blank = column.has_blanks and not feature.missing
    if not (strays or lacks_blank):
        return feature
    shown = listed([*(repr(shortened(s, 30)) for s in strays[:3]), *["blank"] * lacks_blank])
    if len(strays) > _MOST_STRAYS:
        raise PopbenchError(
            f"The column '{column.name}' has {len(strays):,} values that the codebook lacks, such "
            f"as {shown}. Use the codebook of this file, or choose other columns with --feature."
        )
    remarks.from_rows.append(f"the codebook lacks values of {column.name}, such as {shown}")
    missing = feature.missing or column.has_blanks
    return replace(feature, values=[*feature.values, *strays], missing=missing)


def _warn_of_binned_codes(column: Column, is_binned: np.ndarray, remarks: Remarks) -> None:
    numbers, places = np.unique(column.numbers[is_binned], return_inverse=True)
    is_code = quantities.heaped_negatives(numbers, np.bincount(places, column.counts[is_binned]))
    if codes := [plain_number(number) for number in numbers[is_code]]:
        remarks.warnings.append(
            f"In {column.name}, many rows have {listed(codes)}, which may mean 'not asked', but "
            "the codebook's range bins it as an amount. If it is a code, add it to `values`."
        )
