"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popbench.errors import PopbenchError
from popbench.io.pins import PUBLIC, Pins

_MARKS = {".": "point", ",": "comma"}
_PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_COULD_BE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"


def _style(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return re.compile(
        rf"([+-]?)({grouped}|\d+|(?=.\d))(?:[{decimal}](\d*))?([eE][+-]?\d+)?", re.ASCII
    )


_POINT, _COMMA = _style(".", ","), _style(",", ".")


def parse_numbers(
    texts: pd.Index, separator: str | None, place: str, pins: Pins = PUBLIC, column: str = ""
) -> np.ndarray:
    """One column's distinct texts as floats, with NaN for what is not a finite number.

    Most numbers can be read only one way. Those like 1,234 follow the pinned decimal mark, or
    else a default that the file's `separator` sets. In a private file, other numbers that show
    another mark cause a refusal; in a public one they overrule the default.
    """
    by_point, by_comma = both_readings(texts)
    shown = marks_shown(texts, by_point, by_comma)
    if len(shown) > 1:
        raise PopbenchError(
            f"{place} mixes decimal points ('{shown['.']}') with decimal commas "
            f"('{shown[',']}'). Write its numbers one way."
        )
    pinned, own = pins.decimal_of(column), next(iter(shown), None)
    mark = pinned or ("," if separator == ";" else ".")
    doubtful = texts[is_doubtful(by_point, by_comma)]
    if len(doubtful) and own not in (None, mark) and (pinned or pins.private):
        advice = pins.advice(f"If it is a {_MARKS[own]} throughout", "decimal", own)
        raise PopbenchError(
            f"{place} has '{shown[own]}', with a decimal {_MARKS[own]}, but '{doubtful[0]}' is "
            f"read as if the decimal mark were a {_MARKS[mark]}. Write its numbers one way.{advice}"
        )
    if not (own or pinned) and separator not in (",", None):
        for text in doubtful[doubtful.str.contains(",") | (separator == ";")][:1]:
            advice = pins.advice("If the decimal mark is a comma", "decimal", ",")
            raise PopbenchError(
                f"{place}: in '{text}' the mark could set off thousands or decimals. Save the "
                "numbers without thousands marks, in a file with commas between its fields."
                + advice
            )
    numbers = by_comma if (own or mark) == "," else by_point
    return np.where(np.isfinite(numbers), numbers, np.nan)


def both_readings(texts: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Each text's number if the decimal mark is a point, and if it is a comma; or NaN."""
    plain = np.asarray(texts.str.fullmatch(_PLAIN), dtype=bool)
    by_point = np.full(len(texts), np.nan)
    by_point[plain] = texts[plain].astype("float64[pyarrow]").to_numpy(dtype=float)
    by_comma = np.where(texts.str.contains(".", regex=False), np.nan, by_point)
    has_digit = pc.match_substring_regex(pa.array(texts, pa.large_string()), r"\p{Nd}")
    doubtful = ~plain & np.asarray(has_digit, dtype=bool)
    doubtful |= np.asarray(texts.str.fullmatch(_COULD_BE_THOUSANDS))
    for index, text in zip(np.flatnonzero(doubtful), texts[doubtful].tolist(), strict=True):
        text = _with_plain_sign(text)
        by_point[index], by_comma[index] = _parse(text, _POINT), _parse(text, _COMMA)
    return by_point, by_comma


def marks_shown(texts: pd.Index, by_point: np.ndarray, by_comma: np.ndarray) -> dict[str, str]:
    """Each decimal mark that some text needs, with the first such text."""
    point, comma = ~np.isnan(by_point), ~np.isnan(by_comma)
    needs = {".": point & ~comma, ",": comma & ~point}
    return {mark: texts[only.argmax()] for mark, only in needs.items() if only.any()}


def is_doubtful(by_point: np.ndarray, by_comma: np.ndarray) -> np.ndarray:
    return (by_point != by_comma) & ~np.isnan(by_point) & ~np.isnan(by_comma)


def _with_plain_sign(text: str) -> str:
    # Compatibility forms would turn 10² into 102.
    text = "".join(str(unicodedata.decimal(letter, letter)) for letter in text)
    text = re.sub(r"\s", " ", text).translate(str.maketrans("−–－．，", "---.,")).strip("$€£ ")
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", text):
        return "-" + (negative[1] or negative[2])
    return text


def _parse(text: str, style: re.Pattern[str]) -> float:
    if not (found := style.fullmatch(text)):
        return np.nan
    sign, whole, fraction, exponent = found.groups("")
    return float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
