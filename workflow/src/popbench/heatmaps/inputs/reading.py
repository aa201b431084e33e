"""Turn a table of cells or points into counts on public cells, with each person capped."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.ndimage import gaussian_filter

from popbench.config.heatmap import HeatmapConfig, SimulatedMap
from popbench.errors import PopbenchError
from popbench.heatmaps.geography import hexagons
from popbench.heatmaps.geography.cells import (
    MAX_COUNT,
    MAX_COUNTS,
    Geography,
    MapData,
    look_alikes,
    places_of,
    places_of_rows,
    some,
    tile_canvas,
)
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.heatmaps.inputs.columns import (
    coordinates_in,
    counts_in,
    names_in,
    periods_in,
    read_private_table,
    refuse_rows,
)
from popbench.heatmaps.inputs.named_cells import named_geography
from popbench.limits import check
from popbench.seeding import generator

_TOTALS = {"total", "totals", "grand total", "sum", "all"}


def read_map(config: HeatmapConfig) -> MapData:
    if config.simulated:
        return simulated_map(config.simulated)
    path = str(config.table)
    table = read_private_table(config)
    notices: list[str] = []
    count = np.ones(len(table))
    if config.count:
        count = counts_in(table, config.count, path, whole=bool(config.person or config.publish))
        check(f"{path}: the sum of counts", int(count.sum()), MAX_COUNT, "Split the map.")
    periods, period = periods_in(table, config, path)
    if (period < 0).all():
        raise PopbenchError(
            f"{path}: no row is in any of the periods ({some(periods)}); the first row has "
            f"'{table[config.period].iloc[0]}'. Check `periods` or `period_edges`."
        )
    if (period < 0).any():
        notices.append(f"Rows outside the periods, left out: {np.sum(period < 0):,}.")
    if config.points:
        geography, cell = _place_points(table, config, notices)
    else:
        geography, cell = _place_names(table, config, notices)
        if config.count and not config.person:
            _check_totals(table, config, cell, count)
    shape = (len(periods), len(geography.cells))
    check("Periods × cells", shape[0] * shape[1], MAX_COUNTS, "Use fewer of either.")

    used = (cell >= 0) & (period >= 0)
    period, cell, count = period[used], cell[used], count[used]

    def tally(weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(period * shape[1] + cell, weights, shape[0] * shape[1])
        return totals.astype(float).reshape(shape)

    truth = bounded = tally(count)
    if config.person:
        person = _people(table, config, notices)[used]
        bounded = tally(bounded_counts(person, period, cell, count, config.max_per_person))
        notices.append(
            f"The cap of {config.max_per_person:,} for each person keeps {bounded.sum():,.0f} of "
            f"{truth.sum():,.0f}; the loss is part of the total cost."
        )
    return MapData(geography, periods, truth, bounded, notices)


def _people(table: pd.DataFrame, config: HeatmapConfig, notices: list[str]) -> np.ndarray:
    """Merging look-alikes would be no safer: removing one could then shift the other's rows."""
    column = names_in(table, str(config.person), str(config.table))
    if alike := look_alikes(pd.unique(column)):
        doubt = (
            f"'{config.person}' has both '{alike[0]}' and '{alike[1]}'. If they are one person, "
            "the cap does not hold. Spell each person one way, or number them."
        )
        if config.publish:
            raise PopbenchError(f"{config.table}: {doubt}")
        notices.append(doubt)
    return column.to_numpy(dtype=object)


def resolution_of(config: HeatmapConfig) -> int:
    if config.resolution is not None:
        return config.resolution
    return hexagons.default_resolution(config.bounds or hexagons.WORLD)


def _place_points(
    table: pd.DataFrame, config: HeatmapConfig, notices: list[str]
) -> tuple[Geography, np.ndarray]:
    bounds = config.bounds or hexagons.WORLD
    lat, lon = coordinates_in(table, str(config.lat), str(config.lon), str(config.table))
    cells = hexagons.cover(bounds, resolution_of(config))
    located = ~np.isnan(lat + lon)
    cell = np.full(len(table), -1)
    cell[located] = hexagons.bin_points(cells, lat[located], lon[located])
    if (cell < 0).all():
        raise PopbenchError(
            f"{config.table}: no point is on the map. Check `lat` and `lon`, and that `bounds` "
            "are in the order west, south, east, north."
        )
    if not located.all():
        notices.append(f"Rows without coordinates, left out: {np.sum(~located):,}.")
    if outside := np.sum(cell[located] < 0):
        notices.append(f"Points outside the bounds, left out: {outside:,}.")
    if not config.bounds and len(np.unique(cell)) < len(cells) / 100:
        notices.append(
            "The map covers the globe, and the points fill under 1% of it. Give the `bounds` of "
            "your area, from public knowledge, for finer cells."
        )
    return hexagons.hexagon_geography(cells, bounds), cell


