"""Result tables whose every number follows from a formula, so that tests know the truth."""

import itertools
import math

import numpy as np
import pandas as pd

from popbench.common.result_tables import FORMAT_VERSION, RESULT_TABLES
from popbench.io.files import write_json
from popbench.io.tables import write_table
from popbench.metrics.errors import DIFFERENCE_EDGES, ERROR_EDGES, histogram
from popbench.study.provenance import CONFIDENTIAL

# The tables of format version 1.
COLUMNS = {name: list(t.columns) for name, t in RESULT_TABLES.items() if not t.optional}
EPSILONS = (0.125, 0.25, 0.5, 1.0, 2.0, 3.0)
PAPER = ("topdown", "mst", "hpd_fixed", "hpd_gen", "zeros")
# Mean error from ε and the number of queries.
ERRORS = {
    "topdown": lambda e, n: 1 / e,
    "topdown_strict": lambda e, n: n / 30 / e,
    "topdown_zcdp": lambda e, n: math.sqrt(n) / e,
    "mst": lambda e, n: 30 + 2 / e,
    "aim": lambda e, n: 20 + 4 / e,
    "hpd_fixed": lambda e, n: 60 + 2 / e,
    "hpd_gen": lambda e, n: 50 + 3 / e,
    "fusion": lambda e, n: 12 / math.sqrt(e),
    "zeros": lambda e, n: 200.0,
    "independent": lambda e, n: 90 + 1 / e,
    "sample": lambda e, n: 9.0,
}
ACCOUNTING = {"topdown": "none", "sample": "none", "topdown_strict": "pure"}


def workload(k=3, queries=3196, draw="cells", unknown=None, only=None):
    unknown = (0 if draw == "own" else queries) if unknown is None else unknown
    label = "own" if draw == "own" else f"k{k}_q{queries}_{draw}"
    return label, {"k": k, "draw": draw, "queries": queries, "unknown": unknown, "only": only}


def dataset(label, **facts):
    return {
        "label": label,
        "simulated": False,
        "recipe": None,
        "paper_rows": None,
        "caveats": [],
        "rows": 1234,
        "features": {"sex": 2, "age": 9},
        "levels": ["county"],
        "regions": 8,
        "checksums": {"people.csv": "ab" * 32},
        **facts,
    }


def write_study(
    results_dir,
    mechanisms=PAPER,
    *,
    kinds=None,
    datasets=None,
    workloads=None,
    epsilons=EPSILONS,
    seeds=3,
    subgrids=None,
    errors=None,
    spread=0.01,
):
    """Seed s of n scores the formula times 1 + spread · (s − (n − 1) / 2)."""
    kinds = {name: (kinds or {}).get(name, name) for name in mechanisms}
    datasets = datasets or {"town": dataset("Town")}
    workloads = dict(workloads or [workload()])
    formulas = {name: (errors or {}).get(name) or ERRORS[kind] for name, kind in kinds.items()}
    rows = {table: [] for table in COLUMNS}
    for name, (label, load) in itertools.product(datasets, workloads.items()):
        place = {"dataset": name, "workload": label, "k": load["k"]}
        sizes = {"queries_in": load["queries"], "queries_out": load["unknown"]}
        bounds = {"bound": 130, "attained": 112, "loose": 1214}
        rows["workloads"].append({**place, "draw": load["draw"], **sizes, **bounds})
        for mechanism in load["only"] or mechanisms:
            grid, runs = (subgrids or {}).get(mechanism, (epsilons, seeds))
            for epsilon, seed in itertools.product(grid, range(runs)):
                wobble = 0 if kinds[mechanism] == "zeros" else spread * (seed - (runs - 1) / 2)
                error = formulas[mechanism](epsilon, load["queries"]) * (1 + wobble)
                key = {**place, "mechanism": mechanism, "epsilon": epsilon, "seed": seed}
                _add_release(rows, key, kinds[mechanism], error, load["unknown"])
        if {"topdown", "mst"} <= set(load["only"] or mechanisms):
            for epsilon, seed in itertools.product(epsilons, range(seeds)):
                key = {**place, "first": "topdown", "second": "mst", "epsilon": epsilon}
                differences = np.repeat([-300, -5, 0, 2], [10, 50, 35, 5])
                bins = histogram(differences, DIFFERENCE_EDGES)
                rows["paired_histogram"] += [{**key, "seed": seed, **each} for each in bins]
    tables = results_dir / "tables"
    for table, columns in COLUMNS.items():
        write_table(pd.DataFrame(rows[table], columns=columns), tables / f"{table}.csv")
    ledgers = [row for row in rows["guarantees"] if row["seed"] == 0]
    write_json(tables / "guarantees.json", {"format_version": 1, "guarantees": ledgers})
    study = {
        "format_version": FORMAT_VERSION,
        "title": None,
        "confidential": CONFIDENTIAL,
        "datasets": datasets,
        "mechanisms": {name: _mechanism(name, kind) for name, kind in kinds.items()},
        "workloads": {name: {"for_all_mechanisms": not w["only"]} for name, w in workloads.items()},
        "config": {"run": {"datasets": list(datasets), "mechanisms": list(mechanisms)}},
        "versions": {"popbench": "0.1.0"},
    }
    write_json(tables / "study.json", study)
    return tables


