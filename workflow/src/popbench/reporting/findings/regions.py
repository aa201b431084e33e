"""How each region fares in the chosen release."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.target import MEETS, MISSES, SWAMPED, UNTESTED, Goal
from popbench.reporting.view import StudyView, rows_of

TOO_FEW = "too few large counts"
MEANS = ["stands_for", "mean_count", "mean_abs_error", "large_counts", "large_within"]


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
