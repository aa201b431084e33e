"""`tables/study.json`: what reports need to know of a study beside its numbers."""

import platform
from importlib.metadata import version
from typing import Any

from popbench import __version__
from popbench.common.result_tables import FORMAT_VERSION
from popbench.config.dataset import TableSource
from popbench.datasets import origins
from popbench.io.files import read_json
from popbench.study.plan import Plan

CONFIDENTIAL = (
    "These results are computed from true answers, so they are as confidential as the data."
)
_PACKAGES = ("snakemake", "numpy", "numba", "scipy", "pandas", "mbi", "jax", "opendp")


def provenance(plan: Plan) -> dict[str, Any]:
    study = plan.study
    config = study.model_dump(mode="json", exclude_none=True, exclude={"results_dir"})
    config["datasets"] = {name: config["datasets"][name] for name in study.run.datasets}
    return {
        "format_version": FORMAT_VERSION,
        "title": study.title,
        "confidential": CONFIDENTIAL,
        "target": study.run.target.model_dump(),
        "datasets": {name: _dataset(plan, name) for name in study.run.datasets},
        "mechanisms": {
            name: {
                "label": study.mechanism_label(name),
                "kind": study.mechanism_kind(name),
                "accounting": mechanism.accounting,
                "baseline": mechanism.baseline,
                "uses_workload": mechanism.uses_workload,
                "options": mechanism.model_dump(mode="json"),
            }
            for name, mechanism in (plan.mechanisms.items() if study.run.datasets else ())
        },
        "workloads": {
            label: {"for_all_mechanisms": workload.mechanisms is None}
            for label, workload in plan.workloads.items()
        },
        "config": config,
        "versions": {
            "popbench": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in _PACKAGES},
        },
    }


def _dataset(plan: Plan, name: str) -> dict[str, Any]:
    study, source = plan.study, plan.study.dataset(name).source
    return {
        "label": origins.dataset_label(study, name),
        "simulated": origins.is_simulated(study, name),
        "recipe": None if isinstance(source, TableSource) else source.recipe,
        "paper_rows": origins.paper_rows(study, name),
        "caveats": origins.caveats(study, name),
        **read_json(plan.dataset_facts(name)),
    }
