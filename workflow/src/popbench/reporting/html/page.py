"""The parts that the report is built from."""

import math
import re
from dataclasses import dataclass, field
from itertools import zip_longest

from markupsafe import Markup, escape

from popbench.common.intervals import Interval
from popbench.common.wording import number, percent, too_wide

TOO_FEW_SEEDS = "too few seeds to tell"
_FIGURES = re.compile(r"\bFigures? [1-5]\b(?:(?:–| to | and )[1-5]\b)?")


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # in small print below
    tone: str = ""  # "good", "bad" or "muted"
    figure: str = ""  # the name of one to link to


Row = list[str | Cell]


@dataclass(frozen=True)
class PageTable:
    """The first cell of a row is its heading."""

    caption: str
    columns: list[str]
    rows: list[Row]
    numeric: bool = False  # all columns but the first are set flush right
    marked: int | None = None  # the row that stands out
    groups: list[tuple[str, int]] = field(default_factory=list)  # headings over several columns

    @property
    def stacks(self) -> bool:
        """Whether each row becomes a card on a phone, where the table would not fit."""
        return len(self.columns) > (3 if self.numeric else 2)

    @property
    def labels(self) -> list[str]:
        """Each column's name, as it must read without the headings above it."""
        above = [name for name, width in self.groups for _ in range(width)]
        pairs = zip_longest(above, self.columns)
        return [f"{group}: {name.lower()}" if group else name for group, name in pairs]


def span(interval: Interval) -> str:
    if math.isnan(interval.low):
        return "" if math.isnan(interval.high) else f"at most {number(interval.high)}"
    if math.isnan(interval.high):
        return f"at least {number(interval.low)}"
    return f"{number(interval.low)} to {number(interval.high)}"


def share_span(share: Interval) -> str:
    if too_wide(share.low, share.high):
        return TOO_FEW_SEEDS
    return " to ".join(dict.fromkeys(map(percent, (share.low, share.high))))


def share_against(share: float, target: float) -> str:
    """With a decimal where rounding would hide a miss."""
    if share < target <= round(share, 2):
        return f"{math.floor(share * 1000) / 10:g}%"
    return percent(share)


def linked(text: str) -> Markup:
    """Escapes the text, and makes each mention of the paper's figures a link."""

    def links(mention: re.Match[str]) -> str:
        return re.sub(r"(?:Figures? )?([1-5])", r'<a href="#fig\1">\g<0></a>', mention[0])

    return Markup(_FIGURES.sub(links, str(escape(text))))
