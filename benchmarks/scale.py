"""Growth with rows and regions. Each peer is the smaller case multiplied up, so 1× is linear."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import popbench
from benchmarks import inputs
from benchmarks.harness import Row, Timing, measure
from popbench.data.hierarchy import Hierarchy
from popbench.mechanisms.mst import MST
from popbench.mechanisms.topdown import PaperTopDown
from popbench.usage import peak_mib

LIMIT_MIB = 4096


def grown(people: popbench.Population, rows: int, regions: int) -> popbench.Population:
    """Each row repeated, and each region split at random."""
    old = people.schema.hierarchy
    leaves = [(f"{leaf[0]}-{part}",) for leaf in old.leaves for part in range(regions)]
    schema = replace(people.schema, hierarchy=Hierarchy.from_leaves(old.columns, leaves))
    region = np.tile(people.region, rows) * regions
    region += np.random.default_rng(0).integers(regions, size=len(region))
    return popbench.Population(schema, np.tile(people.codes, rows), region)


def topdown_and_mst(data: Path, name: str, rows: int = 1, regions: int = 1) -> Timing:
    """Both releases and their answers. The memory is the whole process's, reading included."""

    def work(people: popbench.Population) -> int:
        workload = popbench.Workload(people.schema, inputs.workload(data, name).queries)
        for mechanism in (PaperTopDown(), MST()):
            rng = np.random.default_rng(0)
            popbench.make_release(mechanism, people, workload, inputs.BUDGET, rng).answer(workload)
        return len(people)

    people = inputs.population(data, name)
    work(people.take(np.arange(100)))
    people = grown(people, rows, regions) if rows * regions > 1 else people
    return replace(measure(lambda: work(people)), peak_mib=peak_mib())


def solve_leaves(fanout: int) -> Timing:
    """One query on a three-level tree with a free root; the result says if it is consistent."""
    parents = np.concatenate([[-1], np.zeros(1000, int), np.repeat(np.arange(1, 1001), fanout)])
    rng = np.random.default_rng(0)
    leaves = rng.poisson(rng.lognormal(1, 2, (1000, fanout)))
    truth = np.concatenate([[leaves.sum()], leaves.sum(axis=1), leaves.ravel()])
    noisy = (truth + rng.integers(-20, 21, len(truth)))[None]
    popbench.consistent_counts(noisy[:, :3], [-1, 0, 1])
    timing = measure(lambda: popbench.consistent_counts(noisy, parents, rng=rng)[0])
    sums = np.bincount(parents[1:], timing.result[1:])
    valid = timing.result.min() >= 0 and np.array_equal(sums, timing.result[:1001])
    return replace(timing, result=bool(valid), peak_mib=peak_mib())


def in_new_process(work, *arguments) -> Timing:
    # A fresh process from the fork server does not inherit this one's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def beside_linear(part: str, large: Timing, small: Timing, factor: float) -> Row:
    linear = replace(small.scaled(factor), peak_mib=small.peak_mib * factor)
    agrees = bool(large.result) and large.peak_mib <= min(linear.peak_mib, LIMIT_MIB)
    check = "memory linear at worst, and under 4 GiB"
    return Row(part, large, f"the small case × {factor:.3g}", linear, "1×", check, agrees)


def run(data: Path) -> list[Row]:
    base, rows, regions, nation = (
        in_new_process(topdown_and_mst, data, *case)
        for case in [("ny24",), ("ny24", 10), ("ny24", 1, 10), ("all24",)]
    )
    small, large = (in_new_process(solve_leaves, fanout) for fanout in (100, 1000))
    nodes = inputs.population(data, "all24").schema.hierarchy.n_nodes
    growth = nodes / inputs.population(data).schema.hierarchy.n_nodes
    everyone = f"TopDown and MST, all24: {nation.result:,} rows, {nodes:,} regions"
    return [
        beside_linear("TopDown and MST, 10 × the rows", rows, base, 10),
        beside_linear("TopDown and MST, 10 × the regions", regions, base, 10),
        beside_linear(everyone, nation, base, max(growth, nation.result / base.result)),
        beside_linear("exact solver, a million leaves", large, small, 10),
    ]
