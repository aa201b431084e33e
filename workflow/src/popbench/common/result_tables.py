"""The columns of every result table, for the jobs that write them and the code that reads them."""

from dataclasses import dataclass, replace
from typing import Any

FORMAT_VERSION = 1
TRUE_SIZES = (0, 1, 5, 10, 25, 100)  # the smallest true count of each class in by_true_size

# A column is str, bool, int (never blank), `int | None` or float. The last two are read as floats.
Columns = dict[str, Any]


@dataclass(frozen=True)
class ResultTable:
    columns: Columns
    # Its rows come from `rows(comparison)` in the module of its name in popbench.metrics.
    is_metric: bool = False
    # Stored results may lack the table, which is then empty, or these columns, which are blank.
    optional: bool = False
    optional_columns: tuple[str, ...] = ()
    about: str = ""  # for the manual, as are the `MEANINGS` of its columns


RELEASE: Columns = {"dataset": str, "mechanism": str, "epsilon": float, "seed": int}
RELEASE |= {"workload": str}


def _table(about: str, *shared: Columns, **own: Any) -> ResultTable:
    columns = {name: kind for part in (*shared, own) for name, kind in part.items()}
    return ResultTable(columns, about=about)


def _paper_metric(about: str, *shared: Columns, **own: Any) -> ResultTable:
    return replace(_table(about, RELEASE, *shared, **own), is_metric=True)


def _metric(about: str, *shared: Columns, **own: Any) -> ResultTable:
    table = _table(about, RELEASE, {"as_released": bool}, *shared, **own)
    return replace(table, is_metric=True, optional=True)


def _optional(about: str, *parts: Columns) -> ResultTable:
    return replace(_table(about, *parts), optional=True)


_SCORES = {"mean_abs_error": float, "accuracy": float}
_SIGNED = {"bias": float, "mean_abs_error": float, "rms_error": float, "coverage": float}
_WITHHELD = dict.fromkeys(["counts_withheld", "people_withheld", "error_of_rest"], float)
_WITHHELD |= {"mean_abs_error": float}
_ATTACK: Columns = {"attack": str, "targets": str}
_ATTACK |= dict.fromkeys(["success_in", "success_out", "advantage", "low", "high"], float)
_BIN = {"k": int, "at_most": int, "count": int}
_AGAINST_TARGET = {"counts": int, "mean_count": float, "mean_abs_error": float}
_AGAINST_TARGET |= {"large_counts": int, "large_mean_abs_error": float, "large_within": int}

