"""Recognise survey weights, and draft the bands of the one that is used."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from popbench import limits
from popbench.common.wording import counted, listed
from popbench.datasets.drafting import names
from popbench.datasets.drafting.columns import Column
from popbench.datasets.drafting.draft import Choices, DraftedWeight, Remarks
from popbench.datasets.drafting.features import MOST_WHOLE_NUMBERS
from popbench.datasets.drafting.quantities import ladder
from popbench.io.tables import read_numbers

Role = Literal["person", "likely", "household", "replicate"]
REASONS: dict[Role, str] = {
    "person": "it is likely a survey weight",
    "likely": "it is likely a survey weight",
    "household": "it is likely a survey weight, for households",
    "replicate": "it is likely a replicate weight",
}
_BANDS = 5
_PEOPLE_ON_EARTH = 1e10


def find_weights(columns: Sequence[Column], choices: Choices) -> dict[str, Role]:
    """With a codebook, only names and descriptions are asked, since the rows are private."""
    has_height = any(column.name in names.HEIGHT for column in columns)
    found: dict[str, Role] = {}
    for column in columns:
        if choices.codebook is None:
            role = _role_by_cells(
                column, _role_by_name(column.name, column.description, has_height)
            )
        elif entry := choices.codebook.entry(column.name):
            role = _role_by_name(column.name, entry.description, has_height)
            role = None if role == "likely" and not entry.ranges else role
        else:
            role = _role_by_name(column.name, "", has_height)
        if role:
            found[column.name] = role
    return found


def _role_by_name(name: str, description: str, has_height: bool) -> Role | None:
    if name in names.REPLICATE_WEIGHT:
        return "replicate"
    if name in names.HOUSEHOLD_WEIGHT:
        return "household"
    if name in names.SURVEY_WEIGHT:
        return "person"
    if names.WEIGHT_DESCRIPTION.search(description):
        return "likely"
    is_body = name in names.BODY or description in names.BODY
    is_body |= has_height and name in names.PLAIN_WEIGHT
    return "likely" if name in names.PERHAPS_WEIGHT and not is_body else None


def _role_by_cells(column: Column, by_name: Role | None) -> Role | None:
    if by_name == "person" and not _can_weigh(column):
        return "likely"
    if by_name == "likely":
        # A question about weight, such as 'Do you want to lose some?', has a few codes.
        numeric = (
            np.mean(column.texts.str.fullmatch(r"[\d.,]+(e[-+]?\d+)?", case=False))
            if len(column.texts)
            else 0
        )
        is_varied = len(column.texts) > 10 or column.texts.str.contains("[.,]").any()
        is_named = column.name in names.PLAIN_WEIGHT
        return by_name if numeric > 0.7 and (is_varied or is_named) else None
    if by_name is None and _is_unexplained(column) and not column.is_whole:
        # Weights are often scaled to a mean of exactly 1.
        mean = np.average(column.numbers, weights=column.counts)
        return "likely" if abs(mean - 1) < 0.05 else None
    return by_name


def _can_weigh(column: Column) -> bool:
    if not column.is_numeric:
        return False
    return bool(column.numbers.min() >= 0 and 0 < column.numbers.max() <= limits.WEIGHT)


def _is_unexplained(column: Column) -> bool:
    """Above 0 for everyone, and under a name that does not say what it is."""
    is_known = column.name in names.AGE or column.name in names.AMOUNT
    is_varied = len(column.texts) > 5 and not is_known and _can_weigh(column)
    return is_varied and column.numbers.min() > 0


def choose_weight(found: dict[str, Role], choices: Choices, remarks: Remarks) -> str | None:
    """The user's choice, or else the only column that is surely a weight for people."""
    if choices.weight:
        return choices.weight
    sure = [name for name, role in found.items() if role == "person"]
    if len(sure) == 1:
        return sure[0]
    if likely := [name for name, role in found.items() if role in ("person", "likely")]:
        remarks.warnings.append(
            f"{listed(likely[:8])} {'are likely weights' if likely[1:] else 'is a likely weight'}, "
            "but the draft counts rows unweighted. To weight them, run init with "
            f"`--weight {'COL' if likely[1:] else likely[0]}`."
        )
    return None


