"""The job that gathers every batch's scores into the result tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product, repeat
from typing import Any

import pandas as pd
import pyarrow as pa

from popbench.common.result_tables import FORMAT_VERSION, METRICS, RESULT_TABLES
from popbench.config.writing import config_text
from popbench.datasets import origins
from popbench.errors import PopbenchError
from popbench.io.files import read_json, write_json, write_text
from popbench.io.tables import write_table
from popbench.metrics.comparison import Row
from popbench.metrics.errors import DIFFERENCE_EDGES, histogram
from popbench.progress import with_progress
from popbench.study.census_target import target_lines
from popbench.study.faults import failure_in, incomplete
from popbench.study.plan import Batch, StudyPlan
from popbench.study.provenance import CONFIDENTIAL, provenance
from popbench.study.stored import load_errors, load_rows

_TYPES = {str: pa.string(), bool: pa.bool_(), float: pa.float64()}  # any other is whole numbers


def run(plan: StudyPlan) -> None:
    batches = [batch for batch in plan.batches.values() if failure_in(plan.scores(batch)) is None]
    if (failed := incomplete(plan)) and all(plan.mechanisms[b.mechanism].baseline for b in batches):
        raise PopbenchError(
            "No mechanism has results. '{mechanism}' failed on '{dataset}'. {reason}".format(
                **failed[0]
            )
        )
    parts: dict[str, list[pa.Table]] = defaultdict(list)
    guarantees, timings = [], []
    for batch in with_progress(batches, "Gathering scores"):
        epsilon = batch.epsilon if plan.mechanisms[batch.mechanism].uses_epsilon else None
        key = {"dataset": batch.dataset, "mechanism": batch.mechanism, "epsilon": epsilon}
        scores = load_rows(plan.scores(batch))
        released = plan.as_released(batch.dataset, batch.mechanism)
        if batch.attacked:
            rows = [key | row for row in scores["error_and_risk"]]
            parts["error_and_risk"].append(_typed("error_and_risk", rows))
            if epsilon is None or epsilon in plan.study.run.epsilons:
                parts["risk"].append(_typed("risk", (row for row in rows if row["configured"])))
            continue
        for name in METRICS:
            rows = [{**key, **r, "as_released": r["workload"] == released} for r in scores[name]]
            parts[name] += [_typed(name, rows)] if rows else []
        caveats = origins.caveats(plan.study, batch.dataset)
        for row in scores["guarantees"]:
            row["guaranteed_epsilon"] = row.pop("epsilon")
            row["unprotected"] += caveats
            guarantees.append({**key, **row, **({"ledger": None} if row["seed"] else {})})
        timings += [key | row for row in scores["timings"]]
    batches = [batch for batch in batches if not batch.attacked]
    workloads = list(_workloads(plan, batches))
    parts["workloads"] = [_typed("workloads", workloads)]
    parts["guarantees"] = [_typed("guarantees", guarantees)]
    parts["paired_histogram"] = [_typed("paired_histogram", _pairs(plan, batches, workloads))]
    for name in RESULT_TABLES:
        whole = pa.concat_tables(parts.pop(name, None) or [_typed(name, [])])
        frame = whole.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        write_table(frame, plan.tables / f"{name}.csv")
        for dataset in plan.study.run.datasets if name == "largest_group" else ():
            levels = read_json(plan.dataset_facts(dataset))["levels"]
            for line in target_lines(dataset, levels, frame):
                print(line)
    ledgers = [row for row in guarantees if row["seed"] == 0]
    stored = {"format_version": FORMAT_VERSION, "guarantees": ledgers}
    write_json(plan.tables / "guarantees.json", stored)
    study = provenance(plan)
    # What a release states outranks what its mechanism declares.
    for name in {row["mechanism"] for row in guarantees if row["accounting"] == "none"}:
        study["mechanisms"][name]["accounting"] = "none"
    write_json(plan.tables / "study.json", study)
    write_text(plan.tables / "config.yaml", config_text(plan.study))
    write_text(plan.tables / "CONFIDENTIAL.txt", f"{CONFIDENTIAL}\n")
    # Apart from the tables, which are the same on every run.
    write_table(pd.DataFrame(timings).round(3), plan.results / "timings.csv")


def _typed(table: str, rows: Iterable[Row]) -> pa.Table:
    declared = RESULT_TABLES[table].columns
    lines: list[tuple[Any, ...]] = []
    for row in rows:
        cells = tuple(map(row.get, declared))
        if list in map(type, cells):
            lines += zip(*(c if isinstance(c, list) else repeat(c) for c in cells), strict=False)
        else:
            lines.append(cells)
    columns = list(zip(*lines, strict=True)) or [()] * len(declared)
    types = (_TYPES.get(kind, pa.int64()) for kind in declared.values())
    return pa.table(list(map(pa.array, columns, types)), names=list(declared))


def _pairs(plan: StudyPlan, batches: list[Batch], workloads: list[Row]) -> Iterator[Row]:
    """|first's error| − |second's error| for each query and node, seed by seed."""
    run, names = plan.study.run, plan.study.run.paired
    places: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    for batch in batches:
        for index, label in enumerate(batch.workloads if batch.mechanism in names else ()):
            once = not plan.mechanisms[batch.mechanism].uses_epsilon
            for epsilon, seed in product(run.epsilons if once else [batch.epsilon], batch.seeds):
                place = (plan.scores(batch), index, seed)
                places[batch.dataset, epsilon, seed, label][batch.mechanism] = place
    k_of = {(row["dataset"], row["workload"]): row["k"] for row in workloads}
    for (dataset, epsilon, seed, label), by_name in places.items():
        first, second = (load_errors(*by_name[n]) if n in by_name else None for n in names)
        if first is not None and second is not None:
            key = (dataset, *names, epsilon, seed, label, k_of[dataset, label])
            for row in histogram(first - second, DIFFERENCE_EDGES):
                yield dict(zip(RESULT_TABLES["paired_histogram"].columns, key, strict=False)) | row


def _workloads(plan: StudyPlan, batches: list[Batch]) -> Iterator[Row]:
    bounds = {path for batch in batches for path in plan.bounds_for(batch)}
    for dataset, label in dict.fromkeys((b.dataset, w) for b in batches for w in b.workloads):
        first, *others = plan.workloads[label]
        stored, bound = read_json(plan.workload(dataset, label)), plan.bound(dataset, label)
        yield {
            "dataset": dataset,
            "workload": label,
            "k": max(map(len, stored["in"]["queries"])),
            "draw": first.draw if first.is_random and not others else "own",
            "asked": None if others else first.queries,
            "queries_in": len(stored["in"]["queries"]),
            "queries_out": len(stored["out"]["queries"]),
            **(read_json(bound) if bound in bounds else {}),
        }
