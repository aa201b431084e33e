"""The job that proves a workload's sensitivity, once for all its releases."""

from dataclasses import asdict

from popbench.data.population import Population
from popbench.io.files import write_json
from popbench.queries.sensitivity import workload_sensitivity
from popbench.study.plan import StudyPlan
from popbench.study.stored import load_workloads


def run(plan: StudyPlan, dataset: str, label: str) -> None:
    schema = Population.load(plan.population(dataset)).schema
    known = load_workloads(plan.workload(dataset, label), schema)["in"]
    write_json(plan.bound(dataset, label), asdict(workload_sensitivity(known)))
