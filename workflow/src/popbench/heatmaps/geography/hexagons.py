"""H3 hexagons that cover a public box."""

import math

import h3.api.basic_int as h3
import numpy as np

from popbench.heatmaps.geography.cells import MAX_CELLS, Canvas, Geography, Outline
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.limits import check

Bounds = tuple[float, float, float, float]
WORLD: Bounds = (-180.0, -90.0, 180.0, 90.0)
_EARTH_KM = 6371.007
_DEFAULT_CELLS = 10_000


def _width(bounds: Bounds) -> float:
    """West above east means that the box crosses the antimeridian."""
    return (bounds[2] - bounds[0]) % 360 or 360.0


def expected_cells(bounds: Bounds, resolution: int) -> int:
    south, north, width = np.radians([bounds[1], bounds[3], _width(bounds)])
    inside = width * (math.sin(north) - math.sin(south)) / (4 * math.pi)
    rim = (north - south + width * max(math.cos(south), math.cos(north))) / _edge(resolution)
    return int(inside * h3.get_num_cells(resolution) + rim)


def default_resolution(bounds: Bounds) -> int:
    return max(r for r in range(16) if expected_cells(bounds, r) <= _DEFAULT_CELLS)


def _edge(resolution: int) -> float:
    return float(h3.average_hexagon_edge_length(resolution, "km")) / _EARTH_KM


def cover(bounds: Bounds, resolution: int) -> np.ndarray:
    """Every cell that touches the box, and a few more at its rim, in rising order."""
    check(
        f"Hexagons at resolution {resolution}",
        expected_cells(bounds, resolution),
        MAX_CELLS,
        "Lower `resolution`, or narrow the map with `bounds` (west, south, east, north).",
    )
    cells = list(h3.get_res0_cells())
    for level in range(resolution + 1):
        if level:
            cells = [child for cell in cells for child in h3.cell_to_children(cell)]
        # No corner is 1.3 mean edges from its centre; descendants can stray a little further.
        reach = _edge(level) * (1.3 if level == resolution else 2.0)
        near = _distance(np.array([h3.cell_to_latlng(cell) for cell in cells]), bounds) <= reach
        cells = np.array(cells)[near].tolist()
    return np.sort(cells)


def _distance(centres: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Great-circle distance to the box, in radians."""
    south, north = np.radians([bounds[1], bounds[3]])
    lat, past_west = np.radians(centres[:, 0]), (centres[:, 1] - bounds[0]) % 360
    aside = np.radians(np.clip(past_west - _width(bounds), 0, 360 - past_west))
    nearest = np.clip(np.arctan2(np.sin(lat), np.cos(lat) * np.cos(aside)), south, north)
    haversines = [
        np.sin((lat - to) / 2) ** 2 + np.cos(lat) * np.cos(to) * np.sin(aside / 2) ** 2
        for to in (nearest, south, north)
    ]
    return 2 * np.arcsin(np.sqrt(np.clip(np.min(haversines, axis=0), 0, 1)))


def _numbers(cells: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    places = np.minimum(np.searchsorted(cells, wanted), len(cells) - 1)
    return np.where(cells[places] == wanted, places, -1)


def bin_points(cells: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Each point's place in `cells`, or −1."""
    resolution = h3.get_resolution(int(cells[0]))
    found = (h3.latlng_to_cell(y, x, resolution) for y, x in zip(lat, lon, strict=True))
    return _numbers(cells, np.fromiter(found, dtype=np.int64, count=len(lat)))


def hexagon_geography(cells: np.ndarray, bounds: Bounds) -> Geography:
    resolution = h3.get_resolution(int(cells[0]))
    discs = np.zeros((len(cells), 7), dtype=np.int64)
    for row, cell in zip(discs, cells.tolist(), strict=True):
        disc = h3.grid_disk(cell, 1)
        row[: len(disc)] = disc
    pairs = np.column_stack([np.arange(len(cells)).repeat(7), _numbers(cells, discs.ravel())])
    area = float(f"{h3.average_hexagon_area(resolution, 'km^2'):.3g}")
    box = "the whole globe" if bounds == WORLD else f"the box {list(bounds)}"
    return Geography(
        cells=[h3.int_to_str(cell) for cell in cells.tolist()],
        adjacency=adjacency_of(pairs[pairs[:, 1] >= 0], len(cells)),
        resolution=f"{len(cells):,} H3 hexagons at resolution {resolution}, "
        f"of about {area:,.8g} km² each",
        origin=f"every hexagon over {box}",
        canvas=lambda: _canvas(cells, bounds),
    )


def _canvas(cells: np.ndarray, bounds: Bounds) -> Canvas:
    west, east = bounds[0], bounds[0] + _width(bounds)
    outlines = [_outline(cell, west, east) for cell in cells.tolist()]
    return Canvas(outlines, (west, bounds[1], east, bounds[3]), in_degrees=True)


def _outline(cell: int, west: float, east: float) -> Outline:
    """In one piece across the antimeridian, and at both sides if the map's seam cuts it."""
    corners = h3.cell_to_boundary(cell)
    ring = np.array([*corners, corners[0]])[:, ::-1]
    if np.ptp(ring[:, 0]) > 180:
        ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    if abs(ring[0, 0] - ring[-1, 0]) > 180:  # it goes round a pole
        pole = math.copysign(90, ring[0, 1])
        ring = np.vstack([ring, [ring[-1, 0], pole], [ring[0, 0], pole], ring[0]])
    left, right = ring[:, 0].min(), ring[:, 0].max()
    turns = [turn for turn in (-360, 0, 360, 720) if right + turn > west and left + turn < east]
    return [ring + np.array([turn, 0]) for turn in turns]
