"""`tables/study.json`: what reports need to know of a study beside its numbers."""

import platform
from importlib.metadata import distributions
from typing import Any

from popbench import __version__
from popbench.common.result_tables import FORMAT_VERSION
from popbench.config.dataset import PumsSource
from popbench.datasets import origins
from popbench.io.files import read_json
from popbench.mechanisms.traditional import Traditional
from popbench.study.faults import failure_in, incomplete
from popbench.study.plan import StudyPlan
from popbench.study.stored import load_rows

CONFIDENTIAL = (
    "These results are computed from true answers, so they are as confidential as the data."
)
_PACKAGES = ("snakemake", "numpy", "numba", "scipy", "pandas", "mbi", "jax", "opendp")


def provenance(plan: StudyPlan) -> dict[str, Any]:
    study = plan.study
    config = study.model_dump(mode="json", exclude_none=True, exclude={"results_dir"})
    config["datasets"] = {name: config["datasets"][name] for name in study.run.datasets}
    finished = {b.mechanism for b in plan.batches.values() if failure_in(plan.scores(b)) is None}
    mechanisms = [name for name in plan.mechanisms if name in finished]
    return {
        "format_version": FORMAT_VERSION,
        "title": study.title,
        "confidential": CONFIDENTIAL,
        "incomplete": incomplete(plan),
        "target": study.run.target.model_dump(),
        "margins": study.run.margins,
        "datasets": {name: _dataset(plan, name) for name in study.run.datasets},
        "mechanisms": {name: _mechanism(plan, name) for name in mechanisms},
        "workloads": {
            label: {
                "for_all_mechanisms": all(part.mechanisms is None for part in parts),
                "parts": [part.label for part in parts],
            }
            for label, parts in plan.workloads.items()
        },
        "releases": {
            dataset: {name: plan.as_released(dataset, name) for name in mechanisms}
            for dataset in study.run.datasets
        },
        "config": config,
        "versions": {
            "popbench": __version__,
            "python": platform.python_version(),
            **{name: found.version for name in _PACKAGES for found in distributions(name=name)},
        },
    }


def _mechanism(plan: StudyPlan, name: str) -> dict[str, Any]:
    mechanism = plan.mechanisms[name]
    return {
        "label": plan.study.mechanism_label(name),
        "kind": plan.study.mechanism_kind(name),
        "accounting": mechanism.accounting if _kept_its_claim(plan, name) else "none",
        "baseline": mechanism.baseline,
        "uses_workload": mechanism.uses_workload,
        "uses_epsilon": mechanism.uses_epsilon,
        "strength": mechanism.strength if isinstance(mechanism, Traditional) else "",
        "gives_margins": mechanism.gives_margins,
        "options": mechanism.model_dump(mode="json"),
    }


def _kept_its_claim(plan: StudyPlan, name: str) -> bool:
    """One release that went around the ledger voids the mechanism's guarantee."""
    files = [plan.scores(batch) for batch in plan.batches.values() if batch.mechanism == name]
    finished = (load_rows(file) for file in files if failure_in(file) is None)
    stated = (row for rows in finished for row in rows.get("guarantees", ()))
    return all(row["accounting"] != "none" for row in stated)


def _dataset(plan: StudyPlan, name: str) -> dict[str, Any]:
    study, source = plan.study, plan.study.dataset(name).source
    return {
        "label": origins.dataset_label(study, name),
        "simulated": origins.is_simulated(study, name),
        "recipe": source.recipe if isinstance(source, PumsSource) else None,
        "paper_rows": origins.paper_rows(study, name),
        "caveats": origins.caveats(study, name),
        **read_json(plan.dataset_facts(name)),
    }
