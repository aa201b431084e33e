"""Give each claim its verdict on each dataset."""

import math
from typing import Any

import pandas as pd

from popbench.common.intervals import Interval
from popbench.common.result_tables import VERDICTS
from popbench.common.wording import listed, number
from popbench.reporting.claims.comparisons import ClaimScores
from popbench.reporting.claims.paper import CLAIMS, PaperClaim, Tolerance
from popbench.reporting.view import DRAWS, StudyView, Unsupported

HOLDS, FAILS, UNTESTABLE = "holds", "does not hold", "not testable on this data"


def judge(view: StudyView) -> pd.DataFrame:
    """A row for each claim, dataset and way of drawing queries."""
    places = [
        (dataset, draw)
        for dataset in view.datasets
        for draw in sorted({c.draw for c in view.main_cases(dataset)} & DRAWS.keys()) or [""]
    ]
    rows = [_row(claim, ClaimScores(view, *place)) for claim in CLAIMS for place in places]
    return pd.DataFrame(rows, columns=list(VERDICTS["claims"].columns)).astype({"seeds": "Int64"})


def by_level(view: StudyView, claim: PaperClaim, dataset: str, draw: str) -> dict[int, str]:
    """The verdict at each level on its own, for a testable claim about errors or accuracy."""
    verdicts = {}
    for level in range(len(view.levels(dataset))):
        if found := claim.compare(ClaimScores(view, dataset, draw, str(level))):
            value = claim.pick(list(found.values())).value
            verdicts[level] = HOLDS if claim.tolerance.admits(value) else FAILS
    return verdicts


def about(facts: dict[str, Any]) -> str:
    """Which data a verdict is about."""
    if facts["simulated"]:
        return f"simulated data, not the paper's: {facts['label']}"
    if facts["paper_rows"]:
        rows = f"{facts['rows']:,} rows; the paper has {facts['paper_rows']:,}"
        return f"the paper's dataset: {facts['label']} ({rows})"
    return f"stand-in data, not the paper's: {facts['label']}"


def brief(view: StudyView, verdicts: pd.DataFrame) -> str:
    lines = []
    for (dataset, draw), rows in verdicts.groupby(["dataset", "draw"], sort=False):
        if (rows["verdict"] == UNTESTABLE).all():
            continue
        drawn = f", queries {DRAWS[draw]}" if draw else ""
        lines.append(f"The paper's claims on {about(view.datasets[dataset])}{drawn}")
        for verdict in (HOLDS, FAILS, UNTESTABLE):
            chosen = rows[rows["verdict"] == verdict]
            names = chosen["claim"] + chosen["firm"].map(lambda firm: "?" * (firm == "no")).astype(
                str
            )
            if len(chosen):
                shown = "" if verdict == UNTESTABLE else f": {', '.join(names)}"
                lines.append(f"  {verdict} ({len(chosen)}){shown}")
    if (verdicts["firm"] == "no").any():
        lines.append("A ? marks a verdict that other seeds could overturn.")
    return "\n".join(lines)


def _row(claim: PaperClaim, scores: ClaimScores) -> dict[str, Any]:
    row = {
        "claim": claim.name,
        "dataset": scores.dataset,
        "draw": scores.draw,
        "verdict": UNTESTABLE,
        "firm": "",
        "data": about(scores.view.datasets[scores.dataset]),
        "statement": claim.statement,
        "paper": claim.paper,
        "measure": claim.measure,
        **dict.fromkeys(["ours", "low", "high", "seeds"], math.nan),
        "tolerance": str(claim.tolerance),
        "detail": "",
    }
    try:
        comparisons = claim.compare(scores)
    except Unsupported as reason:
        return row | {"detail": str(reason)}
    lacking = f"The study lacks {listed(scores.lacking)}." if scores.lacking else ""
    if not comparisons:
        return row | {"detail": lacking or "The mechanisms share no run."}
    found = claim.pick(list(comparisons.values()))
    ranked = sorted(comparisons, key=lambda place: comparisons[place].value)
    ends = [f"{number(comparisons[p].value)} ({p})" for p in (ranked[0], ranked[-1])]
    detail = f"From {ends[0]} to {ends[1]}." if len(ranked) > 1 else f"Measured: {ends[0]}."
    return row | {
        "verdict": HOLDS if claim.tolerance.admits(found.value) else FAILS,
        "firm": "yes" if _is_firm(found, claim.tolerance) else "no",
        # CSV has no spelling of infinity that every reader takes; the detail gives it.
        **{
            name: float(f"{value:.6g}") if abs(value) < 1e15 else math.nan
            for name, value in (("ours", found.value), ("low", found.low), ("high", found.high))
        },
        "seeds": found.seeds,
        "detail": f"{detail} {lacking}".strip(),
    }


def _is_firm(found: Interval, tolerance: Tolerance) -> bool:
    """Whether every value in the interval gives the same verdict."""
    low = -math.inf if math.isnan(found.low) else found.low
    high = math.inf if math.isnan(found.high) else found.high
    spans = low < tolerance.low and tolerance.high < high
    return not spans and tolerance.admits(low) == tolerance.admits(high)
