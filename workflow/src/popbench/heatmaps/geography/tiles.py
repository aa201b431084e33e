"""Cells without shapes are drawn as square tiles."""

import math

import numpy as np

from popbench.heatmaps.geography.map_data import Canvas

_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], dtype=float)


def tile_canvas(cells: int, remark: str = "") -> Canvas:
    """Row by row from the top left, in a block that is as square as can be."""
    columns = math.isqrt(cells - 1) + 1
    rows, places = np.divmod(np.arange(cells), columns)
    squares = _SQUARE + np.column_stack([places, -rows])[:, None, :]
    extent = (0.0, -float(rows[-1]), float(columns), 1.0)
    return Canvas([[square] for square in squares], extent, in_degrees=False, remark=remark)
