"""The report's sections on results: the answer, accuracy, crossings and claims."""

from typing import Any

from popbench.common.intervals import Interval, average
from popbench.common.wording import counted, listed, number
from popbench.reporting.claims.judging import FAILS, HOLDS, UNTESTABLE, about
from popbench.reporting.findings.crossing import contenders, crossing, sweeps
from popbench.reporting.findings.standings import Standing, certainty, in_words, saving, standings
from popbench.reporting.html.page import Cell, PageTable, span
from popbench.reporting.view import DRAWS, SPLITS, Case, StudyView


def answers(view: StudyView) -> list[dict[str, Any]]:
    """For each main workload, featured ones first: sentences and a table for each split."""
    featured, blocks = view.featured_cases(), []
    for case in [*featured, *(case for case in view.main_cases() if case not in featured)]:
        sentences, tables = {}, []
        for split, name in SPLITS.items():
            if split == "out" and not case.unknown:
                sentences[name] = "This workload has none, so they were not tested."
                continue
            found = standings(view, case, split)
            short = split == "out" and case.unknown < case.known
            note = f" The schema left room for only {case.unknown:,} of them." if short else ""
            sentences[name] = in_words(view, found) + note
            tables += [_standings_table(name, found)] if found else []
        block = {"title": _title(view, case), "sentences": sentences, "tables": tables}
        blocks.append(block | {"featured": case in featured})
    return blocks


def accuracy_tables(view: StudyView) -> list[PageTable]:
    groups, tables = ("zero_total", "positive_total"), []
    for case in view.featured_cases():
        rows: list[list[str | Cell]] = []
        sizes = dict.fromkeys(groups, 0.0)
        for entrant in view.entrants:
            scores = [view.scores(case, entrant, "accuracy", part=p) for p in ("all", *groups)]
            if not scores[0]:
                continue
            cells: list[str | Cell] = [entrant.marked]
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
        caption = f"{_title(view, case)}; {share:.0%} have a zero total"
        tables.append(PageTable(caption, ["Mechanism", *_epsilon_columns(view)], rows))
    return tables


def crossing_tables(view: StudyView) -> list[PageTable]:
    tables = []
    for sweep in sweeps(view):
        noisy, synthesizers = contenders(view, sweep)
        rows: list[list[str | Cell]] = []
        for rival in synthesizers:
            for entrant in noisy:
                found = [
                    crossing(sweep.errors(view, entrant, e), sweep.errors(view, rival, e))
                    for e in view.epsilons
                ]
                rows.append([entrant.label, rival.label, *(str(at or "–") for at in found)])
        if rows:
            caption = f"{view.label(sweep.cases[0].dataset)}: {sweep.queries}"
            tables.append(PageTable(caption, ["Tables", "Lose to", *_epsilon_columns(view)], rows))
    return tables


def claim_blocks(view: StudyView) -> list[dict[str, Any]]:
    blocks = []
    for (dataset, draw), claims in view.results.claims.groupby(["dataset", "draw"], sort=False):
        rows: list[list[str | Cell]] = []
        for row in claims.itertuples():
            tone = {HOLDS: "good", FAILS: "bad"}.get(row.verdict, "muted")
            doubt = "some runs have one seed" if row.seeds == 1 else "other seeds could overturn it"
            ours = Cell(number(row.ours), span(Interval(row.ours, row.low, row.high, 0)))
            rows.append(
                [
                    Cell(row.statement, row.measure),
                    Cell(row.verdict, doubt if row.firm == "no" else "", tone),
                    row.paper,
                    ours,
                    row.tolerance,
                    Cell("", row.detail),
                ]
            )
        tally = claims["verdict"].value_counts()
        summary = listed(
            counted(int(tally.get(verdict, 0)), *words)
            for verdict, words in (
                (HOLDS, ("holds", "hold")),
                (FAILS, ("does not", "do not")),
                (UNTESTABLE, ("is not testable", "are not testable")),
            )
        )
        drawn = f", queries {DRAWS[draw]}" if draw else ""
        columns = ["Claim", "Verdict", "Paper", "Ours", "Holds if", "Detail"]
        title = f"On {about(view.datasets[dataset])}{drawn}. {summary}."
        blocks.append({"title": title, "table": PageTable("", columns, rows, stacks=True)})
    return blocks


def _standings_table(name: str, found: list[Standing]) -> PageTable:
    columns = ["ε", "Least error", "Mean error", "Lead", "Against all zeros", "For scale"]
    rows: list[list[str | Cell]] = []
    for standing in found:
        absent = listed(entrant.label for entrant in standing.absent)
        best = Cell(standing.best.label, f"not run at this ε: {absent}" if absent else "", "good")
        if not standing.beats_zeros:
            best = Cell(best.text, f"not recommended\n{best.note}".strip(), "muted")
        lead = Cell("no rival")
        if standing.lead and standing.runner_up:
            below = f"{saving(standing.lead.value)} below {standing.runner_up.label}"
            lead = Cell(below, certainty(standing.lead))
        zeros = Cell("not run")
        if over := standing.over_zeros:
            better = Cell(f"{saving(over.value)} less error", certainty(over))
            zeros = better if standing.beats_zeros else Cell("no better", tone="bad")
        notes = "\n".join(filter(None, [span(standing.error, floor=0), standing.survey]))
        scale = "\n".join(f"{e.marked}: {number(error)}" for e, error in standing.for_scale)
        error = Cell(number(standing.error.value), notes)
        rows.append([f"{standing.epsilon:g}", best, error, lead, zeros, Cell("", scale)])
    return PageTable(name, columns, rows, stacks=True)


def _title(view: StudyView, case: Case) -> str:
    return f"{view.label(case.dataset)}: {case.queries}"


def _epsilon_columns(view: StudyView) -> list[str]:
    return [f"ε = {epsilon:g}" for epsilon in view.epsilons]
