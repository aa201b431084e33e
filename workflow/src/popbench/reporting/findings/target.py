"""How each mechanism at each ε fares: against the target, and in whether it adds up."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from popbench.common.intervals import BySeed, Interval, average, mean, mean_within
from popbench.common.wording import in_full
from popbench.reporting.findings.small_groups import SmallCounts
from popbench.reporting.view import Case, Entrant, StudyView, rows_of

SUMS = ("within_tables", "between_tables", "across_regions", "against_records")
# A 90% interval that holds less often than this misleads.
LEAST_COVERAGE = 0.85
MEETS, MISSES, UNTESTED, SWAMPED = "meets", "misses", "no large counts", "mostly noise"
# Answering zero to everything is off by the whole of the mean count. Half of that is no use either.
SWAMPED_FROM = 0.5
_ENOUGH_COUNTS = 20  # to judge a region, however strict the target


@dataclass(frozen=True)
class Failures:
    """Summed over seeds."""

    failed: int
    checked: int
    worst: int  # the largest gap, in people
    runs: int


@dataclass(frozen=True)
class Soundness:
    rows: list[Any]  # of checks.csv, for one mechanism at one ε

    @classmethod
    def of(cls, view: StudyView, case: Case, entrant: Entrant, epsilon: float) -> "Soundness":
        return cls(view.rows("checks", case, entrant, epsilon))

    def failures(self, *checks: str) -> Failures | None:
        """None where none of these checks applies."""
        rows = [row for row in self.rows if row.check in checks and row.checked]
        if not rows:
            return None
        failed, checked = sum(row.failed for row in rows), sum(row.checked for row in rows)
        worst = max(abs(row.worst) for row in rows)
        return Failures(failed, checked, worst, len({row.seed for row in rows}))

    @property
    def fails_to_add_up(self) -> bool:
        return bool((sums := self.failures(*SUMS)) and sums.failed)

    @property
    def bias(self) -> Interval | None:
        """The released population less the true one."""
        runs = {row.seed: row.worst for row in self.rows if row.check == "total"}
        return mean(runs).interval() if runs else None


@dataclass(frozen=True)
class Goal:
    """`run.target`, as the study recorded it."""

    within: float
    min_count: int
    share: float

    @classmethod
    def of(cls, view: StudyView) -> "Goal | None":
        stored = view.study.get("target")
        if not stored or view.results.table_errors.empty:
            return None
        return cls(stored["within"], stored["min_count"], stored["share"])

    @property
    def large(self) -> str:
        return f"counts of {in_full(self.min_count)} or more"

    @property
    def close(self) -> str:
        return f"within {100 * self.within:g}%"

    def __str__(self) -> str:
        named = {1: "all", 0.95: "19 in 20", 0.9: "9 in 10", 0.8: "4 in 5", 0.75: "3 in 4"}
        share = named.get(self.share, f"{100 * self.share:g}% of")
        return f"{share} {self.large} are {self.close} of the truth"

    @property
    def fewest_counts(self) -> int:
        """Of which one may miss. Fewer than that can all be close enough by luck."""
        return min(math.ceil(round(1 / max(1 - self.share, 1e-9), 9)), _ENOUGH_COUNTS)

    def verdict(self, share: float, error: float, mean_count: float) -> str:
        """`share` is NaN where no count is large enough for the target to speak of."""
        if not math.isnan(share):
            return MEETS if share >= self.share else MISSES
        return SWAMPED if error > 0 and error >= SWAMPED_FROM * mean_count else UNTESTED


@dataclass(frozen=True)
class Part:
    """One table at one level. Errors are means over seeds."""

    table: str  # empty for the queries that are in no table
    level: int
    counts: int
    mean_count: float
    error: float
    large_counts: int
    shares: BySeed  # of the large counts that are close enough
    share: Interval
    verdict: str

    @property
    def weak(self) -> bool:
        return self.verdict in (MISSES, SWAMPED)


@dataclass(frozen=True)
class Outcome:
    """One mechanism at one ε."""

    entrant: Entrant
    epsilon: float
    seeds: int
    error: float  # over all published counts
    parts: dict[tuple[str, int], Part]
    checks: Soundness
    small: SmallCounts

    def having(self, *verdicts: str) -> list[Part]:
        return [part for part in self.parts.values() if part.verdict in verdicts]

    def meets(self, table: str, level: int) -> bool:
        return (table, level) in self.parts and self.parts[table, level].verdict == MEETS

    def at(self, level: int) -> list[Part]:
        return [part for part in self.parts.values() if part.level == level]

    @property
    def levels(self) -> list[int]:
        return sorted({level for _, level in self.parts})

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(table for table, _ in self.parts))

    @property
    def errors(self) -> dict[int, float]:
        return {level: self._mean("error", level) for level in self.levels}

    def mean_count(self, level: int) -> float:
        return self._mean("mean_count", level)

    @property
    def is_usable(self) -> bool:
        """Something meets the target, and at most half of the tables are weak at the top level."""
        whole = self.at(self.levels[0])
        return bool(self.having(MEETS)) and 2 * sum(part.weak for part in whole) <= len(whole)

    def _mean(self, name: str, level: int) -> float:
        parts = self.at(level)
        return fmean([getattr(part, name) for part in parts], [part.counts for part in parts])


def outcomes(view: StudyView, case: Case) -> list[Outcome]:
    """Of every mechanism but the baselines, in the config's order and by rising ε."""
    goal = Goal.of(view)
    rows = rows_of(view.results.table_errors, case) if goal else _from_errors(view, case)
    runs: dict[tuple[str, float], Any] = defaultdict(lambda: defaultdict(list))
    for row in rows[rows["counts"] > 0].dropna(subset="mean_abs_error").itertuples():
        runs[row.mechanism, row.epsilon][row.table, int(row.level)].append(row)
    return [
        Outcome(
            entrant,
            epsilon,
            min(map(len, found.values())),
            average(view.scores(case, entrant)[epsilon]),
            {place: _part(goal, place, seeds) for place, seeds in found.items()},
            Soundness.of(view, case, entrant, epsilon),
            SmallCounts(view, case, entrant, epsilon),
        )
        for entrant in view.entrants
        for epsilon in view.epsilons
        if not entrant.baseline and (found := runs.get((entrant.name, epsilon)))
    ]


def _part(goal: Goal | None, place: tuple[str, int], seeds: list[Any]) -> Part:
    first, error = seeds[0], fmean(row.mean_abs_error for row in seeds)
    shares = {row.seed: row.large_within / row.large_counts for row in seeds if row.large_counts}
    share = mean_within(shares.values(), 0, 1)
    verdict = goal.verdict(share.value, error, first.mean_count) if goal else UNTESTED
    sizes = first.counts, first.mean_count
    return Part(*place, *sizes, error, first.large_counts, shares, share, verdict)


def _from_errors(view: StudyView, case: Case) -> pd.DataFrame:
    """Results stored without table_errors.csv know the error at each level, and no more."""
    rows = rows_of(view.results.errors, case)
    rows = rows[(rows["split"] == "in") & (rows["level"] != "all")]
    return rows.assign(table="", counts=1, mean_count=math.nan, large_counts=0)
