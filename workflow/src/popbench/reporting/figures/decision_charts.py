"""The charts behind a decision. They appear in the report alone."""

import pandas as pd

from popbench.common.intervals import BySeed
from popbench.reporting.figures.charts import (
    Chart,
    ChartAxis,
    Panel,
    Series,
    Spread,
    curve,
    epsilon_axis,
)
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.target import Goal, Outcome
from popbench.reporting.view import StudyView


def against_target(view: StudyView, decision: Decision, goal: Goal) -> Chart:
    dataset, panels = decision.case.dataset, []
    y = ChartAxis(f"Large counts {goal.close} (%)")
    for level in decision.chosen.levels:
        series = []
        for entrant in (entrant for entrant in view.entrants if entrant.eligible):
            weakest = {each.epsilon: _weakest(each, level) for each in decision.series(entrant)}
            series += curve(entrant, {epsilon: runs for epsilon, runs in weakest.items() if runs})
        if series:
            title = view.levels(dataset)[level], ""
            x, line = epsilon_axis(view), 100 * goal.share
            panels.append(Panel(title, x, y, series, group=dataset, target=line))
    return Chart(
        "The weakest table at each level, against the target",
        f"The share of {goal.large} that are {goal.close} of the truth, in the table where that "
        "share is lowest. Where a line is at or above the target, every table passes.",
        panels,
        min(len(panels), 3),
        [dataset],
    )


def against_region_size(view: StudyView, decision: Decision, scores: pd.DataFrame) -> Chart:
    chosen, sample = decision.chosen, scores[scores["stands_for"] > 0]
    x = ChartAxis("People in the region", "log")
    sides = {
        "In people": (sample["mean_abs_error"], "Typical error (people)"),
        "Relative to the counts": (100 * sample["relative"], "Error as % of the average count"),
    }
    panels = []
    for title, (errors, label) in sides.items():
        if (known := errors.notna()).any():
            points = Spread.exact(sample["population"][known]), Spread.exact(errors[known])
            series = [Series(chosen.entrant, *points)]
            panels.append(Panel((title, ""), x, ChartAxis(label, "log"), series, "dots"))
    return Chart(
        "Error against region size",
        "Each dot is one region. The same error in people matters more where the counts are "
        "small, which the second panel shows. At 100%, the error is as large as the counts.",
        panels,
        2,
        [decision.case.dataset],
        key=f"{chosen.entrant.label} at ε = {chosen.epsilon:g}",
    )


def _weakest(outcome: Outcome, level: int) -> BySeed:
    judged = [part for part in outcome.at(level) if part.shares]
    if not judged:
        return {}
    weakest = min(judged, key=lambda part: part.share.value)
    return {seed: 100 * share for seed, share in weakest.shares.items()}