RESULT_TABLES = {
    "errors": _paper_metric(
        "The paper's scores, over every cell in every region, whatever `down_to` says.",
        {"k": int, "split": str, "level": str},
        _SCORES,
    ),
    "quality": _paper_metric(
        "Synthetic records against the real ones. The region is one more column.",
        {"k": int, "ind": float, "pair": float, "corr": float},
    ),
    "breakdown": _paper_metric(
        "The paper's scores for groups of queries and regions.",
        {"k": int, "split": str, "group": str},
        _SCORES,
        answers=int,
        mean_count=float,
    ),
    "error_histogram": _paper_metric("Absolute errors on known queries.", _BIN),
    "map_answers": _paper_metric(
        "One query over the finest regions.", query=str, region=str, truth=int, answer=int
    ),
    "table_errors": _metric(
        "Errors of the published counts, totals included.",
        {"table": str, "level": str},
        _AGAINST_TARGET,
    ),
    "region_errors": _metric(
        "The same by region: up to 200 of each level, and the ten worst.",
        {"level": str, "region": str, "population": int, "stands_for": float},
        _AGAINST_TARGET,
    ),
    "area_errors": _metric(
        "The errors of each table in each geography under `areas`.",
        {"table": str, "geography": str},
        _AGAINST_TARGET,
    ),
    "largest_group": _metric(
        "The Census's accuracy target, in tables of everyone by race or ethnicity.",
        {"table": str, "level": str, "geography": str, "large_areas": int, "areas_within": int},
    ),
    "checks": _metric(
        "Sums, rules and exact totals that should hold.",
        check=str,
        checked=int,
        failed=int,
        worst=int,
    ),
    "coverage": _metric(
        "How often margins of error hold, by the size of the released count.",
        {"level": str, "at_least": int, "counts": int, "covered": int},
        {"mean_half_width": float, "mean_abs_error": float},
    ),
    "by_true_size": _metric(
        "Errors of the published counts, by their true size.",
        {"level": str, "size_from": int, "counts": int},
        _SIGNED,
    ),
    "small_groups": _metric(
        "What is left of a minority's enclaves and majorities, in named tables.",
        {"table": str, "feature": str, "group": str, "overall_share": float, "level": str},
        {"enclaves": int, "mean_count": float},
        _SIGNED,
        {"majorities": int, "majorities_kept": int},
    ),
    "withheld": _metric(
        "What a release withholds. Other tables score a reader's estimate of those counts.",
        {"level": str},
        _WITHHELD,
    ),
    "households": _metric(
        "For a dataset whose households have heads: both kinds of table, and the records.",
        {"level": str, "household_error": float, "person_error": float},
        {"household_coverage": float, "person_coverage": float},
        {"invalid_share": float, "relation_error": float},
    ),
    "example_table": _metric(
        "One table of the first trial, in a few regions.",
        {"table": str, "level": str, "region": str, "population": int, "row": str, "column": str},
        {"truth": int, "answer": int, "low": int | None, "high": int | None},
    ),
    "risk": _optional(
        "Attacks on the releases, against people who were held out. It needs `run.risk`.",
        RELEASE,
        _ATTACK,
    ),
    "error_and_risk": _optional(
        "The same at every strength and ε of `run.risk`, beside the error of each release.",
        RELEASE,
        {"strength": float, "configured": bool},
        _WITHHELD,
        _ATTACK,
        {"ceiling": float, "people_in": int, "people_out": int, "regions": int},
    ),
    "paired_histogram": _table(
        "The first mechanism's absolute error less the second's, answer by answer.",
        {"dataset": str, "first": str, "second": str},
        {"epsilon": float, "seed": int, "workload": str},
        _BIN,
    ),
    "workloads": _table(
        "The size and sensitivity of each workload.",
        {"dataset": str, "workload": str, "k": int, "draw": str, "asked": int | None},
        {"queries_in": int, "queries_out": int},
        dict.fromkeys(["bound", "attained", "loose"], int | None),
    ),
    "guarantees": _table(
        "What each release promised and spent.",
        RELEASE,
        {"accounting": str, "guaranteed_epsilon": float, "delta": float, "rho": float},
        {"unit": str, "neighbours": str, "budget": float, "spent": float},
    ),
}
METRICS = tuple(name for name, table in RESULT_TABLES.items() if table.is_metric)

# Worked out from the tables above, by the rule `claims`.
VERDICTS = {
    "claims": _optional(
        "The verdicts on the paper's claims.",
        dict.fromkeys(["claim", "dataset", "draw", "verdict", "firm", "data", "statement"], str),
        {"paper": str, "measure": str, "ours": float, "low": float, "high": float, "seeds": float},
        {"tolerance": str, "detail": str},
    ),
    "decision": _optional(
        "Each table and level against the target.",
        dict.fromkeys(["dataset", "workload", "mechanism", "table", "level"], str),
        dict.fromkeys(["large_counts", "smallest_epsilon", "share", "low", "high"], float),
        {"firm": str, "recommended_epsilon": float, "verdict": str},
    ),
    "mechanism_by_epsilon": _optional(
        "Each mechanism's mean score at each ε.",
        dict.fromkeys(["dataset", "workload", "split", "metric", "mechanism"], str),
        {"guaranteed": bool, "epsilon": float, "seeds": int},
        {"mean": float, "low": float, "high": float},
    ),
}

