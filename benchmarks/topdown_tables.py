"""topdown_tables' time beside topdown_zcdp's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import popbench
from benchmarks.harness import Row, Timing, measure
from popbench.config.loading import load_config
from popbench.data.hierarchy import Hierarchy
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.topdown import ZcdpTopDown
from popbench.mechanisms.topdown_tables import TopDownTables

STUDIES = {"census_blocks": "blocks/ri_2010.csv", "office_tables": "acs2024/p_36.parquet"}
DELTA = 1e-10


def problem(data: Path, name: str) -> tuple[popbench.Population, popbench.Workload]:
    path = Path(__file__).parents[1] / "workflow" / "studies" / f"{name}.yaml"
    study = load_config(path).model_copy(update={"data_dir": str(data)})
    dataset = study.run.datasets[0]
    people = popbench.load_population(study, dataset)
    return people, study_workloads(study, dataset, people.schema, study.run.workloads[0])[0]


def copies(people: popbench.Population, n: int) -> popbench.Population:
    """Every region and person, n times over."""
    old = people.schema.hierarchy
    leaves = tuple((f"{leaf[0]}-{copy}", *leaf[1:]) for copy in range(n) for leaf in old.leaves)
    schema = replace(people.schema, hierarchy=Hierarchy(old.columns, leaves))
    region = (people.region + old.n_leaves * np.arange(n, dtype=np.int32)[:, None]).ravel()
    return popbench.Population(schema, np.tile(people.codes, n), region)


def timed(mechanism, people, workload, margins=False) -> Timing:
    """An unseeded release with its plan and answers. The result says if the regions add up."""
    fresh = popbench.Workload(people.schema, workload.queries, workload.tables)
    hierarchy, budget = people.schema.hierarchy, popbench.Budget(1, DELTA)

    def work() -> bool:
        made = popbench.make_release(mechanism, people, fresh, budget, margins=margins)
        answers = made.answer(fresh)
        made.interval(fresh)
        return np.array_equal(hierarchy.aggregate(answers[:, -hierarchy.n_leaves :]), answers)

    return measure(work)


def run(data: Path) -> list[Row]:
    rows = []

    def add(part: str, ours: Timing, peer_name: str, peer: Timing, target: str) -> None:
        agrees = ours.result and peer.result
        rows.append(Row(part, ours, peer_name, peer, target, "regions add up", agrees))

    for name in (name for name, file in STUDIES.items() if (data / file).is_file()):
        people, workload = problem(data, name)
        if not rows:
            for mechanism in (TopDownTables(), ZcdpTopDown()):
                timed(mechanism, people, workload)  # loads the compiled code
        part, ours = f"topdown_tables, {name}", timed(TopDownTables(), people, workload)
        add(part, ours, "topdown_zcdp", timed(ZcdpTopDown(), people, workload), "60 s")
        with_margins = timed(TopDownTables(), people, workload, margins=True)
        add(f"{part}, with margins", with_margins, "without", ours, "≥ 0.17×")
        if name == "census_blocks":
            larger = timed(TopDownTables(), copies(people, 10), workload)
            add(f"{part}, ten copies", larger, "one, multiplied", ours.scaled(10), "about 1×")
    return rows
