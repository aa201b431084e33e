"""Read a study's result tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.errors import PopbenchError
from popbench.io.files import read_json
from popbench.io.tables import read_numbers, read_table
from popbench.io.text import clean

FORMAT_VERSION = 1

_RELEASE = "dataset mechanism epsilon seed workload"
_COLUMNS = {
    "errors": f"{_RELEASE} k split level mean_abs_error accuracy",
    "quality": f"{_RELEASE} k ind pair corr",
    "breakdown": f"{_RELEASE} k split group mean_abs_error accuracy answers mean_count",
    "error_histogram": f"{_RELEASE} k at_most count",
    "paired_histogram": "dataset first second epsilon seed workload k at_most count",
    "map_answers": f"{_RELEASE} query region truth answer",
    "workloads": "dataset workload k draw asked queries_in queries_out bound attained loose",
    "guarantees": f"{_RELEASE} accounting guaranteed_epsilon delta rho unit neighbours "
    "budget spent",
    "claims": "claim dataset draw verdict firm data statement paper measure ours low high seeds "
    "tolerance detail",
}
_WHOLE = "seed k answers at_most count truth answer queries_in queries_out"
_FRACTIONAL = (
    "epsilon mean_abs_error accuracy ind pair corr mean_count asked bound attained loose "
    "guaranteed_epsilon delta rho budget spent ours low high seeds"
)
_NAMED_IN = {
    "dataset": "datasets",
    "workload": "workloads",
    **dict.fromkeys(["mechanism", "first", "second"], "mechanisms"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """One DataFrame for each file in `tables/`. They are as confidential as the data."""

    study: dict[str, Any]
    errors: pd.DataFrame
    quality: pd.DataFrame
    breakdown: pd.DataFrame
    error_histogram: pd.DataFrame
    paired_histogram: pd.DataFrame
    map_answers: pd.DataFrame
    workloads: pd.DataFrame
    guarantees: pd.DataFrame
    claims: pd.DataFrame  # empty until the claims have been judged

    def __repr__(self) -> str:
        names = {part: list(self.study[part]) for part in ("datasets", "mechanisms")}
        return f"Results({names}, tables={list(_COLUMNS)})"


def read_results(tables: Path, leave_out: tuple[str, ...] = ()) -> Results:
    study = read_versioned(tables / "study.json")
    frames = {}
    for name, columns in _COLUMNS.items():
        path = tables / f"{name}.csv"
        if name in leave_out or (name == "claims" and not path.exists()):
            frames[name] = pd.DataFrame(columns=columns.split())
        else:
            frames[name] = _read(path, columns.split(), study)
    return Results(study, **frames)


def read_versioned(path: Path) -> dict[str, Any]:
    _require(path)
    try:
        stored = read_json(path)
    except ValueError as error:
        raise PopbenchError(f"{path} is damaged ({error}). Delete it and rerun.") from None
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise PopbenchError(f"{path} has no format_version. Delete it and rerun.")
    if version > FORMAT_VERSION:
        raise PopbenchError(
            f"{path} is in format {version}, and this popbench reads up to format "
            f"{FORMAT_VERSION}. Upgrade popbench."
        )
    return stored


def _require(path: Path) -> None:
    if not path.is_file():
        raise PopbenchError(
            f"{path} is missing. Name the results_dir of a finished study, or run the study first."
        )


def _read(path: Path, columns: list[str], study: dict[str, Any]) -> pd.DataFrame:
    _require(path)
    table = read_table(path, columns)
    frame = {}
    for column in columns:
        if column in _WHOLE.split():
            numbers = read_numbers(table, column, path)
            if numbers.isna().any():
                raise PopbenchError(f"{path}: column '{column}' has blanks. Delete it and rerun.")
            frame[column] = numbers.astype("int64")
        elif column in _FRACTIONAL.split():
            frame[column] = read_numbers(table, column, path)
        else:
            frame[column] = table[column].astype("str")
        # The reader trims text, but names must match those in study.json.
        names = study[_NAMED_IN[column]] if column in _NAMED_IN else ()
        if changed := {clean(name): name for name in names if clean(name) not in names}:
            frame[column] = frame[column].replace(changed)
    return pd.DataFrame(frame).reset_index(drop=True)
