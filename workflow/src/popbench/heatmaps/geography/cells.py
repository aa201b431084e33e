"""A map's public cells: their limits, their names and outlines, and the private counts on them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

MAX_CELLS = 2_000_000
MAX_COUNTS = 20_000_000  # periods × cells
MAX_NEIGHBOUR_PAIRS = 100_000_000
MAX_COUNT = 10**11  # in one cell; thousandths of it still fit a float and a 64-bit integer


# Rings of (x, y) points. A hole winds the other way from the ring around it.
Outline = list[np.ndarray]
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], dtype=float)
_CODE = re.compile(r"0*([0-9]+)(?:\.0+)?")


@dataclass(frozen=True)
class Canvas:
    outlines: list[Outline]  # one for each cell
    extent: tuple[float, float, float, float]  # left, bottom, right, top
    in_degrees: bool
    remark: str = ""


@dataclass(frozen=True)
class Geography:
    """Public: nothing here may depend on a private record."""

    cells: list[str]
    adjacency: sparse.csr_array
    resolution: str  # in words, for the map's face
    origin: str  # where the list of cells comes from
    canvas: Callable[[], Canvas]  # made only when a map is drawn


@dataclass(frozen=True)
class MapData:
    geography: Geography
    periods: list[str]  # public; [""] for a single map
    truth: np.ndarray  # (periods, cells)
    bounded: np.ndarray  # the same after each person's cap
    notices: list[str]  # about the input, so confidential


def tile_canvas(cells: int, remark: str = "") -> Canvas:
    """Squares for cells without shapes, row by row, in a block that is as square as can be."""
    columns = math.isqrt(cells - 1) + 1
    rows, places = np.divmod(np.arange(cells), columns)
    squares = _SQUARE + np.column_stack([places, -rows])[:, None, :]
    extent = (0.0, -float(rows[-1]), float(columns), 1.0)
    return Canvas([[square] for square in squares], extent, in_degrees=False, remark=remark)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """c2 before c10. Sorting keeps a file's row order out of every result."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name

    return sorted(set(names), key=key)


def _loosely(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    code = _CODE.fullmatch(folded)
    return code[1] if code else folded


def look_alikes(names: Iterable[str]) -> tuple[str, str] | None:
    """Two of the distinct names that may be one name typed twice, as Ana and ANA or 7 and 007."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(_loosely(name), name)) != name:
            return first, name
    return None


def spelled_one_way(names: Sequence[str]) -> list[str]:
    """Each name in the spelling that it and its look-alikes have most often."""
    times = Counter(names)
    usual = {_loosely(name): name for name in sorted(times, key=lambda name: (times[name], name))}
    spelling = {name: usual[_loosely(name)] for name in times}
    return [spelling[name] for name in names]


def places_of(names: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each name's place in `known`, or −1.

    1001 finds 01001, and KINGS finds Kings, unless that could mean two cells.
    """
    places = pd.Index(known, dtype=object).get_indexer(pd.Index(names, dtype=object))
    if (places < 0).any():
        loose = [_loosely(name) for name in known]
        uses = Counter(loose)
        lookup = {name: place for place, name in enumerate(loose) if uses[name] == 1}
        for i in np.flatnonzero(places < 0).tolist():
            places[i] = lookup.get(_loosely(names[i]), -1)
    return places


def places_of_rows(column: pd.Series, known: Sequence[str]) -> np.ndarray:
    codes, names = pd.factorize(column)
    return places_of(list(names), known)[codes]


def some(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:5]) + (", …" if len(names) > 5 else "")
