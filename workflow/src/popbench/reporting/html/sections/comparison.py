"""The mechanisms compared by their mean error, at every ε and level."""

from typing import Any

from popbench.common.wording import listed, number
from popbench.reporting.findings.crossing import contenders, crossing, sweeps
from popbench.reporting.findings.standings import Standing, certainty, in_words, saving, standings
from popbench.reporting.html.page import Cell, PageTable, Row, span
from popbench.reporting.view import SPLITS, StudyView


def answers(view: StudyView) -> list[dict[str, Any]]:
    """For each main workload, featured ones first: sentences and tables for each split."""
    featured, blocks = view.featured_cases(), []
    for case in [*featured, *(case for case in view.main_cases() if case not in featured)]:
        sentences, tables, levels = {}, [], view.levels(case.dataset)
        for split, name in SPLITS.items():
            if split == "out" and not case.unknown:
                continue
            found = standings(view, case, split)
            short = split == "out" and case.unknown < case.known
            note = f" The schema left room for only {case.unknown:,} of them." if short else ""
            sentences[name] = in_words(view, case, found) + note
            tables += [_standings_table(name, found)] if found else []
            if len(levels) > 1 and any(standing.runner_up for standing in found):
                tables.append(_levels_table(name, found, levels))
        block = {"title": view.title(case), "sentences": sentences, "tables": tables}
        blocks.append(block | {"featured": case in featured})
    return blocks


def crossing_tables(view: StudyView) -> list[PageTable]:
    tables = []
    for sweep in sweeps(view):
        noisy, synthesizers = contenders(view, sweep)
        rows: list[Row] = []
        for rival in synthesizers:
            for entrant in noisy:
                found = [
                    crossing(sweep.errors(view, entrant, e), sweep.errors(view, rival, e))
                    for e in view.epsilons
                ]
                rows.append([entrant.label, rival.label, *(str(at or "–") for at in found)])
        if rows:
            caption = f"{view.label(sweep.cases[0].dataset)}: {sweep.queries}"
            columns = ["Tables", "Lose to", *(f"ε = {epsilon:g}" for epsilon in view.epsilons)]
            tables.append(PageTable(caption, columns, rows))
    return tables


def _standings_table(name: str, found: list[Standing]) -> PageTable:
    columns = ["ε", "Least error", "Mean error", "Lead", "Against all zeros", "For scale"]
    rows: list[Row] = []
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
        notes = "\n".join(filter(None, [span(standing.error.clipped(0)), standing.survey]))
        scale = "\n".join(f"{e.marked}: {number(error)}" for e, error in standing.for_scale)
        error = Cell(number(standing.error.value), notes)
        rows.append([f"{standing.epsilon:g}", best, error, lead, zeros, Cell("", scale)])
    return PageTable(name, columns, rows)


def _levels_table(name: str, found: list[Standing], levels: list[str]) -> PageTable:
    def winner(standing: Standing, level: int) -> Cell:
        if loss := next((loss for loss in standing.losses if loss.level == level), None):
            note = f"{number(loss.winners_error)}; {standing.best.label} has {number(loss.error)}"
            return Cell(loss.winner.label, note, "bad" * loss.bad)
        if level not in standing.by_level:
            return Cell("–")
        return Cell(standing.best.label, number(standing.by_level[level]))

    rows: list[Row] = [
        [f"{standing.epsilon:g}", *(winner(standing, level) for level in range(len(levels)))]
        for standing in found
    ]
    return PageTable(f"{name}: the least error at each level", ["ε", *levels], rows)
