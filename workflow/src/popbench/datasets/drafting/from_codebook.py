"""Features from a public codebook. The rows are looked at only to see that it covers them."""

import itertools
import math
import re
from dataclasses import replace

import numpy as np

from popbench import limits
from popbench.common.wording import listed, shortened
from popbench.data.labels import Matcher, bin_label
from popbench.datasets.codebooks import Definition
from popbench.datasets.drafting import names, quantities
from popbench.datasets.drafting.columns import Column, in_order, usual_spellings
from popbench.datasets.drafting.draft import Drafted, LeftOut, Remarks
from popbench.datasets.drafting.features import MOST_VALUES, MOST_WHOLE_NUMBERS, too_many_values
from popbench.errors import PopbenchError
from popbench.queries.conditions import BLANK

_MOST_STRAYS = 20
_BOOKKEEPING = re.compile(
    r"allocation flag|^record type$|^person number$|^adjustment factor|census definition",
    re.IGNORECASE,
)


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
