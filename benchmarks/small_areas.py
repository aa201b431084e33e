"""Fusion beside topdown_tables on real tables: errors, bias by true size, enclaves and coverage.

python -m benchmarks.small_areas DATA [blocks16] [blocks252] [office] [--seeds N] [--epsilons E ...]

Both mechanisms get the same seeds. Where they measure the same tables, they so get the same noise.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from benchmarks.topdown_tables import DELTA, problem
from popbench.config.study import WorkloadConfig
from popbench.data.schema import Feature, Schema
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.registry import mechanism_class
from popbench.metrics.small_groups import enclaves, majorities, majorities_kept
from popbench.usage import limit_threads

SIZES = (0, 1, 5, 10, 25, 100)


def blocks252(data: Path) -> tuple[popbench.Population, popbench.Workload]:
    """The Census's own cells: Hispanic or not, adult or not, and 63 combinations of races."""
    regions = problem(data, "census_blocks")[0].schema.hierarchy
    cells = pd.read_parquet(data / "blocks" / "ri_2010_cells.parquet")
    leaves = pd.Index(["44" + county + tract + block for county, tract, _, block in regions.leaves])
    values = {"hispanic": range(2), "adult": range(2), "cenrace": range(1, 64)}
    features = tuple(Feature(name, tuple(map(str, own))) for name, own in values.items())
    codes = np.repeat([cells[name] - own[0] for name, own in values.items()], cells["count"], 1)
    region = leaves.get_indexer(cells["GEOID"].astype(str)).repeat(cells["count"])
    people = popbench.Population(Schema(features, regions), codes, region)
    tables = ["hispanic by cenrace", "hispanic by adult by cenrace", {"name": "total", "by": []}]
    return people, own_workload(people.schema, WorkloadConfig(tables=tables))


PROBLEMS = {
    "blocks16": lambda data: problem(data, "census_blocks"),
    "blocks252": blocks252,
    "office": lambda data: problem(data, "office_tables"),
}


def scores(people, workload, kind: str, epsilon: float, seed: int) -> dict[str, np.ndarray]:
    """Each score as (numerators, denominators), to be summed over seeds."""
    schema, regions = people.schema, people.schema.hierarchy
    budget, rng, began = (
        popbench.Budget(epsilon, DELTA),
        np.random.default_rng(seed),
        time.process_time(),
    )
    made = popbench.make_release(
        mechanism_class(kind)(), people, workload, budget, rng, margins=True
    )
    found = {"seconds": np.array([[time.process_time() - began], [1]])}

    def add(name: str, classes: np.ndarray, values, bases, size: int) -> None:
        both = (np.broadcast_to(each, classes.shape).ravel() for each in (values, bases))
        found[name] = found.get(name, 0) + np.array(
            [np.bincount(classes.ravel(), each, size) for each in both]
        )

    for table in workload.tables:
        rows, n_nodes = popbench.Workload(schema, table.rows), table.n_nodes(schema)
        true, released, low, high = (
            each[:, :n_nodes]
            for each in (popbench.count(people, rows), made.answer(rows), *made.interval(rows))
        )
        depth = np.broadcast_to(regions.depths[:n_nodes], true.shape)
        size, is_leaf = np.digitize(true, SIZES[1:]), depth == regions.n_levels - 1
        covered = (low <= true) & (true <= high)
        add("squared error", depth, (released - true) ** 2, 1, regions.n_levels)
        add("bias", size, (released - true) * is_leaf, true * is_leaf, len(SIZES))
        add("coverage", size, covered, 1, len(SIZES))
        if table is workload.tables[0]:  # its cells are the groups
            true, released, covered, is_leaf = map(
                table.without_margins, (true, released, covered, is_leaf)
            )
            is_enclave, one = enclaves(true, regions.parents) & is_leaf, np.zeros(true.shape, int)
            add("enclaves", one, (released - true) * is_enclave, true * is_enclave, 1)
            add("enclaves covered", one, covered & is_enclave, is_enclave, 1)
            add(
                "majorities",
                one,
                majorities_kept(true, released) & is_leaf,
                majorities(true) & is_leaf,
                1,
            )
    return found


def report(name: str, data: Path, epsilons: list[float], seeds: int) -> None:
    people, workload = PROBLEMS[name](data)
    levels = ["all", *people.schema.hierarchy.columns]
    groups = ["enclaves", "majorities", "enclaves covered"] if name != "office" else []
    columns = [*levels, "bias 10–24", "bias 25–99", "bias 100+", *groups, "least coverage", "CPU s"]
    print(f"\n{name}, {seeds} seeds\n| ε | mechanism | {' | '.join(columns)} |")
    for epsilon in epsilons:
        for kind in ("fusion", "topdown_tables"):
            runs = [scores(people, workload, kind, epsilon, seed) for seed in range(seeds)]
            sums = {key: sum(run[key] for run in runs) for key in runs[0]}
            mean = {key: top / np.maximum(bottom, 1) for key, (top, bottom) in sums.items()}
            shares = [*mean["bias"][3:], *(mean[key][0] for key in groups), mean["coverage"].min()]
            cells = [f"{error:.4g}" for error in np.sqrt(mean["squared error"])]
            cells += [*(f"{share:.1%}" for share in shares), f"{mean['seconds'][0]:.1f}"]
            print(f"| {epsilon:g} | {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.125, 1, 4, 11.5])
    arguments = parser.parse_args()
    limit_threads(1)
    for each in arguments.problems:
        report(each, arguments.data, arguments.epsilons, arguments.seeds)
