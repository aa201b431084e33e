"""Read a Stata, SPSS or SAS file: its codes as text, and its dictionary beside them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.columns import cell_text, choose_columns, values_as_text
from popbench.io.formats import import_extra
from popbench.io.pins import Pins, ReadingNotes, Variable
from popbench.io.text import clean
from popbench.progress import with_progress

KINDS = {
    "dta": "a Stata file",
    "sav": "an SPSS file",
    "por": "an SPSS portable file",
    "sas7bdat": "a SAS file",
    "xport": "a SAS transport file",
}
_CELLS_AT_ONCE = 5_000_000
_STATA_PERIODS = {"%tm": "M", "%tq": "Q"}
_MOST_PERIODS = 10**9
_XPORT_RECORD = 80
# The display formats of dates and times: Stata's, then SPSS's and SAS's without their widths.
_CLOCK_FORMAT = re.compile(
    r"%-?(t[cCdwmqhb]|d).*"
    r"|([AEJS]?DATE(TIME|AMPM)?|[DM]?TIME(AMPM)?|YMDHMS|[MQW][OK]?YR|TOD|HHMM|MMSS|HOUR|MDYAMPM"
    r"|(DT)?(YEAR|MONYY|YYQC|DATE|WKDATX)|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON"
    r"|JUL(IAN|DAY)|(WEEK|WORD)DAT[EX]|(YY)?WEEK[UVW]|(MON|DOW)NAME|DAY|WEEKDAY|MONTH|QTRR?"
    r"|([BE]|IS)8601[A-Z]{2}|(NL(DAT|TIM)|EURDF)[A-Z]+|MINGUO|NENGO)[\d.]*"
)
_SPSS_NAMES = re.compile(r"(MONTH|WKDAY)\d*")  # of the numbers 1 to 12, or 1 to 7


def read_statistical(
    path: str | Path, kind: str, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    pyreadstat = import_extra("pyreadstat", path, KINDS[kind])
    options: dict[str, Any] = {"output_format": "dict"}
    if kind != "por":
        options["encoding"] = pins.encoding
    read = partial(getattr(pyreadstat, f"read_{kind}"), str(path), **options)
    if kind in ("dta", "sav", "sas7bdat"):
        read = partial(read, user_missing=True)
    with _explained(path, kind, pins, pyreadstat):
        if kind == "xport" and Path(path).stat().st_size % _XPORT_RECORD:
            raise pyreadstat.ReadstatError("it ends within a record")
        header = read(metadataonly=True)[1]
        limits.check(f"Rows in {path}", header.number_rows or 0, limits.ROWS, "Use a part of it.")
        chosen = choose_columns([clean(n) for n in header.column_names], wanted, optional, path)
        stored = {name: header.column_names[position] for name, position in chosen.items()}
        as_text = {name: _converter(header, stored[name], pins.decimal_of(name)) for name in stored}
        parts: dict[str, list[pd.Categorical]] = {name: [] for name in stored}
        for values in _runs_of_rows(read, header.number_rows, list(stored.values()), wanted, path):
            for name in stored:
                parts[name].append(as_text[name](values[stored[name]]))
        labels = header.variable_value_labels or _catalog_labels(path, kind, header, pyreadstat)
    table = pd.DataFrame({name: union_categoricals(parts[name]) for name in stored})
    limits.check(f"Rows in {path}", len(table), limits.ROWS, "Use a part of it.")
    table.index = pd.RangeIndex(1, len(table) + 1, name="row")
    variables = {
        name: _variable(header, kind, column, labels.get(column, {}), table[name], as_text[name])
        for name, column in stored.items()
    }
    return ReadingNotes(pins, variables=variables).attach(table)


def _runs_of_rows(
    read: Callable[..., Any],
    rows: int | None,
    columns: list[str],
    wanted: Sequence[str] | None,
    path: str | Path,
) -> Iterator[dict[str, list[Any]]]:
    """In runs, since each value is a Python object until it is text."""

    def values_of(columns: list[str], start: int) -> dict[str, list[Any]]:
        run = partial(read, usecols=columns, row_offset=start, row_limit=step)
        try:
            return run()[0]
        except OverflowError:
            if half := len(columns) // 2:
                return values_of(columns[:half], start) | values_of(columns[half:], start)
            if wanted is None:  # it may never be used
                return run(disable_datetime_conversion=True)[0]
            raise PopbenchError(
                f"{path}: column '{columns[0]}' has a date outside the years 1 to 9999. Correct "
                "it, or leave it blank."
            ) from None

    step = max(_CELLS_AT_ONCE // max(len(columns), 1), 1) if rows else 0
    for start in with_progress(range(0, rows or 1, step or 1), f"Reading {path}"):
        yield values_of(columns, start)


def _converter(
    header: Any, column: str, decimal: str | None
) -> Callable[[Sequence[Any]], pd.Categorical]:
    storage = header.readstat_variable_types[column]
    period = _STATA_PERIODS.get((header.original_variable_types[column] or "")[:3])

    def typed(value: Any) -> Any:
        if isinstance(value, str):
            return f".{value}"  # a missing code among numbers, as Stata and SAS write it
        if period and value is not None and abs(value) < _MOST_PERIODS:
            return pd.Period("1960-01-01", freq=period) + int(value)
        return np.float32(value) if storage == "float" and isinstance(value, float) else value

    def as_text(values: Sequence[Any]) -> pd.Categorical:
        if storage == "string":
            return values_as_text(values, decimal)
        codes, distinct = pd.factorize(np.array(values, dtype=object), use_na_sentinel=False)
        return values_as_text((None if pd.isna(v) else typed(v) for v in distinct), decimal)[codes]

    return as_text


def _catalog_labels(
    path: str | Path, kind: str, header: Any, pyreadstat: Any
) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a catalog beside the data."""
    for catalog in (Path(path).with_suffix(".sas7bcat"), Path(path).with_name("formats.sas7bcat")):
        if kind == "sas7bdat" and catalog.is_file():
            try:
                found = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
            except (pyreadstat.ReadstatError, UnicodeError) as error:
                raise PopbenchError(
                    f"{catalog}, which holds the value labels of {path}, cannot be read ({error}). "
                    "Export it again, or move it away to go without labels."
                ) from None
            sets = {_format_name(name): labels for name, labels in found.items()}
            return {c: sets.get(_format_name(f), {}) for c, f in header.variable_to_label.items()}
    return {}


