"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popbench.errors import PopbenchError

_PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_COULD_BE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"


def _style(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return re.compile(
        rf"([+-]?)({grouped}|\d+|(?=.\d))(?:[{decimal}](\d*))?([eE][+-]?\d+)?", re.ASCII
    )


_POINT, _COMMA = _style(".", ","), _style(",", ".")


def parse_numbers(texts: pd.Index, separator: str | None, place: str) -> np.ndarray:
    """One column's distinct texts as floats, with NaN for what is not a finite number.

    The column as a whole tells whether its decimal mark is a point or a comma. Where it does
    not, as with 1.234 alone, only the file's `separator` can.
    """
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

    only_point = ~np.isnan(by_point) & np.isnan(by_comma)
    only_comma = np.isnan(by_point) & ~np.isnan(by_comma)
    if only_point.any() and only_comma.any():
        raise PopbenchError(
            f"{place} mixes decimal points ('{texts[only_point][0]}') with decimal commas "
            f"('{texts[only_comma][0]}'). Write its numbers one way."
        )
    if not (only_point.any() or only_comma.any()) and separator not in (",", None):
        for text in texts[(by_point != by_comma) & ~np.isnan(by_point)]:
            if "," in text or separator == ";":
                raise PopbenchError(
                    f"{place}: in '{text}' the mark could set off thousands or decimals. Save the "
                    "numbers without thousands marks, in a file with commas between its fields."
                )
    numbers = by_comma if only_comma.any() else by_point
    return np.where(np.isfinite(numbers), numbers, np.nan)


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
