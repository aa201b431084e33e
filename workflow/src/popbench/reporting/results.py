"""Read a study's result tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.common.result_tables import FORMAT_VERSION, RESULT_TABLES, VERDICTS, ResultTable
from popbench.errors import PopbenchError
from popbench.io.files import read_json
from popbench.io.tables import read_numbers, read_table
from popbench.io.text import clean

_DTYPES = {str: "str", bool: "bool", int: "int64"}
_NAMED_IN = {
    "dataset": "datasets",
    "workload": "workloads",
    **dict.fromkeys(["mechanism", "first", "second"], "mechanisms"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A DataFrame attribute for each file in `tables/`. They are as confidential as the data."""

    study: dict[str, Any]
    tables: dict[str, pd.DataFrame]  # one that the study did not write is empty

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("tables", ()):
            raise AttributeError(f"There is no result table called '{name}'.")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        names = {part: list(self.study[part]) for part in ("datasets", "mechanisms")}
        return f"Results({names}, tables={list(self.tables)})"


def read_results(tables: Path, leave_out: tuple[str, ...] = ()) -> Results:
    study = read_versioned(tables / "study.json")
    frames = {}
    for name, declared in (RESULT_TABLES | VERDICTS).items():
        path = tables / f"{name}.csv"
        if name in leave_out or (declared.optional and not path.exists()):
            types = {column: _DTYPES.get(kind, float) for column, kind in declared.columns.items()}
            frames[name] = pd.DataFrame(columns=list(types)).astype(types)
        else:
            frames[name] = _read(path, declared, study)
    return Results(study, frames)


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


def _read(path: Path, declared: ResultTable, study: dict[str, Any]) -> pd.DataFrame:
    _require(path)
    required = [column for column in declared.columns if column not in declared.optional_columns]
    table = read_table(path, required, optional=declared.optional_columns)
    frame = {}
    for column, kind in declared.columns.items():
        if column not in table:
            frame[column] = pd.Series(None, table.index, dtype="str" if kind is str else float)
        elif kind is str:
            frame[column] = table[column].astype("str")
        elif kind is bool:
            frame[column] = table[column].astype("str").str.lower() == "true"
        else:
            frame[column] = read_numbers(table, column, path)
            if kind is int and frame[column].isna().any():
                raise PopbenchError(f"{path}: column '{column}' has blanks. Delete it and rerun.")
            frame[column] = frame[column].astype(_DTYPES.get(kind, float))
        # The reader trims text, but names must match those in study.json.
        names = study[_NAMED_IN[column]] if column in _NAMED_IN else ()
        if changed := {clean(name): name for name in names if clean(name) not in names}:
            frame[column] = frame[column].replace(changed)
    return pd.DataFrame(frame).reset_index(drop=True)
