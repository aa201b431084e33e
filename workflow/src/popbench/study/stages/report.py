"""The job that writes the report."""

from popbench.io.files import read_json, slug
from popbench.reporting.jobs import write_report
from popbench.study.plan import StudyPlan
from popbench.study.provenance import provenance


def run(plan: StudyPlan) -> None:
    maps = [plan.heatmaps / slug(name) for name in plan.study.heatmaps]
    if plan.study.run.datasets:
        study, maps = read_json(plan.tables / "study.json"), [plan.release_maps, *maps]
    else:
        study = provenance(plan)
    write_report(study, plan.tables, plan.figures, maps, plan.report)
