"""The columns of every result table, for the jobs that write them and the code that reads them."""

from dataclasses import dataclass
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


RELEASE: Columns = {"dataset": str, "mechanism": str, "epsilon": float, "seed": int}
RELEASE |= {"workload": str}


def _table(*shared: Columns, **own: Any) -> ResultTable:
    return ResultTable({name: kind for part in (*shared, own) for name, kind in part.items()})


def _paper_metric(*shared: Columns, **own: Any) -> ResultTable:
    return ResultTable(_table(RELEASE, *shared, **own).columns, is_metric=True)


def _metric(*shared: Columns, **own: Any) -> ResultTable:
    """`as_released` marks the rows of the release that a plain `popbench release` makes."""
    columns = _table(RELEASE, {"as_released": bool}, *shared, **own).columns
    return ResultTable(columns, is_metric=True, optional=True)


def _verdicts(*parts: Columns) -> ResultTable:
    return ResultTable(_table(*parts).columns, optional=True)


_SCORES = {"mean_abs_error": float, "accuracy": float}
_SIGNED = {"bias": float, "mean_abs_error": float, "rms_error": float, "coverage": float}
_BIN = {"k": int, "at_most": int, "count": int}
_AGAINST_TARGET = {"counts": int, "mean_count": float, "mean_abs_error": float}
_AGAINST_TARGET |= {"large_counts": int, "large_mean_abs_error": float, "large_within": int}

RESULT_TABLES = {
    "errors": _paper_metric({"k": int, "split": str, "level": str}, _SCORES),
    "quality": _paper_metric({"k": int, "ind": float, "pair": float, "corr": float}),
    "breakdown": _paper_metric(
        {"k": int, "split": str, "group": str}, _SCORES, answers=int, mean_count=float
    ),
    "error_histogram": _paper_metric(_BIN),
    "map_answers": _paper_metric(query=str, region=str, truth=int, answer=int),
    "table_errors": _metric({"table": str, "level": str}, _AGAINST_TARGET),
    "region_errors": _metric(
        {"level": str, "region": str, "population": int, "stands_for": float}, _AGAINST_TARGET
    ),
    "checks": _metric(check=str, checked=int, failed=int, worst=int),
    "coverage": _metric(
        {"level": str, "at_least": int, "counts": int, "covered": int},
        {"mean_half_width": float, "mean_abs_error": float},
    ),
    "by_true_size": _metric({"level": str, "size_from": int, "counts": int}, _SIGNED),
    "small_groups": _metric(
        {"table": str, "feature": str, "group": str, "overall_share": float, "level": str},
        {"enclaves": int, "mean_count": float},
        _SIGNED,
        {"majorities": int, "majorities_kept": int},
    ),
    "example_table": _metric(
        {"table": str, "level": str, "region": str, "population": int, "row": str, "column": str},
        {"truth": int, "answer": int, "low": int | None, "high": int | None},
    ),
    "paired_histogram": _table(
        {"dataset": str, "first": str, "second": str},
        {"epsilon": float, "seed": int, "workload": str},
        _BIN,
    ),
    "workloads": _table(
        {"dataset": str, "workload": str, "k": int, "draw": str, "asked": int | None},
        {"queries_in": int, "queries_out": int},
        dict.fromkeys(["bound", "attained", "loose"], int | None),
    ),
    "guarantees": _table(
        RELEASE,
        {"accounting": str, "guaranteed_epsilon": float, "delta": float, "rho": float},
        {"unit": str, "neighbours": str, "budget": float, "spent": float},
    ),
}
METRICS = tuple(name for name, table in RESULT_TABLES.items() if table.is_metric)

# Worked out from the tables above, by the rule `claims`.
VERDICTS = {
    "claims": _verdicts(
        dict.fromkeys(["claim", "dataset", "draw", "verdict", "firm", "data", "statement"], str),
        {"paper": str, "measure": str, "ours": float, "low": float, "high": float, "seeds": float},
        {"tolerance": str, "detail": str},
    ),
    "decision": _verdicts(
        dict.fromkeys(["dataset", "workload", "mechanism", "table", "level"], str),
        dict.fromkeys(["large_counts", "smallest_epsilon", "share", "low", "high"], float),
        {"firm": str, "recommended_epsilon": float, "verdict": str},
    ),
    "mechanism_by_epsilon": _verdicts(
        dict.fromkeys(["dataset", "workload", "split", "metric", "mechanism"], str),
        {"guaranteed": bool, "epsilon": float, "seeds": int},
        {"mean": float, "low": float, "high": float},
    ),
}
