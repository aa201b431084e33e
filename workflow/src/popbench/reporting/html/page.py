"""The parts that the report is built from."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path

from popbench.common.intervals import Interval
from popbench.common.wording import number
from popbench.errors import PopbenchError


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # in small print below
    tone: str = ""  # "good", "bad" or "muted"


@dataclass(frozen=True)
class PageTable:
    caption: str
    columns: list[str]
    rows: list[list[str | Cell]]
    stacks: bool = False  # on a phone, each row becomes a card


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str  # empty where the caption says why there is no picture
    width: int = 0


def picture(path: Path, title: str, caption: str, scale: float = 1) -> Picture:
    data = path.read_bytes() if path.is_file() else b""
    if not data.startswith(b"\x89PNG"):
        raise PopbenchError(f"{path} is missing or is not a PNG file. Delete it and rerun.")
    source = "data:image/png;base64," + base64.b64encode(data).decode()
    return Picture(title, caption, source, width=round(scale * int.from_bytes(data[16:20])))


def span(interval: Interval, floor: float = -math.inf) -> str:
    if math.isnan(interval.low):
        return "" if math.isnan(interval.high) else f"at most {number(interval.high)}"
    if math.isnan(interval.high):
        return f"at least {number(interval.low)}"
    return f"{number(max(interval.low, floor))} to {number(interval.high)}"