# What the columns hold. Those that are described together share a key.
MEANINGS = {
    "dataset, mechanism, workload, epsilon": "As in the config. ε is blank if it has no part.",
    "seed": "The number of the trial, from 0.",
    "as_released": "Whether a plain `popbench release` makes this release.",
    "k": "The most conditions in any query of the workload.",
    "split": "`in` for known queries, and `out` for unknown ones.",
    "level": "The depth of the regions, from 0 for the whole population, or `all`.",
    "table, feature, region, query": "Their names. Queries in no table have a blank `table`.",
    "mean_abs_error, rms_error, bias": (
        "The mean absolute, root mean square and mean of released less true. They are blank where "
        "a release cannot answer."
    ),
    "accuracy": "The share of answers that are exactly right.",
    "ind, pair": "The mean total variation distance over one-way and over two-way tables.",
    "corr": (
        "The share of pairs of columns whose Cramér's V stays in its band. The bands are cut at "
        "0.1, 0.3 and 0.5."
    ),
    "group": (
        "In `breakdown`, queries with a zero or positive total, or a quarter of the finest regions"
        " by size. In `small_groups`, a heading with under half of its table's total."
    ),
    "counts, answers, mean_count": "How many counts the row covers, and their mean true value.",
    "at_most, count": "A bin's upper edge, and the errors in it. Empty bins have no row.",
    "truth, answer": "The true count and the released one.",
    "large_counts, large_mean_abs_error, large_within": (
        "How many true counts reach `min_count`, their mean error, and how many are close enough."
    ),
    "geography": "Its column under `areas`. A row has either this or a `level`.",
    "large_areas, areas_within": (
        "Areas of 500 or more people, and those whose largest group's share is within 5 points."
    ),
    "population": "The region's true size.",
    "stands_for": "How many regions the row represents. Weight any average by it.",
    "check, checked, failed, worst": (
        "What should hold, the numbers compared, those that differ and the largest difference. The"
        " check `total` is expected to differ, and shows bias."
    ),
    "at_least, size_from": "The smallest count of the class.",
    "covered, coverage, mean_half_width": (
        "The number and the share of intervals that hold the truth, and half of their mean width."
    ),
    "household_error, person_error, household_coverage, person_coverage": (
        "The mean absolute error of the counts in tables of households and in tables of people, "
        "and the share of their intervals that hold the truth."
    ),
    "invalid_share": "The share of synthetic households that could not exist.",
    "relation_error": (
        "The total variation distance of other members' relation × the head's value × their own "
        "value, averaged over the features for which no query asks that."
    ),
    "overall_share": "The group's share of its table's total.",
    "enclaves": (
        "Counts of 10 or more whose share of their region is at least five times their share of "
        "the rest of its parent."
    ),
    "majorities, majorities_kept": (
        "Regions of 20 or more where the group is over half, and those where it still is in the "
        "release."
    ),
    "counts_withheld, people_withheld, error_of_rest": (
        "The share of published counts that are withheld, the share of people in those cells, and "
        "the mean absolute error of the other counts."
    ),
    "row, column": "The label of the first feature, and those of the others.",
    "low, high": (
        "A count's margin of error in `example_table`. Elsewhere, a 95% interval: over regions "
        "for an advantage, and otherwise over seeds."
    ),
    "attack, targets": "`inference` or `reconstruction`, against `all` people or `unique` ones.",
    "success_in, success_out, advantage": (
        "How often the attack succeeds on people in the data and on those held out, and the first "
        "less the second. They are blank if either group is empty."
    ),
    "strength, configured": "The method's strength or ε, and whether its options are the config's.",
    "ceiling": "The most that the guarantee lets any attack's advantage be, on average.",
    "people_in, people_out, regions": "How many people and finest regions were attacked.",
    "first, second": "The mechanisms of `run.compare`.",
    "draw, asked, queries_in, queries_out": (
        "How queries were drawn, how many were asked for, and how many known and unknown ones "
        "there are."
    ),
    "bound, attained, loose": (
        "The most queries that one person can satisfy: the proven bound, the best record found, "
        "and a simple bound."
    ),
    "accounting, guaranteed_epsilon, delta, rho, unit, neighbours, budget, spent": (
        "As in guarantee.json."
    ),
    "claim, statement, paper, measure, tolerance": (
        "The claim, the paper's figure, and how it is tested."
    ),
    "ours, detail, data": (
        "The measure's value, its extreme comparisons, and whether the data is the paper's, a "
        "stand-in or simulated."
    ),
    "verdict": "Whether a claim holds, or whether the recommended release meets the target.",
    "firm": "`yes` if the whole interval gives that verdict and, in `decision`, no larger ε fails.",
    "seeds": "The fewest trials behind the row.",
    "smallest_epsilon, share": (
        "The smallest ε at which the check passes, and the share of large counts that are close "
        "enough there, or else at the largest ε."
    ),
    "recommended_epsilon": "It is filled for the recommended release only.",
    "metric, mean": "`mean_abs_error` or `accuracy`, and its mean over seeds.",
    "guaranteed": "Whether the mechanism has a guarantee.",
}
