"""The first screen: what to do, how good the result is, and what to watch."""

import math
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.common.wording import listed, shortened
from popbench.reporting.findings import recommendation
from popbench.reporting.findings.decision import Advice, Decision
from popbench.reporting.findings.recommendation import people, rounded
from popbench.reporting.findings.target import MEETS, MISSES, SWAMPED
from popbench.reporting.findings.weak_spots import RegionTally, weak_tables
from popbench.reporting.html.page import PageTable, Row
from popbench.reporting.html.sections.small_groups import coverage_in_words
from popbench.reporting.view import StudyView

_MOST_NAMED = 3


def summary(
    view: StudyView, decision: Decision, scores: pd.DataFrame, guarantee: str, config: Path
) -> dict[str, Any]:
    chosen, dataset = decision.chosen, decision.case.dataset
    finest = chosen.levels[-1]
    is_clear = (
        decision.advice is Advice.MET and not chosen.having(SWAMPED) and not chosen.small.erasures
    )
    return {
        "about": f"{view.label(dataset)} · {view.subject(decision.case)}",
        "tone": "go" if is_clear else "care" if decision.recommends else "stop",
        "headline": recommendation.headline(decision),
        "reason": recommendation.reason(decision),
        "guarantee": guarantee if decision.recommends else "",
        "typical": people(chosen.errors[finest]),
        "where": view.place(dataset, [finest]),
        "errors": _errors(view, decision),
        "weak_tables": _weak_tables(view, decision),
        "weak_regions": _weak_regions(scores, view.levels(dataset)),
        "erasure": recommendation.erasure(decision),
        "holds_back": bool(chosen.having(MISSES, SWAMPED)),
        "soundness": _soundness(decision),
        "cautions": [*recommendation.cautions(view, decision), *_untested(view, decision)],
        "command": recommendation.command(view, decision, config) if decision.recommends else "",
    }


def _errors(view: StudyView, decision: Decision) -> PageTable:
    chosen, names = decision.chosen, view.levels(decision.case.dataset)
    rows: list[Row] = [
        [names[level], rounded(error), rounded(chosen.mean_count(level))]
        for level, error in chosen.errors.items()
    ]
    columns = ["Level", "Off by", "Average count"]
    width = 2 if math.isnan(chosen.mean_count(chosen.levels[0])) else 3
    return PageTable("", columns[:width], [row[:width] for row in rows], numeric=True)


def _weak_tables(view: StudyView, decision: Decision) -> str:
    if decision.goal is None:
        return ""
    chosen, weak = decision.chosen, weak_tables(view, decision)
    place = partial(view.place, decision.case.dataset)
    if not weak:
        return "none." if decision.recommends else "none could be judged."
    if not any(chosen.tables):
        return f"the counts {place([part.level for part in weak[0].parts])}."
    if len(weak) <= _MOST_NAMED:
        places = (place([part.level for part in each.parts]) for each in weak)
        return "; ".join(f"{_quoted(w.name)} {p}" for w, p in zip(weak, places, strict=True)) + "."
    tally = Counter(part.level for each in weak for part in each.parts)
    many = (f"{n} of {len(chosen.at(at))} {place([at])}" for at, n in sorted(tally.items()))
    worst = listed(_quoted(each.name) for each in weak[:_MOST_NAMED])
    return f"{listed(many)}. The worst are {worst}."


def _quoted(name: str) -> str:
    return f"“{shortened(name, 50)}”"


def _weak_regions(scores: pd.DataFrame, levels: list[str]) -> str:
    if scores.empty:
        return ""
    tally = RegionTally.of(scores)
    if not tally.judged and not scores["weak"].any():
        return f"none of the {tally.unjudged:,} could be judged, for lack of large counts."
    worst = scores[scores["weak"]].head(_MOST_NAMED).itertuples()
    names = listed(f"{levels[row.level]} {_quoted(row.region)}" for row in worst)
    if tally.sampled:
        many = f"about {rounded(tally.weak)}" if tally.weak else "a few"
        found = f"{many} of {rounded(tally.judged)}. The worst are {names}."
        found = found if names else "none in a sample of regions."
    elif not names:
        found = f"none of {tally.judged:,}."
    else:
        named = ", namely" if tally.weak <= _MOST_NAMED else ". The worst are"
        found = f"{tally.weak:,} of {tally.judged:,}{named} {names}."
    rest = f"About {rounded(tally.unjudged)}" if tally.sampled else f"{tally.unjudged:,}"
    return found + f" {rest} more could not be judged, for lack of large counts." * bool(
        tally.unjudged
    )


def _soundness(decision: Decision) -> list[str]:
    chosen, found = decision.chosen, recommendation.additivity(decision)
    checks = chosen.checks
    if (rules := checks.failures("impossible_records", "impossible_counts")) and rules.failed:
        found.append("The release counts people who cannot exist.")
    return [*found, *coverage_in_words(chosen.small)]


def _untested(view: StudyView, decision: Decision) -> list[str]:
    chosen, goal = decision.chosen, decision.goal
    judged = {part.level for part in chosen.having(MEETS, MISSES)}
    if goal is None or not judged or not (levels := sorted({*chosen.levels} - judged)):
        return []
    where = view.place(decision.case.dataset, levels)
    return [f"There are no {goal.large} {where}, so the target says nothing there."]