def _place_names(
    table: pd.DataFrame, config: HeatmapConfig, notices: list[str]
) -> tuple[Geography, np.ndarray]:
    column = names_in(table, str(config.cell), str(config.table))
    names = list(pd.unique(column))
    geography = named_geography(config, names, notices)
    places = places_of(names, geography.cells)
    if (places < 0).all():
        raise PopbenchError(
            f"{config.table}: no '{config.cell}' is among {geography.origin}. The table has "
            f"{some(names)}, the map {some(geography.cells)}. Check `cell`"
            + (" and `shape_id`." if config.shapes else ".")
        )
    if unknown := [names[i] for i in np.flatnonzero(places < 0)]:
        notices.append(
            f"Cells of the table that are not among {geography.origin}, left out: "
            f"{len(unknown):,} ({some(unknown)})."
        )
    absent = [geography.cells[i] for i in np.setdiff1d(np.arange(len(geography.cells)), places)]
    if absent and config.count and (config.shapes or config.cell_list):
        notices.append(
            f"Cells with no row, counted as 0: {len(absent):,} ({some(absent)}). "
            "Noise or smoothing can still colour them."
        )
    return geography, places_of_rows(column, geography.cells)


def _check_totals(
    table: pd.DataFrame, config: HeatmapConfig, cell: np.ndarray, count: np.ndarray
) -> None:
    column, path = str(config.cell), str(config.table)
    keys = pd.DataFrame({"cell": cell})
    if config.period:
        keys["period"] = table[config.period].to_numpy()
    why = "That cell has a row already. Add its rows up, or name a `period` or `person` column."
    refuse_rows(table, column, keys.duplicated().to_numpy() & (cell >= 0), path, why)
    is_called_total = table[column].astype(str).str.casefold().isin(_TOTALS).to_numpy()
    if count.any() and np.isclose(2 * count[is_called_total].sum(), count.sum()):
        why = "The row is the sum of the others, not a cell. Remove it."
        refuse_rows(table, column, is_called_total & (cell >= 0), path, why)


def bounded_counts(
    person: np.ndarray, period: np.ndarray, cell: np.ndarray, count: np.ndarray, cap: int
) -> np.ndarray:
    """What each row keeps, such that a person keeps at most `cap` in each period.

    A person's units are laid out by cell and `cap` of them are taken at even steps, from a start
    that is a hash of the person's name. The choice depends on that person's rows alone, so
    removing someone changes nobody else's counts, and no cell or row order is favoured.
    """
    if not len(person):
        return count
    codes, names = pd.factorize(person)
    order = np.lexsort((cell, period, codes))
    codes, period, units = codes[order], period[order], count[order].astype(np.int64)
    is_first = np.concatenate([[True], (codes[1:] != codes[:-1]) | (period[1:] != period[:-1])])
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    running = np.cumsum(units)
    through = running - (running - units)[starts][group]
    total = np.maximum(np.add.reduceat(units, starts), 1)[group]
    hashes = pd.util.hash_array(np.asarray(names, dtype=object)) >> np.uint64(1)
    start = hashes.astype(np.int64)[codes] % total
    keep = np.minimum(total, cap)
    kept = np.empty_like(units)
    kept[order] = (through * keep + start) // total - ((through - units) * keep + start) // total
    return kept


def grid_adjacency(rows: int, columns: int) -> sparse.csr_array:
    grid = np.arange(rows * columns).reshape(rows, columns)
    across = np.column_stack([grid[:, :-1].ravel(), grid[:, 1:].ravel()])
    down = np.column_stack([grid[:-1].ravel(), grid[1:].ravel()])
    return adjacency_of(np.concatenate([across, down]), grid.size)


def simulated_map(source: SimulatedMap) -> MapData:
    """Poisson counts around a smooth log-normal field that drifts from period to period."""
    rng, side = generator("simulated map", source.seed), source.side

    def smooth_field() -> np.ndarray:
        field = gaussian_filter(rng.standard_normal((side, side)), side / 14).ravel()
        return (field - field.mean()) / field.std()

    level, counts = 3.4 + smooth_field(), []
    for _ in range(source.periods):
        counts.append(rng.poisson(np.exp(level)))
        level += 0.08 * smooth_field()
    geography = Geography(
        cells=[f"r{row}c{column}" for row in range(side) for column in range(side)],
        adjacency=grid_adjacency(side, side),
        resolution=f"a simulated grid of {side} × {side} squares",
        origin="a simulated grid",
        canvas=lambda: tile_canvas(side * side),
    )
    periods = [f"period {n + 1}" for n in range(source.periods)] if source.periods > 1 else [""]
    truth = np.array(counts, dtype=float)
    return MapData(geography, periods, truth, truth, [])
