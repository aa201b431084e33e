"""What the workflow calls: draw the figures, judge the claims, decide, write the report."""

from pathlib import Path
from typing import Any

from popbench.io.files import write_text
from popbench.io.tables import write_table
from popbench.reporting.figures.names import FIGURES
from popbench.reporting.view import StudyView


def draw_figures(tables: Path, figures: Path) -> None:
    from popbench.reporting.figures.catalogue import chart
    from popbench.reporting.figures.drawing import save

    view = StudyView.of(tables)
    for name in FIGURES:
        save(view, chart(view, name), figures, name)


def write_verdicts(tables: Path) -> None:
    """Everything that is worked out from the result tables, beside them."""
    from popbench.reporting.findings.risk import for_the_board, tradeoffs
    from popbench.reporting.mechanism_by_epsilon import as_latex, as_table

    view = StudyView.of(tables)
    write_claims(view, tables / "claims.csv")
    write_decision(view, tables / "decision.csv")
    for found in tradeoffs(view):
        print(f"{view.label(found.case.dataset)}. {for_the_board(found)}")
    write_table(as_table(view), tables / "mechanism_by_epsilon.csv")
    write_text(tables / "mechanism_by_epsilon.tex", as_latex(view))


def write_claims(view: StudyView, out: Path) -> None:
    from popbench.reporting.claims.judging import brief, judge

    verdicts = judge(view)
    write_table(verdicts, out)
    if said := brief(view, verdicts):
        print(said)


def write_decision(view: StudyView, out: Path) -> None:
    from popbench.reporting.findings.decision import decision_table, decisions
    from popbench.reporting.findings.recommendation import (
        additivity,
        cautions,
        erasure,
        headline,
        next_steps,
        reason,
    )

    decided = decisions(view)
    write_table(decision_table(view, decided), out)
    for decision in decided:
        print(f"{view.label(decision.case.dataset)}. {headline(decision)}.")
        for sentence in (
            reason(decision),
            *erasure(decision),
            *additivity(decision),
            *cautions(view, decision),
            *next_steps(decision),
        ):
            print(f"  {sentence}")


def write_report(
    study: dict[str, Any], tables: Path, figures: Path, maps: list[Path], out: Path
) -> None:
    from popbench.reporting.html.report import render

    write_text(out, render(study, tables, figures, maps))
