"""A made-up study of named tables, scored against a target. Every number follows from a formula."""

import itertools
from collections import defaultdict

import pandas as pd
from made_up_study import ERRORS, dataset, workload, write_study

from popbench.common.result_tables import RESULT_TABLES
from popbench.io.files import read_json, write_json
from popbench.io.tables import write_table

TABLES = {"age by sex": 1.0, "work": 1.2, "language": 3.0}  # how hard each is
REGIONS = {"Ash": 40, "Birch": 300, "Cedar": 900, "Dale": 2_500, "Elm": 40_000}
# The level, true size, number of counts, bias and coverage.
SIZES = [(0, 100, 100, 0, 0.8), (1, 0, 38_650, 0.3, 1), (1, 10, 900, -1.5, 0.93)]


def usual_scores(mechanism, epsilon, table, level):
    """Fusion misses 12/√ε large counts in 300 in an easy table by county, and fewer at the root."""
    error = ERRORS.get(mechanism, ERRORS["fusion"])(epsilon, 400)
    missed = error * TABLES.get(table, 1) / (300 if level else 3000)
    return {"mean_abs_error": error, "share": max(1 - missed, 0)}


def write_office(
    results_dir,
    mechanisms=("fusion", "mst", "topdown", "zeros"),
    *,
    epsilons=(0.125, 1.0, 3.0),
    scores=lambda *place: {},
    tables=TABLES,
    regions=REGIONS,
    name="town",
    facts=None,
    seeds=3,
    more_workloads=(),
    study=None,
    groups=lambda mechanism, epsilon: {},
    **options,
):
    """`scores(mechanism, ε, table, level)` overrides columns of table_errors, or its `share`.

    `groups(mechanism, ε)` overrides columns of small_groups.
    """
    folder = write_study(
        results_dir,
        mechanisms,
        datasets={name: facts or dataset("Town")},
        workloads=[workload(queries=400, draw="own"), *more_workloads],
        epsilons=epsilons,
        seeds=seeds,
        **options,
    )
    rows = defaultdict(list)
    for mechanism, epsilon, seed in itertools.product(mechanisms, epsilons, range(seeds)):
        key = {"dataset": name, "mechanism": mechanism, "epsilon": epsilon, "seed": seed}
        key |= {"workload": "own", "as_released": True}
        for table, level in itertools.product(tables, (0, 1)):
            place = mechanism, epsilon, table, level
            row = {"counts": 20_000, "mean_count": 300 if level else 1500, "large_counts": 10_000}
            row |= usual_scores(*place) | scores(*place)
            share = row["share"][seed] if isinstance(row["share"], list) else row["share"]
            row["large_within"] = round(share * row["large_counts"])
            rows["table_errors"].append(key | row | {"table": table, "level": level})
        error = usual_scores(mechanism, epsilon, "", 1)["mean_abs_error"]
        for table, found in _other_rows(mechanism, seed, error, regions, next(iter(tables))):
            rows[table].append(key | found)
        has_margins = mechanism == "fusion"
        group = {"table": next(iter(tables)), "feature": "language", "group": "Welsh", "level": 1}
        group |= {"overall_share": 0.05, "enclaves": 40, "mean_count": 50, "bias": -2}
        group |= {"mean_abs_error": error, "rms_error": 2 * error, "majorities": 48}
        group |= {"majorities_kept": 45, "coverage": 0.88 if has_margins else None}
        rows["small_groups"].append(key | group | groups(mechanism, epsilon))
        for level, size, counts, bias, held in SIZES:
            row = {"level": level, "size_from": size, "counts": counts, "bias": bias}
            row |= {"mean_abs_error": error, "rms_error": 2 * error}
            rows["by_true_size"].append(key | row | {"coverage": held if has_margins else None})
    for table, found in rows.items():
        columns = list(RESULT_TABLES[table].columns)
        write_table(pd.DataFrame(found, columns=columns), folder / f"{table}.csv")
    stored = read_json(folder / "study.json")
    stored |= {"target": {"within": 0.1, "min_count": 100, "share": 0.9}, "margins": True}
    for mechanism, about in stored["mechanisms"].items():
        about["gives_margins"] = mechanism == "fusion"
    write_json(folder / "study.json", stored | (study or {}))
    (folder / "config.yaml").write_text("{}")
    return folder


def _other_rows(mechanism, seed, error, regions, table):
    for region, people in regions.items():
        place = {"level": 1, "region": region, "population": people}
        large = 100 * (people >= 100)
        row = {"stands_for": 1, "counts": 200, "mean_count": people / 10, "mean_abs_error": error}
        within = round(large * max(1 - 10 * error / people, 0))
        yield "region_errors", place | row | {"large_counts": large, "large_within": within}
        shown = seed == 0 and people in sorted(regions.values())[::2]
        cells = itertools.product(["Male", "Female", "Total"], ["Child", "Adult", "Old", "Total"])
        for index, (sex, age) in enumerate(cells if shown else ()):
            truth = people // (1 if sex == "Total" else 2) // (1 if age == "Total" else 3)
            counts = {"truth": truth, "answer": truth + index}
            if mechanism == "fusion":
                counts |= {"low": truth + index - 10, "high": truth + index + 10}
            yield "example_table", place | counts | {"table": table, "row": sex, "column": age}
    failed = 940 * (mechanism == "topdown")
    yield "checks", {"check": "within_tables", "checked": 1000, "failed": failed, "worst": -failed}
    if mechanism in ("fusion", "mst"):
        failed = 30 * (mechanism == "mst")
        check = {"check": "impossible_records", "checked": 1000, "failed": failed}
        yield "checks", check | {"worst": int(failed > 0)}
    bias = 200 + seed if mechanism == "mst" else 5 * (seed - 1)
    yield "checks", {"check": "total", "checked": 1, "failed": 1, "worst": bias}
    if mechanism == "fusion":
        for level, least, counts, covered in [(0, 1000, 100, 80), (1, 10, 900, 840)]:
            row = {"level": level, "at_least": least, "counts": counts, "covered": covered}
            yield "coverage", row | {"mean_half_width": 2 * error, "mean_abs_error": error}
