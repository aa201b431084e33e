"""topdown_tables: its time beside topdown_zcdp's, and as a script its errors and margins.

python -m benchmarks.topdown_tables DATA [census_blocks] [office_tables] [--seeds N]
    [--mechanisms NAME ...]
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np

import popbench
from benchmarks.harness import Row, Timing, measure
from popbench.config.loading import load_config
from popbench.data.hierarchy import Hierarchy
from popbench.datasets.workloads import study_workloads
from popbench.mechanisms.registry import mechanism_class
from popbench.mechanisms.topdown import ZcdpTopDown
from popbench.mechanisms.topdown_tables import TopDownTables
from popbench.study.job import limit_threads

STUDIES = {"census_blocks": "blocks/ri_2010.csv", "office_tables": "acs2024/p_36.parquet"}
EPSILONS = (0.125, 1, 10)
DELTA = 1e-10
SIZE_CLASSES = (1, 10, 100, 1_000, 10_000)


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


def tally(mechanism, people, workload, epsilon: float, seeds: int) -> np.ndarray:
    """Rows, errors, covered rows and half-widths, summed by level and class of released size."""
    schema, depths = people.schema, people.schema.hierarchy.depths
    sums = np.zeros((4, schema.hierarchy.n_levels, len(SIZE_CLASSES) + 1))
    sheets = [popbench.Workload(schema, table.rows) for table in workload.tables]
    truths = [popbench.count(people, sheet) for sheet in sheets]
    budget, margins = popbench.Budget(epsilon, DELTA), mechanism.gives_margins
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        made = popbench.make_release(mechanism, people, workload, budget, rng, margins=margins)
        cells = made.answer(workload)
        for table, sheet, truth in zip(workload.tables, sheets, truths, strict=True):
            released, n = table.with_margins(cells[workload.cells_of(table)]), table.n_nodes(schema)
            low, high = made.interval(sheet) or (released, released)
            place = (depths * sums.shape[2] + np.digitize(released, SIZE_CLASSES))[:, :n].ravel()
            covered = (low <= truth) & (truth <= high)
            terms = np.ones(truth.shape), np.abs(released - truth), covered, (high - low) / 2
            for total, term in zip(sums, terms, strict=True):
                total += np.bincount(place, term[:, :n].ravel(), total.size).reshape(total.shape)
    return sums


def report(data: Path, name: str, kinds: list[str], seeds: int) -> None:
    people, workload = problem(data, name)
    levels = ["all", *people.schema.hierarchy.columns, "released counts of 100 or more"]
    print(f"\n{name}, {seeds} seeds\n| ε | mechanism | {' | '.join(levels)} |")
    margins = [
        "| ε | mechanism | coverage | worst level | worst size class | half-width | allowed |"
    ]
    for epsilon, kind in itertools.product(EPSILONS, kinds):
        mechanism = mechanism_class(kind)()
        sums = tally(mechanism, people, workload, epsilon, seeds)
        rows, wrong, covered, _ = sums
        errors = [*wrong.sum(axis=1) / rows.sum(axis=1), wrong[:, 3:].sum() / rows[:, 3:].sum()]
        print(f"| {epsilon:g} | {kind} |", *(f"{error:.2f} |" for error in errors), flush=True)
        _, error, coverage, half = sums.sum(axis=(1, 2)) / rows.sum()
        by_level = covered.sum(axis=1) / rows.sum(axis=1)
        filled = rows.sum(axis=0) > 0
        by_size = covered.sum(axis=0)[filled] / rows.sum(axis=0)[filled]
        shares = " | ".join(f"{share:.1%}" for share in (coverage, by_level.min(), by_size.min()))
        if mechanism.gives_margins:
            margins.append(
                f"| {epsilon:g} | {kind} | {shares} | {half:.1f} | {3 * error + 1:.1f} |"
            )
    print("", *margins, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--mechanisms", nargs="+", default=["topdown_zcdp", "topdown_tables"])
    arguments = parser.parse_args()
    limit_threads(1)
    for study_name in arguments.studies:
        report(arguments.data, study_name, arguments.mechanisms, arguments.seeds)
