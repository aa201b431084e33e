"""What a release does to small counts, to enclaves and to a minority's majorities."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from popbench.common.result_tables import TRUE_SIZES
from popbench.common.wording import percent, shortened
from popbench.reporting.view import Case, Entrant, StudyView

# A release erases small groups if it loses this share of their people, or of their majorities.
MOST_PEOPLE_LOST, MOST_MAJORITIES_LOST = 0.2, 1 / 3
# Fewer places than this could be lost by chance alone.
FEWEST_PLACES = 3
# A group as large as one of two sexes has narrow majorities, which any noise overturns.
LARGEST_SMALL_GROUP = 0.4
_LARGEST_OF_SIZE = {size: following - 1 for size, following in pairwise(TRUE_SIZES)}


@dataclass(frozen=True)
class Pooled:
    """Scores over several rows of a result table. `counts` is for one release."""

    counts: int
    bias: float
    error: float
    rms_error: float
    coverage: float  # NaN without margins of error

    @classmethod
    def of(cls, rows: list[Any], weight: str = "counts") -> "Pooled":
        counts = round(_per_seed(rows, weight, rows))
        bias, error, coverage = (
            _mean(rows, name, weight) for name in ("bias", "mean_abs_error", "coverage")
        )
        return cls(counts, bias, error, _mean(rows, "rms_error", weight, power=2) ** 0.5, coverage)


@dataclass(frozen=True)
class Kept:
    """What is left of the enclaves and the majorities of one group, or of all, at one level."""

    group: str  # empty for all groups together
    enclaves: Pooled
    relative_bias: float  # the enclaves' bias over their mean true count
    majorities: int
    kept: float  # a mean over seeds

    @classmethod
    def of(cls, rows: list[Any], group: str = "") -> "Kept":
        pooled = Pooled.of(rows, "enclaves")
        relative = pooled.bias / _mean(rows, "mean_count", "enclaves")
        small = [row for row in rows if row.overall_share <= LARGEST_SMALL_GROUP]
        majorities, kept = (
            _per_seed(small, name, rows) for name in ("majorities", "majorities_kept")
        )
        return cls(group, pooled, relative, round(majorities), kept)

    @property
    def loses_people(self) -> bool:
        return self.enclaves.counts >= FEWEST_PLACES and self.relative_bias <= -MOST_PEOPLE_LOST

    @property
    def loses_majorities(self) -> bool:
        lost = self.majorities - self.kept
        return self.majorities >= FEWEST_PLACES and lost > MOST_MAJORITIES_LOST * self.majorities


@dataclass(frozen=True, eq=False)
class SmallCounts:
    """One mechanism at one ε. It is empty for results that were stored without these tables."""

    view: StudyView
    case: Case
    entrant: Entrant
    epsilon: float

    @cached_property
    def by_size(self) -> dict[tuple[int, int], Pooled]:
        """By level and the smallest true count of the class."""
        classes = self._grouped("by_true_size", lambda row: (int(row.level), row.size_from))
        return {key: Pooled.of(classes[key]) for key in sorted(classes)}

    @cached_property
    def by_level(self) -> dict[int, Kept]:
        levels = self._grouped("small_groups", lambda row: int(row.level))
        return {level: Kept.of(levels[level]) for level in sorted(levels)}

    def by_group(self, level: int) -> list[Kept]:
        groups = self._grouped(
            "small_groups", lambda r: (int(r.level), r.table, r.feature, r.group)
        )
        return [
            Kept.of(rows, f"{feature}: {group}")
            for (at, _, feature, group), rows in groups.items()
            if at == level
        ]

    @property
    def has_margins(self) -> bool:
        return not all(math.isnan(found.coverage) for found in self.by_size.values())

    @cached_property
    def erasures(self) -> list[str]:
        """Clauses on what is lost, for the finest level at which anything is."""
        levels = sorted({*self.by_level, *(level for level, _ in self.by_size)}, reverse=True)
        return next((found for level in levels if (found := list(self._erasures(level)))), [])

    def _erasures(self, level: int) -> Iterator[str]:
        where = self.view.place(self.case.dataset, [level])
        groups = [self.by_level[level], *self.by_group(level)] if level in self.by_level else []
        if shrunk := [each for each in groups if each.loses_people]:
            worst = min(shrunk, key=lambda each: (bool(each.group), each.relative_bias))
            name = _quoted(worst.group) or "minorities"
            yield (
                f"{where}, the {worst.enclaves.counts:,} enclaves of {name} come out "
                f"{percent(-worst.relative_bias)} too small"
            )
        if lost := [each for each in groups if each.loses_majorities]:
            worst = max(lost, key=lambda each: (bool(each.group), each.majorities - each.kept))
            name = _quoted(worst.group) or "a minority"
            yield (
                f"{where}, {name} keeps {worst.kept:,.0f} of the "
                f"{worst.majorities:,} regions in which it is the majority"
            )
        for size in (25, 10) if not (shrunk or lost) else ():
            found = self.by_size.get((level, size))
            # No count of the class is larger, so the share that is lost is at least this.
            limit = MOST_PEOPLE_LOST * _LARGEST_OF_SIZE[size]
            if found and found.counts >= FEWEST_PLACES and found.bias <= -limit:
                yield (
                    f"{where}, true counts of {size_name(size)} come out {-found.bias:.0f} "
                    "people too small on average"
                )
                break

    def _grouped(self, table: str, key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
        groups = defaultdict(list)
        for row in self.view.rows(table, self.case, self.entrant, self.epsilon):
            groups[key(row)].append(row)
        return groups


def size_name(size_from: int) -> str:
    largest = _LARGEST_OF_SIZE.get(size_from)
    if largest is None:
        return f"{size_from} or more"
    return f"{size_from} to {largest}" if largest else "0"


def _quoted(group: str) -> str:
    return f"“{shortened(group, 50)}”" if group else ""


def _per_seed(rows: list[Any], column: str, among: list[Any]) -> float:
    """The sum of a column in one release, on average over the seeds of `among`."""
    return sum(getattr(row, column) for row in rows) / len({row.seed for row in among})


def _mean(rows: list[Any], column: str, weight: str, power: int = 1) -> float:
    """Of the values that are not blank."""
    pairs = [(getattr(row, column) ** power, getattr(row, weight)) for row in rows]
    pairs = [(value, count) for value, count in pairs if not math.isnan(value)]
    total = sum(count for _, count in pairs)
    return sum(value * count for value, count in pairs) / total if total else math.nan
