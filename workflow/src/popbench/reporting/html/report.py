"""Assemble `report.html`."""

from pathlib import Path
from typing import Any

import jinja2
import yaml

from popbench.common.wording import listed
from popbench.errors import PopbenchError
from popbench.progress import with_progress
from popbench.reporting.figures import decision_charts
from popbench.reporting.figures.catalogue import chart
from popbench.reporting.figures.names import FIGURES
from popbench.reporting.findings.decision import Decision, decisions
from popbench.reporting.findings.recommendation import next_steps
from popbench.reporting.findings.weak_spots import region_scores
from popbench.reporting.html.page import PageTable, linked
from popbench.reporting.html.pictures import Draughtsman, picture
from popbench.reporting.html.sections import (
    alternatives,
    comparison,
    paper,
    record,
    risk,
    small_groups,
    weak_spots,
)
from popbench.reporting.html.sections.example import example_section
from popbench.reporting.html.sections.households import household_tables
from popbench.reporting.html.sections.summary import summary
from popbench.reporting.results import read_versioned
from popbench.reporting.view import StudyView


def render(study: dict[str, Any], tables: Path, figures: Path, maps: list[Path]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("popbench.reporting.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["linked"] = linked
    datasets = study["datasets"].values()
    view = StudyView.of(tables, for_page=True) if datasets else None
    decided = decisions(view) if view else []
    return environment.get_template("report.html").render(
        title=study["title"] or "Private releases of population counts, compared",
        confidential=study["confidential"],
        simulated=listed(facts["label"] for facts in datasets if facts["simulated"]),
        all_simulated=all(facts["simulated"] for facts in datasets),
        results=_results(view, decided, tables, figures) if view else None,
        maps=[_map(folder, view, decided) for folder in maps],
        provenance=record.provenance_tables(study),
        config=yaml.safe_dump(
            study["config"], allow_unicode=True, sort_keys=False, default_flow_style=None
        ),
    )


def _results(
    view: StudyView, decided: list[Decision], tables: Path, figures: Path
) -> dict[str, Any]:
    draughtsman = Draughtsman(view)
    stored = read_versioned(tables / "guarantees.json")["guarantees"]
    unguaranteed = (e.label for e in view.entrants if not e.guaranteed and not e.baseline)
    undecided = view.datasets.keys() - {decision.case.dataset for decision in decided}
    names = with_progress(FIGURES, "Writing the report")
    return {
        "incomplete": record.missing_releases(view),
        "decisions": [_decision(view, each, draughtsman, stored, tables) for each in decided],
        "undecided": listed(view.label(name) for name in view.datasets if name in undecided),
        "entrants": view.entrants,
        "answers": comparison.answers(view),
        "unguaranteed": listed(unguaranteed),
        "figures": {name: draughtsman.draw(chart(view, name)) for name in names if name != "risk"},
        "figures_folder": figures.name,
        "households": household_tables(view),
        "risk": risk.risk_blocks(view, draughtsman),
        "withheld": risk.withheld_tables(view),
        "crossings": comparison.crossing_tables(view),
        "about_the_paper": paper.is_about_the_paper(view),
        "accuracy": paper.accuracy_tables(view),
        "claims": paper.claim_blocks(view),
        "guarantees": record.guarantee_blocks(view, stored, decided),
        "spending": record.spending(view),
        "sensitivity": record.sensitivity_table(view),
    }


def _decision(
    view: StudyView,
    decision: Decision,
    draughtsman: Draughtsman,
    stored: list[dict[str, Any]],
    tables: Path,
) -> dict[str, Any]:
    goal, scores = decision.goal, region_scores(view, decision)
    guarantee = record.statement_of(stored, decision)
    found = {
        "dataset": view.label(decision.case.dataset),
        "chosen": decision.chosen,
        "recommends": decision.recommends,
        "goal": goal,
        "has_unguaranteed": any(not each.entrant.guaranteed for each in decision.outcomes),
        "summary": summary(view, decision, scores, guarantee, tables / "config.yaml"),
        "next_steps": next_steps(decision),
        "epsilon": alternatives.epsilon_section(view, decision),
        "example": example_section(view, decision),
        "errors": alternatives.error_table(view, decision),
        "soundness": alternatives.soundness_table(view, decision),
        "small": small_groups.small_groups_section(view, decision),
        "coverage": small_groups.coverage_blocks(view, decision),
        "has_old_margins": view.results.by_true_size.empty and not view.results.coverage.empty,
        **dict.fromkeys(["target_chart", "tables", "regions", "size_chart"]),
    }
    if goal:
        found["tables"] = weak_spots.tables_section(view, decision, goal)
        found["target_chart"] = draughtsman.draw(
            decision_charts.against_target(view, decision, goal)
        )
    if goal and not scores.empty:
        found["regions"] = weak_spots.regions_section(view, decision, goal, scores)
        sizes = decision_charts.against_region_size(view, decision, scores)
        found["size_chart"] = draughtsman.draw(sizes)
    return found


def _map(folder: Path, view: StudyView | None, decided: list[Decision]) -> dict[str, Any]:
    path = folder / "summary.json"
    summary = read_versioned(path)
    colours = weak_spots.colour_verdicts(view, decided, folder / "utility.csv") if view else []
    try:
        return {
            "title": summary["title"],
            "findings": [*summary["findings"], *colours],
            "pictures": [picture(folder / f["file"], f["caption"]) for f in summary["figures"]],
            "tables": [PageTable(t["caption"], t["columns"], t["rows"]) for t in summary["tables"]],
        }
    except KeyError as key:
        raise PopbenchError(f"{path} lacks the key {key}. Delete its folder and rerun.") from None
