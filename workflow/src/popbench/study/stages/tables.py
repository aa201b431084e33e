"""The job that gathers every batch's scores into the result tables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from popbench.common.result_tables import RESULT_TABLES
from popbench.data.population import Population
from popbench.datasets import origins
from popbench.io.files import read_json, write_json, write_text
from popbench.io.tables import write_table
from popbench.metrics.errors import DIFFERENCE_EDGES, Row, histogram
from popbench.study.plan import Plan
from popbench.study.provenance import CONFIDENTIAL, FORMAT_VERSION, provenance
from popbench.study.stored import load_errors, load_rows

COLUMNS = {name: list(table.columns) for name, table in RESULT_TABLES.items()}


def write_tables(plan: Plan) -> None:
    rows: dict[str, list[Row]] = defaultdict(list)
    ledgers = []
    for batch in plan.batches.values():
        key = {"dataset": batch.dataset, "mechanism": batch.mechanism, "epsilon": batch.epsilon}
        for table, found in load_rows(plan.scores(batch)).items():
            for row in found:
                if table == "guarantees":
                    row["guaranteed_epsilon"] = row.pop("epsilon")
                    row["unprotected"] += origins.caveats(plan.study, batch.dataset)
                    ledgers += [key | row] if row["seed"] == 0 else []
                    row = {name: value for name, value in row.items() if name != "ledger"}
                rows[table].append(key | row)
    rows["paired_histogram"] = list(_paired_histograms(plan))
    rows["workloads"] = list(_workloads(plan))
    frames = {table: pd.DataFrame(rows[table], columns=names) for table, names in COLUMNS.items()}
    frames["map_answers"] = _one_row_for_each_region(plan, frames["map_answers"])
    whole = dict.fromkeys(["asked", "bound", "attained", "loose"], "Int64")
    frames["workloads"] = frames["workloads"].astype(whole)
    for table, frame in frames.items():
        write_table(frame, plan.tables / f"{table}.csv")
    stored = {"format_version": FORMAT_VERSION, "guarantees": ledgers}
    write_json(plan.tables / "guarantees.json", stored)
    write_json(plan.tables / "study.json", provenance(plan))
    write_text(plan.tables / "CONFIDENTIAL.txt", f"{CONFIDENTIAL}\n")
    # Apart from the tables, which are the same on every run.
    write_table(pd.DataFrame(rows["timings"]).round(3), plan.results / "timings.csv")


def _paired_histograms(plan: Plan) -> Iterator[Row]:
    """|first's error| − |second's error| for each query and node, seed by seed."""
    names = plan.study.run.paired
    places: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    for batch in plan.batches.values():
        for index, label in enumerate(batch.workloads if batch.mechanism in names else ()):
            for seed in batch.seeds:
                place = (plan.scores(batch), index, seed)
                places[batch.dataset, batch.epsilon, seed, label][batch.mechanism] = place
    k_of = {(row["dataset"], row["workload"]): row["k"] for row in _workloads(plan)}
    for (dataset, epsilon, seed, label), by_name in places.items():
        first, second = (load_errors(*by_name[n]) if n in by_name else None for n in names)
        if first is not None and second is not None:
            key = (dataset, *names, epsilon, seed, label, k_of[dataset, label])
            for row in histogram(first - second, DIFFERENCE_EDGES):
                yield dict(zip(COLUMNS["paired_histogram"], key, strict=False)) | row


def _workloads(plan: Plan) -> Iterator[Row]:
    batches = plan.batches.values()
    bounds = {path for batch in batches for path in plan.bounds_for(batch)}
    for dataset, label in dict.fromkeys((b.dataset, w) for b in batches for w in b.workloads):
        config, queries = plan.workloads[label], read_json(plan.workload(dataset, label))
        bound = plan.bound(dataset, label)
        yield {
            "dataset": dataset,
            "workload": label,
            "k": max(map(len, queries["in"])),
            "draw": config.draw if config.is_random else "own",
            "asked": config.queries,
            "queries_in": len(queries["in"]),
            "queries_out": len(queries["out"]),
            **(read_json(bound) if bound in bounds else {}),
        }


def _one_row_for_each_region(plan: Plan, maps: pd.DataFrame) -> pd.DataFrame:
    if maps.empty:
        return maps
    regions = {}
    for dataset in maps["dataset"].unique():
        leaves = Population.load(plan.population(dataset)).schema.hierarchy.leaves
        regions[dataset] = np.array([" / ".join(path) or "all" for path in leaves], dtype=object)
    maps["region"] = [regions[dataset] for dataset in maps["dataset"]]
    return maps.explode(["region", "truth", "answer"]).astype({"truth": int, "answer": int})
