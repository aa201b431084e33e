"""A real census: Rhode Island's 252 cells, the same with 2,016, and a simulated nation.

python -m benchmarks.census DATA errors [--runs N]     errors by level and area, and coverage
python -m benchmarks.census DATA cost [--peer CHECKOUT]   time, memory and files of the command
python -m benchmarks.census DATA nation --blocks N [N ...] [--cores N]

All are unseeded, at the Census's own noise. The peer is a checkout of an earlier release.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import popbench
from benchmarks.simulated_census import write_simulated_census
from popbench.datasets.constraints import read_areas
from popbench.datasets.sources import load_counts
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.engine.intervals import bounds
from popbench.mechanisms.registry import mechanism_class
from popbench.usage import limit_threads

EPSILON, DELTA = 11.5, 1e-10
LEVELS = ["county", "tract", "block_group", "block"]
GEOGRAPHIES = ["town", "house"]


def write_rhode_island(data: Path, out: Path) -> Path:
    """The 252 cells as a table of counts, which earlier releases can read too."""
    out.mkdir(parents=True, exist_ok=True)

    def with_levels(table: pd.DataFrame) -> pd.DataFrame:
        code = table["GEOID"].astype(str).str
        digits = dict(zip(LEVELS, [code[2:5], code[5:11], code[11], code[11:]], strict=True))
        return table.drop(columns="GEOID").assign(**digits)

    cells = with_levels(pd.read_parquet(data / "blocks" / "ri_2010_cells.parquet"))
    cells.to_parquet(out / "cells.parquet")
    blocks = with_levels(pd.read_csv(data / "blocks" / "ri_2010_areas.csv", dtype=str))
    blocks[[*LEVELS, *GEOGRAPHIES]].to_csv(out / "blocks.csv", index=False)
    blocks[blocks["habitable"] == "1"][LEVELS].to_csv(out / "inhabitable.csv", index=False)
    values = {"hispanic": [0, 1], "adult": [0, 1], "cenrace": list(range(1, 64))}
    dataset = {
        "source": {"kind": "table", "path": str(out / "cells.parquet"), "count": "count"},
        "delta": DELTA,
        "hierarchy": [{"column": name, "file": str(out / "blocks.csv")} for name in LEVELS],
        "inhabited": str(out / "inhabitable.csv"),
        "features": {name: {"values": own} for name, own in values.items()},
    }
    tables = [{"name": "total", "by": []}, "hispanic by cenrace", "hispanic by adult by cenrace"]
    run = {"datasets": ["census"], "workloads": [{"name": "census", "tables": tables}]}
    (path := out / "census.yaml").write_text(
        yaml.safe_dump({"datasets": {"census": dataset}, "run": run}, sort_keys=False)
    )
    return path


def errors_of(people, tables, kind: str, geographies) -> dict[str, float]:
    """The mean error of a place's population, and the summed error of its cells."""
    schema, regions = people.schema, people.schema.hierarchy
    workload = own_workload(schema, tables)
    mechanism, budget = mechanism_class(kind)(), popbench.Budget(EPSILON, DELTA)
    made = popbench.make_release(mechanism, people, workload, budget, margins=True)
    cells = popbench.Workload(schema, workload.tables[-1].cells)
    true = popbench.count(people, cells)
    errors = made.answer(cells) - true
    places = {
        name: errors[:, regions.level(depth)][:, schema.inhabited_nodes[regions.level(depth)]]
        for depth, name in enumerate(["state", *LEVELS])
    }
    held = []
    for geography in geographies:
        errors_in, true_in = (
            each[:, -regions.n_leaves :] @ geography.members.T for each in (errors, true)
        )
        places[geography.column] = errors_in
        found = made.output.margins.parts_of((), cells.queries, geography.members)
        low, high = bounds(found[0][0], found[1][0], true_in + errors_in)
        held.extend(((low <= true_in) & (true_in <= high))[true_in >= 10])
    return {
        **{f"people: {name}": np.abs(own.sum(axis=0)).mean() for name, own in places.items()},
        **{f"cells: {name}": np.abs(own).sum(axis=0).mean() for name, own in places.items()},
        "areas' counts of 10 or more in their intervals, %": 100 * np.mean(held),
    }


