"""The part of the report that answers the paper: its claims, and its measure of accuracy."""

import math
from typing import Any

from popbench.common.intervals import Interval, average
from popbench.common.wording import counted, listed, number, too_wide
from popbench.reporting.claims.judging import FAILS, HOLDS, UNTESTABLE, about, by_level
from popbench.reporting.claims.paper import CLAIMS, PaperClaim
from popbench.reporting.html.page import TOO_FEW_SEEDS, Cell, PageTable, Row, span
from popbench.reporting.view import DRAWS, StudyView

_UNEQUAL = "Under the paper's accounting, in which TopDown has no guarantee."


def is_about_the_paper(view: StudyView) -> bool:
    """Whether the study runs the paper's own mechanism on data made by the paper's recipes."""
    by_recipe = any(facts["recipe"] or facts["paper_rows"] for facts in view.datasets.values())
    return by_recipe and view.of_kind("topdown") is not None


def claim_blocks(view: StudyView) -> list[dict[str, Any]]:
    blocks, known = [], {claim.name: claim for claim in CLAIMS}
    for (dataset, draw), claims in view.results.claims.groupby(["dataset", "draw"], sort=False):
        tally = claims["verdict"].value_counts()
        summary = listed(
            counted(int(tally.get(verdict, 0)), *words)
            for verdict, words in (
                (HOLDS, ("holds", "hold")),
                (FAILS, ("does not", "do not")),
                (UNTESTABLE, ("is not testable", "are not testable")),
            )
        )
        rows = [_claim(view, known[row.claim], row) for row in claims.itertuples()]
        if set(tally.index) == {UNTESTABLE}:
            rows, summary = [], "No claim can be tested"
        drawn = f", queries {DRAWS[draw]}" if draw else ""
        columns = ["Claim", "Verdict", "Paper", "Ours", "Holds if", "Detail"]
        title = f"On {about(view.datasets[dataset])}{drawn}. {summary}."
        blocks.append({"title": title, "table": PageTable("", columns, rows)})
    return blocks


def accuracy_tables(view: StudyView) -> list[PageTable]:
    groups, tables = ("zero_total", "positive_total"), []
    for case in view.featured_cases():
        rows: list[Row] = []
        sizes = dict.fromkeys(groups, 0.0)
        for entrant in view.entrants:
            scores = [view.scores(case, entrant, "accuracy", part=p) for p in ("all", *groups)]
            if not scores[0]:
                continue
            cells: Row = [entrant.marked]
            for epsilon in view.epsilons:
                every, zero, positive = (
                    f"{average(runs[epsilon]):.1%}" if epsilon in runs else "–" for runs in scores
                )
                split = f"zero: {zero}\npositive: {positive}"
                cells.append(Cell(every, split) if epsilon in scores[0] else "–")
            rows.append(cells)
            for group in groups:
                for runs in view.scores(case, entrant, "answers", part=group).values():
                    sizes[group] = average(runs)
        share = sizes["zero_total"] / (sum(sizes.values()) or 1)
        caption = f"{view.title(case)}; {share:.0%} have a zero total"
        columns = ["Mechanism", *(f"ε = {epsilon:g}" for epsilon in view.epsilons)]
        tables.append(PageTable(caption, columns, rows))
    return tables


def _claim(view: StudyView, claim: PaperClaim, row: Any) -> Row:
    notes = [_UNEQUAL] * (claim.has_unequal_privacy and row.verdict != UNTESTABLE)
    if row.firm == "no":
        notes.append(
            "Some runs have one seed." if row.seeds == 1 else "Other seeds could overturn it."
        )
    found = Interval(row.ours, row.low, row.high, 0).clipped(*claim.possible)
    is_share = claim.possible[1] == 1 and not math.isnan(found.value)
    spread = TOO_FEW_SEEDS if is_share and too_wide(found.low, found.high) else span(found)
    levels = by_level(view, claim, row.dataset, row.draw) if row.verdict != UNTESTABLE else {}
    names = view.levels(row.dataset)
    detail = [row.detail, *(f"{names[level]}: {verdict}." for level, verdict in levels.items())]
    return [
        Cell(row.statement, row.measure, figure=claim.figure),
        Cell(row.verdict, " ".join(notes), {HOLDS: "good", FAILS: "bad"}.get(row.verdict, "muted")),
        row.paper,
        Cell(number(row.ours), spread),
        row.tolerance,
        Cell("", "\n".join(detail)),
    ]
