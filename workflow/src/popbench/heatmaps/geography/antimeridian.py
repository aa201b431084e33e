"""Tell a polygon that crosses the antimeridian from one that is simply very wide.

In standard GeoJSON an edge from 170 to −170 runs 340° west. Many files mean 20° east by it.
"""

import numpy as np
import shapely

Rings = list[np.ndarray]  # a shell, then its holes

# With no other evidence, a step this long is not taken for a crossing.
_LONGEST_CROSSING = 90


def join_crossings(polygons: list[Rings]) -> None:
    """Rewrite each polygon that crosses so that its longitudes run on past ±180."""
    doubtful = {i: joined for i, rings in enumerate(polygons) if (joined := _joined(rings))}
    if not doubtful:
        return
    others = [_polygon(rings) for i, rings in enumerate(polygons) if i not in doubtful]
    tree = shapely.STRtree([shapely.point_on_surface(other) for other in others])
    anticlockwise = 2 * sum(other.exterior.is_ccw for other in others) >= len(others)
    for i, joined in doubtful.items():
        as_written, across = _polygon(polygons[i]), _polygon(joined)
        # The likelier reading does not cut itself; next, it covers fewer other shapes; next,
        # it is not absurdly stretched and winds as the file's other shapes do.
        plausible = _longest_step(joined[0], polygons[i][0]) < _LONGEST_CROSSING
        winds_alike = across.exterior.is_ccw == anticlockwise
        for_crossing = (
            int(across.is_valid) - int(as_written.is_valid)
            or _covered(as_written, tree) - _covered(across, tree)
            or (plausible and winds_alike)
        )
        if for_crossing > 0:
            polygons[i][:] = joined


def _joined(rings: Rings) -> Rings | None:
    """The reading in which every edge takes the short way, if that is another closed polygon."""
    steps = np.abs(np.diff(rings[0][:, 0]))
    # A step of a full turn runs along the edge of the world, as in Antarctica.
    if not ((steps > 180) & (steps < 360)).any():
        return None
    joined = [np.column_stack([np.unwrap(ring[:, 0], period=360), ring[:, 1]]) for ring in rings]
    if abs(joined[0][0, 0] - joined[0][-1, 0]) >= 180:
        return None
    middle = (joined[0][:, 0].min() + joined[0][:, 0].max()) / 2
    for hole in joined[1:]:
        hole[:, 0] += 360 * np.round((middle - hole[0, 0]) / 360)
    return joined


def _longest_step(joined: np.ndarray, written: np.ndarray) -> float:
    crosses = np.abs(np.diff(written[:, 0])) > 180
    return float(np.abs(np.diff(joined[:, 0]))[crosses].max())


def _polygon(rings: Rings) -> shapely.Polygon:
    return shapely.Polygon(rings[0], rings[1:])


def _covered(polygon: shapely.Polygon, inner_points: shapely.STRtree) -> int:
    turns = [
        shapely.transform(polygon, lambda xy, x=x: xy + np.array([x, 0])) for x in (-360, 0, 360)
    ]
    return inner_points.query(turns, "intersects").shape[1]
