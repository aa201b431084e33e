"""The tables and the regions that are weak in the chosen release, and what would help."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popbench.common.wording import listed
from popbench.reporting.findings.decision import Decision, holds_from
from popbench.reporting.findings.target import MEETS, MISSES, SWAMPED, UNTESTED, Goal, Outcome, Part
from popbench.reporting.view import StudyView, rows_of

TOO_FEW = "too few large counts"
MEANS = ["stands_for", "mean_count", "mean_abs_error", "large_counts", "large_within"]


@dataclass(frozen=True)
class WeakTable:
    name: str
    parts: list[Part]  # the levels at which it is weak
    remedies: list[str]  # changes under which the study saw it pass


def table_name(outcome: Outcome, table: str) -> str:
    return table or ("Other queries" if len(outcome.tables) > 1 else "All queries")


def weak_tables(view: StudyView, decision: Decision) -> list[WeakTable]:
    """The worst come first."""
    chosen, found = decision.chosen, []
    for table in chosen.tables:
        if parts := [part for part in chosen.parts.values() if part.table == table and part.weak]:
            parts.sort(key=lambda part: part.level)
            remedies = _remedies(view, decision, parts)
            found.append(WeakTable(table_name(chosen, table), parts, remedies))
    return sorted(found, key=lambda weak: min(np.nan_to_num(p.share.value) for p in weak.parts))


def untried_remedies(decision: Decision) -> list[str]:
    chosen = decision.chosen
    has_tables = any(chosen.tables)
    found = ["Wider groups, so that each count holds more people."]
    # A mechanism that ignores the workload spends the same, whatever is asked of it.
    if chosen.entrant.uses_workload and len(chosen.tables) > 1:
        found.append("Fewer tables, or a higher priority for the weak ones.")
    elif chosen.entrant.uses_workload and not has_tables:
        found.append("Fewer queries, so that each gets more of the budget.")
    if (largest := decision.series(chosen.entrant)[-1].epsilon) < decision.ceiling:
        found.append(f"A larger ε than {largest:g}, at the cost of privacy.")
    return found


def _remedies(view: StudyView, decision: Decision, parts: list[Part]) -> list[str]:
    table, coarsest, chosen, found = parts[0].table, parts[0].level, decision.chosen, []

    def passes(outcome: Outcome) -> bool:
        same = [part for part in outcome.parts.values() if part.table == table]
        return bool(same) and not any(part.weak for part in same)

    if coarsest:
        level = view.levels(decision.case.dataset)[coarsest - 1]
        where = f"down to {level}" if coarsest > 1 else "for the whole population"
        key = f" (down_to: {level if coarsest > 1 else 'all'})" if table else ""
        found.append(f"A coarser level: publish only {where}{key}.")
    larger = [o for o in decision.series(chosen.entrant) if o.epsilon > chosen.epsilon]
    if enough := holds_from(larger, passes):
        found.append(f"Less privacy: ε = {enough.epsilon:g} is enough.")
    if others := [rival.entrant.label for rival in decision.rivals if passes(rival)]:
        found.append(f"Another mechanism: {listed(others)} would pass at this ε.")
    return found


def region_scores(view: StudyView, decision: Decision) -> pd.DataFrame:
    """A row for each scored region below the root, the worst first, with means over seeds."""
    chosen, goal = decision.chosen, decision.goal
    rows = rows_of(view.results.region_errors, decision.case, chosen.entrant, chosen.epsilon)
    rows = rows[(rows["level"] != "0") & (rows["counts"] > 0)]
    if goal is None or rows.empty:
        return pd.DataFrame()
    scores = rows.groupby(["level", "region", "population"], as_index=False)[MEANS].mean()
    scores["level"] = scores["level"].astype(int)
    scores["share"] = (scores["large_within"] / scores["large_counts"]).round(12)
    # An empty region has no count to divide by, and people placed in it are all error.
    scores["relative"] = scores["mean_abs_error"] / scores["mean_count"].replace(0, np.nan)
    judged = scores[["share", "large_counts", "mean_abs_error", "mean_count"]]
    scores["verdict"] = [region_verdict(goal, *row) for row in judged.itertuples(index=False)]
    scores["judged"] = scores["verdict"].isin([MEETS, MISSES, SWAMPED])
    scores["weak"] = scores["verdict"].isin([MISSES, SWAMPED])
    scores["missed"] = scores["share"].where(scores["verdict"] == MISSES)
    order = ["weak", "missed", "relative", "mean_abs_error"]
    return scores.sort_values(order, ascending=[False, True, False, False], kind="stable")


def region_verdict(goal: Goal, share: float, large: float, error: float, mean_count: float) -> str:
    """A few large counts can show that a region misses the target, but not that it meets it."""
    verdict = goal.verdict(share, error, mean_count)
    if verdict != MEETS or large >= goal.fewest_counts:
        return verdict
    verdict = goal.verdict(math.nan, error, mean_count)
    return TOO_FEW if verdict == UNTESTED else verdict


@dataclass(frozen=True)
class RegionTally:
    weak: int
    judged: int
    unjudged: int
    sampled: bool  # if so, the others are estimates

    @classmethod
    def of(cls, scores: pd.DataFrame) -> "RegionTally":
        weights = scores["stands_for"]
        weak, judged = (round(weights[scores[name]].sum()) for name in ("weak", "judged"))
        return cls(weak, judged, round(weights.sum()) - judged, bool((weights != 1).any()))


def by_size(scores: pd.DataFrame) -> list[tuple[int, int, pd.DataFrame]]:
    """The fair sample of regions in classes of population: 0 to 9, 10 to 29, 30 to 99 and so on."""
    edges = [0, *(step * 10**power for power in range(1, 12) for step in (1, 3))]
    sample = scores[scores["stands_for"] > 0]
    classes = np.searchsorted(edges, sample["population"], side="right")
    return [(edges[i - 1], edges[i] - 1, rows) for i, rows in sample.groupby(classes)]
