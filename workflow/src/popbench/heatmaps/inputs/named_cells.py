"""The public list of named cells: from shapes, a list, an adjacency file or a table of totals."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.cells import (
    MAX_CELLS,
    Geography,
    in_natural_order,
    look_alikes,
    places_of,
    places_of_rows,
    some,
    spelled_one_way,
    tile_canvas,
)
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.heatmaps.geography.shapes import read_shapes, shape_canvas, touching
from popbench.heatmaps.inputs.columns import names_in
from popbench.io.tables import read_table
from popbench.limits import check

_NO_SHAPES = "Cells are tiles in order of name, not in their places: no shapes were given."


def named_geography(config: HeatmapConfig, in_table: list[str], notices: list[str]) -> Geography:
    """`in_table` is used only where the table holds totals and nothing else lists the cells."""
    shapes = read_shapes(config.shapes, config.shape_id) if config.shapes else {}
    if config.shapes or config.cell_list:
        file = Path(config.shapes or str(config.cell_list))
        origin = f"the {'shapes' if config.shapes else 'list'} in {file.name}"
        cells = in_natural_order(shapes or _read_list(str(config.cell_list), str(config.cell)))
        pairs = _read_pairs(config.adjacency, cells, notices) if config.adjacency else []
        _tell_unknown(config, pairs, cells, "their pairs are left out", notices)
    elif config.count and not config.person:
        origin = "the table of totals, which must list a cell whether or not anyone is in it"
        cells, pairs = _from_totals(config, in_table, notices)
    else:
        origin = f"the pairs in {Path(str(config.adjacency)).name}"
        pairs = _read_pairs(str(config.adjacency), [], notices)
        cells = _named_in(pairs)
    if not cells:
        source = config.cell_list or config.adjacency or config.table
        raise PopbenchError(f"{source} lists no cells. Add a row for each cell.")
    check("Cells", len(cells), MAX_CELLS, "Use coarser cells.")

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


def _from_totals(
    config: HeatmapConfig, in_table: list[str], notices: list[str]
) -> tuple[list[str], list[str]]:
    """The cells and pairs. The adjacency file spells them, or a spelling would show a row."""
    if not config.adjacency:
        return in_natural_order(in_table), []
    pairs = _read_pairs(config.adjacency, in_table, notices)
    if not look_alikes(in_table):
        pairs = spelled_one_way(pairs)
    named = _named_in(pairs)
    omits_cells = _tell_unknown(
        config, pairs, in_table, "they are added with a count of 0", notices
    )
    unpaired = [in_table[i] for i in np.flatnonzero(places_of(in_table, named) < 0)]
    # A table that leaves cells out is no public list, so it may have no say in the map's cells.
    if config.publish and omits_cells:
        alone = spelled_one_way(_read_pairs(config.adjacency, [], []))
        if unpaired or pairs != alone:
            raise PopbenchError(
                f"{config.table} has no row for some cells of {config.adjacency}, yet that file "
                f"alone does not give the map's cells ({some(unpaired or in_table)}). The "
                "published map would show which cells have a row. List every cell in a public "
                "`cell_list`, or give every cell a row, with 0 where it is empty."
            )
    return in_natural_order([*named, *unpaired]), pairs


def _named_in(pairs: list[str]) -> list[str]:
    return in_natural_order(name for name in pairs if name)


def _tell_unknown(
    config: HeatmapConfig, pairs: list[str], listed: list[str], fate: str, notices: list[str]
) -> bool:
    """Whether the pairs name a cell that is not listed."""
    named = _named_in(pairs)
    unknown = [named[i] for i in np.flatnonzero(places_of(named, listed) < 0)]
    if not (listed and unknown):
        return False
    if len(unknown) == len(named):
        raise PopbenchError(
            f"{config.adjacency} names none of the map's cells: it has {some(named)}, the map "
            f"{some(listed)}. Use the same names in both."
        )
    notices.append(
        f"Unknown cells in {Path(str(config.adjacency)).name}: {len(unknown):,} "
        f"({some(unknown)}); {fate}."
    )
    return True


def _read_pairs(path: str, cells: list[str], notices: list[str]) -> list[str]:
    """The names, two by two. A blank neighbour lists a cell that has none."""
    table = read_table(path)
    if table.shape[1] > 2 and len(table):
        naming = [name for name in table if (places_of_rows(table[name], cells) >= 0).mean() > 0.5]
        table = table[naming] if len(naming) == 2 else table
    if table.shape[1] != 2:
        raise PopbenchError(
            f"{path} has the columns {some(list(table.columns))}. "
            "An adjacency file needs exactly two columns of cell names."
        )
    header, pairs = list(map(str, table.columns)), table.to_numpy(dtype=object).ravel().tolist()
    if not (places_of(header, in_natural_order([*cells, *pairs])) >= 0).any():
        return pairs
    notices.append(
        f"The first line of {Path(path).name} ({some(header)}) names cells, "
        "so it is read as a pair, not as a header."
    )
    return [*header, *pairs]


def _read_list(path: str, column: str) -> list[str]:
    return list(pd.unique(names_in(read_table(path, [column]), column, path)))
