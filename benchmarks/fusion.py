"""Fusion's time and memory, on unseeded releases, each in a process of its own."""

from pathlib import Path

import numpy as np

import popbench
from benchmarks.harness import Row, Timing
from benchmarks.scale import in_new_process
from benchmarks.topdown_tables import STUDIES, copies, problem, timed
from popbench.config.study import WorkloadConfig
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.registry import mechanism_class

PEOPLE = 200_000


def simulated(regions: int, widest: int) -> tuple[popbench.Population, popbench.Workload]:
    """Ten related features with uneven values, and five tables."""
    rng = np.random.default_rng(0)
    sizes = (widest, 2, 3, 5, 12, 4, 8, 2, 6, 7)
    features = tuple(Feature(f"f{i}", tuple(map(str, range(n)))) for i, n in enumerate(sizes))
    leaves = tuple((str(leaf),) for leaf in range(regions))
    schema = Schema(features, Hierarchy(("region",), leaves))
    region = rng.choice(regions, PEOPLE, p=rng.dirichlet(np.ones(regions)))
    codes, previous = [], region
    for size in sizes:
        own = (size * rng.random(PEOPLE) ** 2).astype(int)
        codes.append(previous := np.where(rng.random(PEOPLE) < 0.4, previous % size, own))
    tables = WorkloadConfig(tables=[f"f{i} by f{i + 1}" for i in range(0, 10, 2)])
    return popbench.Population(schema, np.array(codes), region), own_workload(schema, tables)


def release(
    kind: str, case: str | tuple[int, int], data: Path, times: int, margins: bool
) -> Timing:
    mechanism = mechanism_class(kind)()
    small = mechanism.model_copy(update={"steps": 2, "probes": 100} if kind == "fusion" else {})
    few, tables = simulated(3, 2)
    timed(small, few.take(np.arange(100)), tables)  # loads the compiled code
    people, workload = problem(data, case) if isinstance(case, str) else simulated(*case)
    return timed(mechanism, copies(people, times) if times > 1 else people, workload, margins)


def run(data: Path) -> list[Row]:
    rows = []

    def one(
        kind: str, case: str | tuple[int, int], times: int = 1, margins: bool = False
    ) -> Timing:
        return in_new_process(release, kind, case, data, times, margins)

    def add(part: str, ours: Timing, peer_name: str, peer: Timing, target: str) -> None:
        agrees = ours.result and peer.result
        rows.append(Row(f"fusion, {part}", ours, peer_name, peer, target, "regions add up", agrees))

    for name in (name for name, file in STUDIES.items() if (data / file).is_file()):
        add(
            name, ours := one("fusion", name), "topdown_tables", one("topdown_tables", name), "60 s"
        )
        add(f"{name}, with margins", one("fusion", name, margins=True), "without", ours, "≥ 0.17×")
        if name == "census_blocks":
            larger = one("fusion", name, times=10)
            add(f"{name}, ten copies", larger, "one, multiplied", ours.scaled(10), "about 1×")
    for part, case in {"50,000 regions": (50_000, 10), "2,000 values": (50, 2000)}.items():
        add(f"simulated, {part}", one("fusion", case), "mst", one("mst", case), "2 min")
    return rows
