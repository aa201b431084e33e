"""Assemble `report.html`."""

from pathlib import Path
from typing import Any

import jinja2
import yaml

from popbench.common.wording import listed
from popbench.errors import PopbenchError
from popbench.reporting.figures.catalogue import chart
from popbench.reporting.figures.names import FIGURES
from popbench.reporting.html import record_sections, result_sections
from popbench.reporting.html.page import PageTable, Picture, picture
from popbench.reporting.results import read_versioned
from popbench.reporting.view import StudyView


def render(study: dict[str, Any], tables: Path, figures: Path, maps: list[Path]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("popbench.reporting.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    datasets = study["datasets"].values()
    return environment.get_template("report.html").render(
        title=study["title"] or "Private releases of population counts, compared",
        confidential=study["confidential"],
        simulated=listed(facts["label"] for facts in datasets if facts["simulated"]),
        results=_results(tables, figures) if datasets else None,
        maps=[_map(folder) for folder in maps],
        provenance=record_sections.provenance_tables(study),
        config=yaml.safe_dump(
            study["config"], allow_unicode=True, sort_keys=False, default_flow_style=None
        ),
    )


def _results(tables: Path, figures: Path) -> dict[str, Any]:
    view = StudyView.of(tables, for_page=True)
    pictures = {}
    for name in FIGURES:
        shown = chart(view, name)
        if shown.panels:
            pictures[name] = picture(figures / f"{name}.png", shown.title, shown.caption, 0.7)
        else:
            pictures[name] = Picture(shown.title, shown.caption, "")
    stored = read_versioned(tables / "guarantees.json")["guarantees"]
    unguaranteed = (e.label for e in view.entrants if not e.guaranteed and not e.baseline)
    return {
        "answers": result_sections.answers(view),
        "unguaranteed": listed(unguaranteed),
        "pictures": pictures,
        "crossings": result_sections.crossing_tables(view),
        "accuracy": result_sections.accuracy_tables(view),
        "claims": result_sections.claim_blocks(view),
        "guarantees": record_sections.guarantee_blocks(view, stored),
        "spending": record_sections.spending(view),
        "sensitivity": record_sections.sensitivity_table(view),
    }


def _map(folder: Path) -> dict[str, Any]:
    path = folder / "summary.json"
    summary = read_versioned(path)
    try:
        return {
            "title": summary["title"],
            "findings": summary["findings"],
            "pictures": [picture(folder / f["file"], "", f["caption"]) for f in summary["figures"]],
            "tables": [PageTable(t["caption"], t["columns"], t["rows"]) for t in summary["tables"]],
        }
    except KeyError as key:
        raise PopbenchError(f"{path} lacks the key {key}. Delete its folder and rerun.") from None
