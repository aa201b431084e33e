"""Match the text in a file to the labels of a schema."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

from popbench.io.text import fold

_BIN = re.compile(r"\[\s*([-+.\w]+)\s*,\s*([-+.\w]+)\s*\)")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)(\.0*|,00?)", re.ASCII)


def bin_label(low: float, high: float) -> str:
    return f"[{plain_number(low)}, {plain_number(high)})"


def plain_number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def bin_edges(label: str) -> tuple[float, float] | None:
    """The inverse of `bin_label`; None for any other label."""
    found = _BIN.fullmatch(label)
    try:
        return (float(found[1]), float(found[2])) if found else None
    except ValueError:
        return None


def without_point(text: str) -> str:
    """1.0 as 1. Leading zeros stay, since they can be part of a code."""
    found = _WHOLE.fullmatch(text)
    return found[1] if found else text


def meaning(text: str) -> object:
    """Equal for two spellings of one number, bin or word."""
    folded = fold(text).replace("−", "-")
    if re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", folded):
        folded = folded.replace(",", ".")
    return Decimal(folded) if _DECIMAL.fullmatch(folded) else bin_edges(folded) or folded


class Matcher:
    """Finds a text's label: the same text, or else the only label that it could stand for."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._tables: dict[Callable[[str], object], dict[object, int]] = {}

    def code(self, text: str) -> int:
        """The label's index, or −1."""
        for key in (str, without_point, meaning):
            if key not in self._tables:
                table = self._tables[key] = {}
                for code, spelling in enumerate(map(key, self._labels)):
                    table[spelling] = -1 if spelling in table else code
            if (code := self._tables[key].get(key(text), -1)) >= 0:
                return code
        return -1

    def codes(self, texts: Sequence[str], ignore_leading_zeros: bool = False) -> list[int]:
        """The same for all the texts of a column.

        A spreadsheet turns 01 into 1 throughout. A column that has both may mean two things by
        them, so then only the declared spelling is accepted. Other texts can thus get a text
        refused, but never change its label.
        """
        codes = [self.code(text) for text in texts]
        if ignore_leading_zeros:
            return codes
        digits = [without_point(text) for text in texts]
        spellings: dict[int, set[str]] = {}
        for code, text in zip(codes, digits, strict=True):
            if code >= 0 and text.isdecimal() and text.isascii():
                spellings.setdefault(code, set()).add(text)
        for index, (code, text) in enumerate(zip(codes, digits, strict=True)):
            rivals = spellings.get(code, ())
            if len(rivals) > 1 and text in rivals and text != without_point(self._labels[code]):
                codes[index] = -1
        return codes
