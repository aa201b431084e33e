"""An invented map for the demo."""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter

from popbench.config.heatmap import SimulatedMap
from popbench.heatmaps.geography.cells import Geography, MapData, tile_canvas
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.seeding import generator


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