def _format_name(name: str) -> str:
    """Without the width, as in SEXF8."""
    return name.upper().rstrip(".0123456789")


def _variable(
    header: Any,
    kind: str,
    column: str,
    labels: dict[Any, str],
    cells: pd.Series,
    as_text: Callable[[Sequence[Any]], pd.Categorical],
) -> Variable:
    value_labels = dict(zip(as_text(list(labels)), map(clean, labels.values()), strict=True))
    declared = [(span["lo"], span["hi"]) for span in header.missing_ranges.get(column, ())]
    ranges = tuple((low, high) for low, high in declared if low != high)
    missing = [clean(cell_text(low)) for low, high in declared if low == high]
    clock = ""
    if header.readstat_variable_types[column] != "string":
        shown = header.original_variable_types[column] or ""
        is_name = kind in ("sav", "por") and _SPSS_NAMES.fullmatch(shown)
        if _CLOCK_FORMAT.fullmatch(shown if kind == "dta" else shown.upper()) and not is_name:
            clock = shown if cells.cat.categories.str.fullmatch(r"-?\d[\d.,e+]*").any() else ""
        texts = pd.Index([*value_labels, *cells.cat.categories], dtype="str")
        missing += sorted(texts[texts.str.startswith(".")])
        for low, high in ranges:
            numbers = pd.to_numeric(texts, errors="coerce")
            missing += texts[(numbers >= low) & (numbers <= high)].tolist()
    label = clean(header.column_names_to_labels.get(column) or "")
    return Variable(label, value_labels, tuple(filter(None, dict.fromkeys(missing))), ranges, clock)


@contextmanager
def _explained(path: str | Path, kind: str, pins: Pins, pyreadstat: Any) -> Iterator[None]:
    try:
        yield
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        fix = "If it is damaged or cut off, copy or export it again."
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            fix = "Save it as UTF-8." + pins.advice("If it is Western", "encoding", "cp1252")
        raise PopbenchError(
            f"{path} is {KINDS[kind]} that cannot be read ({error}). {fix}"
        ) from None
