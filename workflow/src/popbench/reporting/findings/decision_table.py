"""The decision as tables/decision.csv."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from popbench.common.result_tables import VERDICTS
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.target import MISSES, Goal, Outcome, outcomes
from popbench.reporting.view import StudyView


def decision_table(view: StudyView, decided: list[Decision]) -> pd.DataFrame:
    """A row for each workload, mechanism with a guarantee, table and level."""
    rows: list[dict[str, Any]] = []
    chosen = {(d.case, d.chosen.entrant.name): d.chosen for d in decided if d.recommends}
    if goal := Goal.of(view):
        for case in view.cases:
            found = outcomes(view, case)
            for name in (entrant.name for entrant in view.entrants if entrant.eligible):
                key = {"dataset": case.dataset, "workload": case.workload, "mechanism": name}
                series = [outcome for outcome in found if outcome.entrant.name == name]
                rows += [key | row for row in _rows(series, goal, chosen.get((case, name)))]
    return pd.DataFrame(rows, columns=list(VERDICTS["decision"].columns))


def _rows(series: list[Outcome], goal: Goal, chosen: Outcome | None) -> Iterator[dict[str, Any]]:
    for place, last in series[-1].parts.items() if series else ():
        row: dict[str, Any] = {"table": place[0], "level": place[1]}
        first = next((outcome for outcome in series if outcome.meets(*place)), None)
        share = (first.parts[place] if first else last).share
        row |= {"large_counts": last.large_counts}
        rounded = (round(value, 6) for value in share.columns)
        row |= dict(zip(("share", "low", "high"), rounded, strict=True))
        row["smallest_epsilon"] = first.epsilon if first else math.nan
        if first:
            later = [o.parts[place].verdict for o in series if o.epsilon > first.epsilon]
            row["firm"] = "yes" if share.low >= goal.share and MISSES not in later else "no"
        if chosen:
            row |= {"recommended_epsilon": chosen.epsilon, "verdict": chosen.parts[place].verdict}
        yield row