def remark_on_unknown_weights(binned: Sequence[Column], remarks: Remarks) -> None:
    doubtful = [c.name for c in binned if _is_unexplained(c) and _is_skewed(c)]
    if doubtful:
        remarks.checks.append(
            f"Rows are counted unweighted. If {' or '.join(doubtful[:5])} is a survey weight, as "
            "a number above 0 in every row may be, run init with `--weight COL`."
        )


def _is_skewed(column: Column) -> bool:
    """As weights are, and years, heights and scores are not."""
    median = np.quantile(column.numbers, 0.5, weights=column.counts, method="inverted_cdf")
    return bool(len(column.texts) > 2 * MOST_WHOLE_NUMBERS and column.numbers.max() > 1.5 * median)


def draft_weight(column: Column, choices: Choices, path: str, remarks: Remarks) -> DraftedWeight:
    weights = read_numbers(column.table, column.name, path).to_numpy()
    weights = weights[weights > 0]
    _warn_of_implied_decimals(column, weights, choices, remarks)
    if choices.codebook is not None:
        entry = choices.codebook.entry(column.name)
        if entry and entry.bins:
            return DraftedWeight(column.name, sorted({e for edges in entry.bins for e in edges}))
        ends = [end for ends in (entry.ranges if entry else ()) for end in ends]
        if ends and min(ends) >= 0 and math.isfinite(max(ends)):
            return DraftedWeight(column.name, _bands_of_range(min(ends), max(ends)))
        remarks.from_rows.append(f"the codebook gives no range for the weight {column.name}")
    return DraftedWeight(column.name, _bands_of_weights(weights) if len(weights) else [0, 1])


def _warn_of_implied_decimals(
    column: Column, weights: np.ndarray, choices: Choices, remarks: Remarks
) -> None:
    """Some surveys store a weight as a whole number, with its decimal point left out."""
    if not len(weights) or (weights % 1).any():
        return
    entry = choices.codebook.entry(column.name) if choices.codebook else None
    stated = names.implied_decimals(entry.description if entry else column.description)
    power = round(math.log10(weights.mean()))
    # Such weights often have a mean of 1 before they are scaled.
    is_scaled = power >= 4 and abs(weights.mean() / 10**power - 1) < 0.05
    if column.name in names.WEIGHT_IN_MILLIONTHS and power >= 4:
        stated = 6
    if decimals := stated or power * is_scaled:
        cause = f"is {'' if stated else 'likely '}stored times {10**decimals:,}"
    elif weights.sum() > _PEOPLE_ON_EARTH:
        cause = "is likely stored times a power of ten"
    else:
        return
    remarks.warnings.append(
        f"The weight {column.name} {cause}, with no decimal point. As drafted, "
        f"{counted(len(weights), 'row stands', 'rows stand')} for {weights.sum():,.0f} people. "
        "If that is too many, divide the column by that number in the file."
    )


def _bands_of_range(low: float, high: float) -> list[float]:
    """A codebook's range is far wider than the usual weights, which thin out upward.

    A high band that holds almost nobody would multiply its noise by a large weight.
    """
    inner = (
        ladder(high / 200, high / 12) if high >= 1000 * max(low, 0.1) else ladder(high / 20, high)
    )
    return sorted({low, *(edge for edge in inner if low < edge < high), max(high, 1)})


def _bands_of_weights(weights: np.ndarray) -> list[float]:
    """Round edges near equal shares of the total weight. The last names no one's weight."""
    shares = np.arange(1, _BANDS) / _BANDS
    cuts = np.quantile(weights, shares, weights=weights, method="inverted_cdf")
    unit = 10 ** math.floor(math.log10(weights.max()))
    top = max(float(f"{(weights.max() // unit + 1) * unit:.2g}"), 1)
    return sorted({0, *(float(f"{cut:.2g}") for cut in cuts), top})
