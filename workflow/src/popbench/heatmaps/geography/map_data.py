"""A map's public cells and its private counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

# Rings of (x, y) points. A hole winds the other way from the ring around it.
Outline = list[np.ndarray]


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
