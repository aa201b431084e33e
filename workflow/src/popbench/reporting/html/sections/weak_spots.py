"""The chosen release, table by table, region by region and as a map."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.common.wording import counted, percent
from popbench.io.tables import read_numbers, read_table
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.recommendation import people, rounded
from popbench.reporting.findings.target import MEETS, MISSES, SWAMPED, Goal, Part
from popbench.reporting.findings.weak_spots import (
    MEANS,
    RegionTally,
    by_size,
    region_verdict,
    table_name,
    untried_remedies,
    weak_tables,
)
from popbench.reporting.html.page import Cell, PageTable, Row, share_against, share_span
from popbench.reporting.view import StudyView, rows_of

_MOST_REGIONS = 10
_LEAST_RIGHT_COLOURS = 0.9


def tables_section(view: StudyView, decision: Decision, goal: Goal) -> dict[str, Any]:
    chosen, dataset = decision.chosen, decision.case.dataset
    rows: list[Row] = [
        [
            table_name(chosen, table),
            *(_part(chosen.parts.get((table, level)), goal) for level in chosen.levels),
        ]
        for table in chosen.tables
    ]
    columns = ["Table", *(view.levels(dataset)[level] for level in chosen.levels)]
    alike = defaultdict(list)
    for weak in weak_tables(view, decision):
        where = view.place(dataset, [part.level for part in weak.parts])
        alike[where, "\n".join(weak.remedies) or "Nothing that this study tried."].append(weak.name)
    remedies: list[Row] = [
        ["; ".join(names), where, Cell(advice)] for (where, advice), names in alike.items()
    ]
    heads = ["Tables", "Hold back", "What would help"]
    caption = f"Share of {goal.large} that are {goal.close}"
    return {
        "grid": PageTable(caption, columns, rows),
        "remedies": PageTable("What cannot be published at this ε", heads, remedies),
        "untried": untried_remedies(decision),
    }


def regions_section(
    view: StudyView, decision: Decision, goal: Goal, scores: pd.DataFrame
) -> dict[str, Any]:
    levels, close = view.levels(decision.case.dataset), f"Large counts {goal.close}"
    worst: list[Row] = [
        [
            f"{levels[row.level]} {row.region}",
            f"{row.population:,}",
            rounded(row.mean_count),
            rounded(row.mean_abs_error),
            _verdict(row.verdict, row.share, row.large_counts, goal),
        ]
        for row in scores.head(_MOST_REGIONS).itertuples()
    ]
    sizes: list[Row] = []
    for least, most, rows in by_size(scores):
        weights = rows["stands_for"]
        total = {name: (rows[name] * weights).sum() for name in MEANS}
        share = total["large_within"] / total["large_counts"] if total["large_counts"] else math.nan
        count, error = (total[name] / weights.sum() for name in ("mean_count", "mean_abs_error"))
        large, unjudged = total["large_counts"], RegionTally.of(rows).unjudged
        judged = region_verdict(goal, share, large, error, count)
        verdict = _verdict(judged, share, large, goal)
        many = Cell(f"{weights.sum():,.0f}", f"{unjudged:,} not judged" * bool(unjudged))
        sizes.append([f"{least:,} to {most:,}", many, rounded(count), rounded(error), verdict])
    shared = ["Average count", "Typical error", close]
    return {
        "sizes": PageTable("Regions by size", ["People", "Regions", *shared], sizes, numeric=True),
        "worst": PageTable("The worst regions", ["Region", "People", *shared], worst, numeric=True),
        "sampled": RegionTally.of(scores).sampled,
        "fewest": goal.fewest_counts,
    }


def colour_verdicts(view: StudyView, decided: list[Decision], utility: Path) -> list[str]:
    """Whether each recommended release keeps a map's colours, if `utility` scores releases."""
    table = read_table(utility) if utility.is_file() else pd.DataFrame()
    if "mechanism" not in table:
        return []
    numbers = {name: read_numbers(table, name, utility) for name in ("epsilon", "mean", "regions")}
    table = table.astype("str").assign(**numbers).query("metric == 'band' and regions > 1")
    found = []
    for decision in (each for each in decided if each.recommends):
        chosen = decision.chosen
        for row in rows_of(table, decision.case, chosen.entrant, chosen.epsilon).itertuples():
            verdict = "can" if row.mean >= _LEAST_RIGHT_COLOURS else "cannot"
            found.append(
                f"{view.label(row.dataset)}, map of “{row.query}”: at the recommended "
                f"ε = {chosen.epsilon:g}, {chosen.entrant.label} puts "
                f"{share_against(row.mean, _LEAST_RIGHT_COLOURS)} of the regions in the right one "
                f"of {row.bands} colour bands. Against a target of "
                f"{percent(_LEAST_RIGHT_COLOURS)}, the colours {verdict} be relied on."
            )
    return found


def _part(part: Part | None, goal: Goal) -> Cell:
    if part is None:
        return Cell("not published", tone="muted")
    cell = _verdict(part.verdict, part.share.value, part.large_counts, goal)
    note = f"{cell.note}\noff by {people(part.error)}".strip()
    # Where every share would say that there are too few seeds, the page says so once.
    if part.share.seeds > 2 and part.share.low < part.share.high:
        note += f" · {share_span(part.share)}"
    return Cell(cell.text, note, cell.tone)


def _verdict(verdict: str, share: float, large_counts: float, goal: Goal) -> Cell:
    base = counted(round(large_counts), "large count")
    if verdict == MEETS:
        return Cell(f"✓ {percent(share)}", f"of {base}", "good")
    if verdict == MISSES:
        return Cell(f"✗ {share_against(share, goal.share)}", f"of {base}", "bad")
    note = f"only {base}" if large_counts else ""
    return Cell(f"✗ {verdict}", note, "bad") if verdict == SWAMPED else Cell(verdict, note, "muted")
