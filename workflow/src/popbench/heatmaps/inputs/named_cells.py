"""The public list of named cells: from shapes, a list, an adjacency file or a table of totals."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.map_data import Geography
from popbench.heatmaps.geography.names import in_natural_order, places_of, places_of_rows, some
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.heatmaps.geography.shapes import read_shapes, shape_canvas, touching
from popbench.heatmaps.geography.tiles import tile_canvas
from popbench.heatmaps.inputs.columns import names_in
from popbench.heatmaps.limits import CELLS
from popbench.io.tables import read_table
from popbench.limits import check

_NO_SHAPES = "Cells are tiles in order of name, not in their places: no shapes were given."


def named_geography(config: HeatmapConfig, in_table: list[str], notices: list[str]) -> Geography:
    """`in_table` is used only where the table holds totals and nothing else lists the cells."""
    shapes = read_shapes(config.shapes, config.shape_id) if config.shapes else {}
    if config.shapes:
        listed, origin = list(shapes), f"the shapes in {Path(config.shapes).name}"
    elif config.cell_list:
        listed = _read_list(config.cell_list, str(config.cell))
        origin = f"the list in {Path(config.cell_list).name}"
    elif config.count and not config.person:
        listed = in_table
        origin = "the table of totals, which must list a cell whether or not anyone is in it"
    else:
        listed, origin = [], f"the pairs in {Path(str(config.adjacency)).name}"

    header, pairs = _read_pairs(config.adjacency, listed) if config.adjacency else ([], [])
    if header and (places_of(header, in_natural_order([*listed, *pairs])) >= 0).any():
        pairs = [*header, *pairs]
        notices.append(
            f"The first line of {Path(str(config.adjacency)).name} ({some(header)}) names cells, "
            "so it is read as a pair, not as a header."
        )
    named = in_natural_order(name for name in pairs if name)
    unknown = [named[i] for i in np.flatnonzero(places_of(named, listed) < 0)]
    is_closed = bool(config.shapes or config.cell_list)
    if listed and unknown:
        if len(unknown) == len(named):
            raise PopbenchError(
                f"{config.adjacency} names none of the map's cells: it has {some(named)}, the map "
                f"{some(listed)}. Use the same names in both."
            )
        fate = "their pairs are left out" if is_closed else "they are added with a count of 0"
        notices.append(
            f"Unknown cells in {Path(str(config.adjacency)).name}: {len(unknown):,} "
            f"({some(unknown)}); {fate}."
        )
    cells = in_natural_order(listed if is_closed else [*listed, *unknown])
    if not cells:
        source = config.cell_list or config.adjacency or config.table
        raise PopbenchError(f"{source} lists no cells. Add a row for each cell.")
    check("Cells", len(cells), CELLS, "Use coarser cells.")

    outlines = [shapes[name] for name in cells] if shapes else []
    if shapes and not config.adjacency:
        adjacency = touching(outlines)
    else:
        ends = places_of(pairs, cells).reshape(-1, 2)
        adjacency = adjacency_of(ends[(ends >= 0).all(axis=1)], len(cells))
    canvas = (
        partial(shape_canvas, outlines) if shapes else partial(tile_canvas, len(cells), _NO_SHAPES)
    )
    resolution = f"{len(cells):,} {'areas' if shapes else 'cells'}, one for each {config.cell}"
    return Geography(cells, adjacency, resolution, origin, canvas)


def _read_pairs(path: str, cells: list[str]) -> tuple[list[str], list[str]]:
    """The header, and the names two by two. A blank neighbour lists a cell that has none."""
    table = read_table(path)
    if table.shape[1] > 2 and len(table):
        naming = [name for name in table if (places_of_rows(table[name], cells) >= 0).mean() > 0.5]
        table = table[naming] if len(naming) == 2 else table
    if table.shape[1] != 2:
        raise PopbenchError(
            f"{path} has the columns {some(list(table.columns))}. "
            "An adjacency file needs exactly two columns of cell names."
        )
    return [str(name) for name in table.columns], table.to_numpy(dtype=object).ravel().tolist()


def _read_list(path: str, column: str) -> list[str]:
    return list(pd.unique(names_in(read_table(path, [column]), column, path)))
