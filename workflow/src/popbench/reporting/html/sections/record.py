"""The report's sections on what was promised and what was run: guarantees and provenance."""

import math
import re
from collections import defaultdict
from typing import Any

from popbench.common.wording import counted
from popbench.config.built_in import DATASETS
from popbench.reporting.findings.decision import Decision
from popbench.reporting.html.page import Cell, PageTable, Row
from popbench.reporting.view import Entrant, StudyView, nearest

_MOST_LEDGER_LINES = 5
_VOID = "No guarantee: in some trial, the mechanism did not pay for what it read of the data."


def missing_releases(view: StudyView) -> list[str]:
    labels = {entrant.name: entrant.label for entrant in view.entrants}
    return [
        f"{labels.get(each['mechanism'], each['mechanism'])} failed on "
        f"{view.study['datasets'].get(each['dataset'], {}).get('label', each['dataset'])}: "
        f"{each['reason']}"
        for each in view.study.get("incomplete", ())
    ]


def statement_of(stored: list[dict[str, Any]], decision: Decision) -> str:
    """What the chosen release promises."""
    case, chosen = decision.case, decision.chosen
    wanted = case.dataset, case.workload, chosen.entrant.name, chosen.epsilon
    keys = ("dataset", "workload", "mechanism", "epsilon")
    return next((g["statement"] for g in stored if tuple(g[key] for key in keys) == wanted), "")


def guarantee_blocks(
    view: StudyView, stored: list[dict[str, Any]], decided: list[Decision]
) -> list[dict[str, Any]]:
    """For each dataset, one release of each mechanism, and the notes that all of them share."""
    blocks = []
    for dataset in view.datasets:
        decision = next((each for each in decided if each.case.dataset == dataset), None)
        wanted = decision.chosen.epsilon if decision else 1
        workload = (decision.case if decision else view.featured_cases(dataset)[0]).workload
        chosen = []
        for entrant in view.entrants:
            own = [g for g in stored if (g["dataset"], g["mechanism"]) == (dataset, entrant.name)]
            if own and not entrant.runs_once:
                epsilon = nearest({g["epsilon"] for g in own}, wanted)
                own = [g for g in own if g["epsilon"] == epsilon]
            if own:
                chosen.append((entrant, min(own, key=lambda g: g["workload"] != workload)))
        notes = [guarantee["unprotected"] for _, guarantee in chosen] or [[]]
        shared = [note for note in notes[0] if all(note in others for others in notes)]
        rows: list[Row] = [
            [
                entrant.marked,
                Cell(
                    guarantee["statement"] if _is_stated(entrant, guarantee) else _VOID,
                    " ".join(note for note in guarantee["unprotected"] if note not in shared),
                    "" if entrant.guaranteed else "bad",
                ),
                _ledger(guarantee),
            ]
            for entrant, guarantee in chosen
        ]
        table = PageTable("", ["Mechanism", "Guarantee", "Ledger"], rows)
        blocks.append({"title": view.label(dataset), "table": table, "shared": shared})
    return blocks


def spending(view: StudyView) -> str:
    table = view.results.guarantees
    table = table[table["mechanism"].isin([e.name for e in view.entrants if e.guaranteed])]
    if table.empty:
        return "No release in this study has a guarantee."
    most = (table["spent"] / table["budget"]).max()
    return f"No release with a guarantee spent more than {most:.1%} of its budget."


def sensitivity_table(view: StudyView) -> PageTable | None:
    bounds = view.results.workloads.set_index(["dataset", "workload"])
    rows: list[Row] = []
    for case in view.cases:
        found = bounds.loc[(case.dataset, case.workload), ["attained", "bound", "loose"]].tolist()
        if not math.isnan(found[1]):
            rows.append(
                [view.label(case.dataset), view.subject(case), *(f"{n:,.0f}" for n in found)]
            )
    columns = ["Dataset", "Workload", "Attained", "Proven bound", "Loose bound"]
    return PageTable("", columns, rows) if rows else None


def provenance_tables(study: dict[str, Any]) -> list[PageTable]:
    data: list[Row] = []
    files: list[Row] = []
    for facts in study["datasets"].values():
        paper = _paper_rows(facts)
        regions = Cell(f"{facts['regions']:,}", " → ".join(facts["levels"]))
        sizes = ", ".join(f"{name} ({size})" for name, size in facts["features"].items())
        features = Cell(str(len(facts["features"])), sizes)
        data.append([facts["label"], f"{facts['rows']:,}", paper, regions, features])
        files += [[facts["label"], *pair] for pair in facts["checksums"].items()]
    options: list[Row] = [
        [facts["label"], facts["kind"], ", ".join(f"{k}: {v}" for k, v in facts["options"].items())]
        for facts in study["mechanisms"].values()
    ]
    data_columns = ["Dataset", "Rows", "The paper's rows", "Regions", "Features (values)"]
    tables = [
        PageTable("Data", data_columns, data),
        PageTable("Checksums", ["Dataset", "File", "SHA-256"], files),
        PageTable("Mechanisms", ["Mechanism", "Kind", "Options"], options),
        PageTable("Versions", ["Package", "Version"], [list(p) for p in study["versions"].items()]),
    ]
    return [table for table in tables if table.rows]


def _is_stated(entrant: Entrant, guarantee: dict[str, Any]) -> bool:
    """Whether one trial's statement is true of the mechanism."""
    return entrant.guaranteed or guarantee["accounting"] == "none"


def _paper_rows(facts: dict[str, Any]) -> Cell:
    if facts["paper_rows"]:
        return Cell(f"{facts['paper_rows']:,}")
    if like := {"state": "ny19", "coverage": "us21"}.get(facts["recipe"]):
        return Cell(f"{DATASETS[like]['size']:,}", "the same recipe, but on other data")
    return Cell("–", "not a dataset of the paper")


def _ledger(guarantee: dict[str, Any]) -> Cell:
    """Entries that differ only in their numbers are one line."""
    costs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for entry in guarantee["ledger"]:
        purpose = re.sub(r" \d+((\W+| and )\d+)*(?![\w-])", "", entry["purpose"])
        costs[purpose, entry["noise"]].append(entry["cost"] / guarantee["budget"])
    if not costs:
        return Cell("No measurements")
    if len(costs) > _MOST_LEDGER_LINES:
        by_noise: dict[tuple[str, str], list[float]] = defaultdict(list)
        for (_, noise), shares in costs.items():
            by_noise["various", noise] += shares
        costs = by_noise
    lines = [
        f"{sum(shares):.0%}: {len(shares):,} × {purpose} ({noise})"
        for (purpose, noise), shares in costs.items()
    ]
    unit = "ρ" if guarantee["accounting"] == "zcdp" else "ε"
    total = f"{unit} = {guarantee['spent']:.3g} of {guarantee['budget']:.3g}"
    entries = counted(len(guarantee["ledger"]), "measurement")
    nominal = " (nominal)" if guarantee["accounting"] == "none" else ""
    return Cell(f"{total}{nominal} in {entries}", "\n".join(lines))
