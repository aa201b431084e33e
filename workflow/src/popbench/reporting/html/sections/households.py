"""Each mechanism's scores on a dataset whose households have heads."""

import math

from popbench.common.wording import number
from popbench.reporting.html.page import PageTable, Row
from popbench.reporting.view import StudyView

_SHARES = ("household_coverage", "person_coverage", "invalid_share")
_SCORES = {
    "household_error": "Error, households",
    "person_error": "Error, people",
    "household_coverage": "Coverage, households",
    "person_coverage": "Coverage, people",
    "invalid_share": "Invalid households",
    "relation_error": "Unasked relations",
}


def household_tables(view: StudyView) -> list[PageTable]:
    """One for each workload of named tables and each ε, with means over seeds."""
    scores, tables = view.results.tables["households"], []
    for case in filter(view.has_tables, view.cases):
        own = scores[(scores["dataset"] == case.dataset) & (scores["workload"] == case.workload)]
        for epsilon, runs in own.groupby("epsilon"):
            means = runs.groupby(["mechanism", "level"])[list(_SCORES)].mean()
            rows: list[Row] = [
                [f"{entrant.marked}, {level}", *map(_shown, _SCORES, means.loc[key])]
                for depth, level in enumerate(view.levels(case.dataset))
                for entrant in view.entrants
                if (key := (entrant.name, str(depth))) in means.index
            ]
            caption = f"{view.title(case)}, at ε = {epsilon:g}"
            tables.append(
                PageTable(caption, ["Mechanism and level", *_SCORES.values()], rows, True)
            )
    return tables


def _shown(score: str, value: float) -> str:
    return f"{value:.1%}" if score in _SHARES and not math.isnan(value) else number(value)
