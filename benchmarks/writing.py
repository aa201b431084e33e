"""Writing a release's folder for 250,000 regions, beside pandas on the same rows."""

import filecmp
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, measure
from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema
from popbench.datasets.tables import build_table
from popbench.mechanisms.base import Release, SyntheticRecords
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import guarantee_of
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SecureNoise
from popbench.queries.workload import Workload
from popbench.release.contents import MadeContents
from popbench.release.publication import Publication

BLOCKS, PEOPLE = 250_000, 2_000_000


def simulated_release() -> Publication:
    rng = np.random.default_rng(0)
    leaves = ((f"c{b // 25_000}", f"t{b // 100}", f"b{b}") for b in range(BLOCKS))
    sizes = {"race": 7, "age": 2}
    schema = Schema(
        tuple(Feature(name, tuple(map(str, range(size)))) for name, size in sizes.items()),
        Hierarchy.from_leaves(["county", "tract", "block"], leaves),
    )
    codes = np.array([rng.integers(0, size, PEOPLE) for size in sizes.values()])
    records = Population(schema, codes, rng.integers(0, BLOCKS, PEOPLE))
    tables = tuple(build_table(schema, name) for name in ("race", "age", "race by age"))
    workload = Workload(schema, tuple(cell for table in tables for cell in table.cells), tables)
    guarantee = guarantee_of(Ledger(Budget(1), "none", SecureNoise()), SecureNoise(), [])
    contents = MadeContents(workload, Release(SyntheticRecords(records), guarantee))
    about = {"popbench_version": "", "mechanism": "none", "margins": False}
    return Publication(contents, about, "Simulated blocks", True, rng, None)


def run(data: Path) -> list[Row]:
    release = simulated_release()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = measure(lambda: release.save(folder / "release"))
        frames = {"synthetic": release.records, "counts": release.counts, **release.tables}
        peer = measure(
            lambda: [f.to_csv(folder / f"{key}.csv", index=False) for key, f in frames.items()]
        )
        same = filecmp.cmp(folder / "race by age.csv", folder / "release/tables/race_by_age.csv")
    rows = sum(map(len, frames.values()))
    part = f"write, check and checksum a release of {BLOCKS:,} regions ({rows / 1e6:.0f}M rows)"
    return [Row(part, ours, "pandas to_csv, rows alone", peer, "none", "same table", same)]