def errors(data: Path, scratch: Path, runs: int) -> None:
    study = popbench.load_config(write_rhode_island(data, scratch))
    people, found = load_counts(study, "census"), {}
    file, regions = str(scratch / "blocks.csv"), people.schema.hierarchy
    geographies = [read_areas(file, column, regions, "") for column in GEOGRAPHIES]
    trials = [("topdown_census", []), ("topdown_tables", []), ("fusion", [])]
    trials += [(kind, geographies[1:]) for kind in ("topdown_tables", "fusion")]
    trials += [("fusion", geographies[:1]), ("fusion", geographies)]
    for kind, declared in trials:
        own = replace(people, schema=replace(people.schema, areas=tuple(declared)))
        each = [errors_of(own, study.run.workloads[0], kind, geographies) for _ in range(runs)]
        found[" + ".join([kind, *(g.column for g in declared)])] = pd.DataFrame(each).mean()
    total, *others = (tables := study.run.workloads[0]).tables
    tables = tables.model_copy(
        update={"tables": [total.model_copy(update={"priority": 6}), *others]}
    )
    each = [errors_of(people, tables, "fusion", geographies) for _ in range(runs)]
    found["fusion, total at priority 6"] = pd.DataFrame(each).mean()
    print(pd.DataFrame(found).round(1).to_string())


def cost_of(config: Path, out: Path, *flags: str, checkout: Path | None = None) -> dict[str, float]:
    """CPU seconds of the whole command, the peak of its largest process, and its files."""
    source = {"PYTHONPATH": str(checkout / "workflow" / "src")} if checkout else {}
    command = [sys.executable, "-m", "popbench", "release", config, "--epsilon", str(EPSILON)]
    began = time.monotonic()
    with open(out.with_suffix(".log"), "w") as log:
        child = subprocess.Popen(
            [*command, "--out", out, *flags], env=os.environ | source, stdout=log, stderr=log
        )
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(out.with_suffix(".log").read_text())
    return {
        "CPU s": used.ru_utime + used.ru_stime,
        "wall s": time.monotonic() - began,
        "peak GB": used.ru_maxrss / 1e6,
        "files MB": sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6,
    }


def cost(data: Path, scratch: Path, peer: Path | None) -> None:
    configs = {
        "252": write_rhode_island(data, scratch / "252"),
        "2,016, simulated": write_simulated_census(data, scratch / "2016"),
    }
    found = {}
    for kind in ("fusion", "topdown_tables"):
        flags = ["--mechanism", kind]
        for cells, config in configs.items():
            for more in ([], ["--margins"]):
                out, name = scratch / str(len(found)), " ".join([kind, cells, *more])
                found[name] = cost_of(config, out, *flags, *more, "--format", "parquet")
        if peer:
            out = scratch / str(len(found))
            found[f"{kind} 252, peer"] = cost_of(configs["252"], out, *flags, checkout=peer)
    print(pd.DataFrame(found).T.round(2).to_string())


def nation(data: Path, scratch: Path, sizes: list[int], cores: int) -> None:
    flags = ["--mechanism", "fusion", "--format", "parquet", "--cores", str(cores)]
    for blocks in sizes:
        config = write_simulated_census(data, scratch / f"simulated{blocks}", blocks)
        found = cost_of(config, scratch / str(blocks), *flags)
        found["core-hours for 8 million, projected"] = found["CPU s"] * 8e6 / blocks / 3600
        print(
            f"{blocks:,} simulated blocks:", {k: round(v, 2) for k, v in found.items()}, flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["errors", "cost", "nation"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--blocks", type=int, nargs="+", default=[250_000, 1_000_000])
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    limit_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        if given.part == "errors":
            errors(given.data, Path(folder), given.runs)
        elif given.part == "cost":
            cost(given.data, Path(folder), given.peer)
        else:
            nation(given.data, Path(folder), given.blocks, given.cores)