def _mechanism(name, kind):
    percent = float(name.partition("_")[2] or 10) if kind == "sample" else None
    return {
        "label": name,
        "kind": kind,
        "accounting": ACCOUNTING.get(kind, "zcdp"),
        "baseline": kind in ("zeros", "independent", "sample"),
        "uses_workload": kind not in ("mst", "zeros", "independent", "sample"),
        "options": {"percent": percent} if percent else {},
    }


def _add_release(rows, key, kind, error, has_unknown):
    is_tables, scores = kind.startswith("topdown"), {"accuracy": 1 / (1 + error / 30)}
    for split in ["in", "out"] if has_unknown else ["in"]:
        blank = is_tables and split == "out"
        for level, factor in {"all": 1, "0": 3, "1": 0.75}.items():
            found = {"accuracy": 0.0} if blank else {"mean_abs_error": error * factor, **scores}
            rows["errors"].append({**key, "split": split, "level": level, **found})
        groups = {"zero_total": (0, 1.0, 30), "positive_total": (280, 0.25, 70)}
        groups |= {f"size_q{q}": (50 * q, 0.5, 25) for q in range(1, 5)}
        for group, (count, accuracy, answers) in {}.items() if blank else groups.items():
            found = {"mean_abs_error": error, "accuracy": accuracy, "mean_count": count}
            rows["breakdown"].append(
                {**key, "split": split, "group": group, "answers": answers, **found}
            )
    values = np.rint(error * np.repeat([0, 0.5, 1, 3], [2, 4, 2, 2]))
    rows["error_histogram"] += [key | each for each in histogram(values, ERROR_EDGES)]
    if not is_tables and kind != "zeros":
        quality = {"ind": error / 2000, "pair": error / 1000, "corr": 1 - error / 500}
        rows["quality"].append(key | quality)
    entry = {"noise": "gaussian", "sensitivity": 1, "scale": 2, "cost": 0.25}
    promise = {
        "accounting": ACCOUNTING.get(kind, "zcdp"),
        "statement": f"The promise of {kind}.",
        "unprotected": [f"A note on {kind}.", "The schema is public."],
        "guaranteed_epsilon": key["epsilon"],
        "delta": 0.0,
        "rho": key["epsilon"] ** 2 / 2,
        "budget": 1.0,
        "spent": 0.5,
        "ledger": [{"purpose": f"column {column}", **entry} for column in range(2)],
    }
    rows["guarantees"].append(key | promise)
