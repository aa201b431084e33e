"""What the workflow calls: draw the figures, judge the claims, decide, write the report."""

from pathlib import Path
from typing import Any

from popbench.reporting.figures.names import FIGURES
from popbench.reporting.view import StudyView


def draw_figures(tables: Path, figures: Path) -> None:
    from popbench.reporting.figures.catalogue import chart
    from popbench.reporting.figures.drawing import save

    view = StudyView.of(tables)
    for name in FIGURES:
        save(view, chart(view, name), figures, name)


def write_claims(tables: Path, out: Path) -> None:
    from popbench.io.tables import write_table
    from popbench.reporting.claims.judging import brief, judge

    view = StudyView.of(tables)
    verdicts = judge(view)
    write_table(verdicts, out)
    if said := brief(view, verdicts):
        print(said)


def write_decision(tables: Path, out: Path) -> None:
    from popbench.io.tables import write_table
    from popbench.reporting.findings.decision import decisions
    from popbench.reporting.findings.decision_table import decision_table
    from popbench.reporting.findings.recommendation import (
        additivity,
        cautions,
        erasure,
        headline,
        reason,
    )

    view = StudyView.of(tables)
    decided = decisions(view)
    write_table(decision_table(view, decided), out)
    for decision in decided:
        print(f"{view.label(decision.case.dataset)}. {headline(decision)}.")
        for sentence in (
            reason(decision),
            *erasure(decision),
            *additivity(decision),
            *cautions(view, decision),
        ):
            print(f"  {sentence}")


def write_report(
    study: dict[str, Any], tables: Path, figures: Path, maps: list[Path], out: Path
) -> None:
    from popbench.io.files import write_text
    from popbench.reporting.html.report import render

    write_text(out, render(study, tables, figures, maps))
