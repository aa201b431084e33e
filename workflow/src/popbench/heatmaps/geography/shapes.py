"""GeoJSON shapes, and which of them touch."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy import sparse
from shapely.affinity import translate

from popbench.errors import PopbenchError, suggestion
from popbench.heatmaps.geography.cells import MAX_CELLS, Canvas, Outline
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.io.tables import read_text
from popbench.limits import check

# Borders this close, as a share of the map's width, are one border saved twice.
_SLACK = 1e-8
Rings = list[np.ndarray]  # a shell, then its holes
# With no other evidence, a step this long is not taken for a crossing.
_LONGEST_CROSSING = 90


def read_shapes(path: str | Path, id_property: str | None) -> dict[str, shapely.MultiPolygon]:
    """Each name's polygons. Features that share a name are one cell."""
    features = _features(path)
    check(f"{path}: shapes", len(features), MAX_CELLS, "Use coarser shapes.")
    rings: dict[str, list[list[np.ndarray]]] = defaultdict(list)
    for number, feature in enumerate(features, start=1):
        place = f"{path}, feature {number}"
        rings[_name(feature, id_property, place)] += _polygons(feature.get("geometry"), place)
    every = [ring for polygons in rings.values() for polygon in polygons for ring in polygon]
    if not every:
        raise PopbenchError(f"{path} holds no polygons. Export the areas as GeoJSON polygons.")
    if _in_degrees(np.concatenate(every)):
        _join_crossings([polygon for polygons in rings.values() for polygon in polygons])
    return {
        name: shapely.MultiPolygon([shapely.Polygon(shell, holes) for shell, *holes in polygons])
        for name, polygons in rings.items()
    }


def _features(path: str | Path) -> list[dict[str, Any]]:
    fix = "Export the shapes as a GeoJSON FeatureCollection."
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise PopbenchError(f"{path}, line {error.lineno}: not JSON ({error.msg}). {fix}") from None
    except RecursionError:
        raise PopbenchError(f"{path} is nested too deeply to be GeoJSON. {fix}") from None
    features = document
    if isinstance(document, dict):
        features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list) or not all(isinstance(f, dict) for f in features):
        raise PopbenchError(f"{path} has no list of features. {fix}")
    return features


def _name(feature: dict[str, Any], id_property: str | None, place: str) -> str:
    properties = feature.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    name = properties.get(id_property) if id_property else feature.get("id")
    if name is None and id_property in (None, "id"):
        name = properties.get("id", feature.get("id"))
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    if name is None or not str(name).strip():
        hint = suggestion(id_property or "id", properties) if properties else ""
        raise PopbenchError(
            f"{place} has no '{id_property or 'id'}'. "
            f"Give the property that holds each cell's name as `shape_id`. {hint}"
        )
    return str(name).strip()


def _polygons(geometry: Any, place: str) -> list[list[np.ndarray]]:
    if geometry is None:
        return []
    try:
        nested = _coordinates(geometry)
        polygons = [[np.array([p[:2] for p in ring], float) for ring in rings] for rings in nested]
        sound = all(
            ring.shape[1:] == (2,) and len(ring) >= 3 and np.isfinite(ring).all()
            for rings in polygons
            for ring in rings
        )
    except (KeyError, TypeError, ValueError):
        sound = False
    if not sound:
        raise PopbenchError(
            f"{place} is not a Polygon or MultiPolygon with three or more points to a ring. "
            "Repair it or remove it."
        )
    return [rings for rings in polygons if rings]


def _coordinates(geometry: Any) -> list[Any]:
    """Of each polygon. Collections may nest, and their points and lines are passed over."""
    found, waiting = [], [geometry]
    while waiting:
        part = waiting.pop()
        if part["type"] == "GeometryCollection":
            waiting += part["geometries"][::-1]
        elif part is geometry or "Polygon" in part["type"]:
            given = part["coordinates"]
            found += {"Polygon": [given], "MultiPolygon": given}[part["type"]]
    return found


def _in_degrees(points: np.ndarray) -> bool:
    return bool((np.abs(points).max(axis=0) <= (360.001, 90.001)).all())


def touching(shapes: list[shapely.MultiPolygon]) -> sparse.csr_array:
    """Shapes are neighbours if they share a border or a corner, also across the antimeridian."""
    tree = shapely.STRtree(shapes)
    left, bottom, right, top = shapely.total_bounds(shapes)
    slack = _SLACK * (right - left)
    pairs = [tree.query(shapes, "dwithin", slack).T]
    if _in_degrees(np.array([[left, bottom], [right, top]])):
        western = np.flatnonzero(shapely.bounds(shapes)[:, 0] + 360 <= right + slack)
        if len(western):
            one, other = tree.query([translate(shapes[i], 360) for i in western], "dwithin", slack)
            pairs.append(np.column_stack([western[one], other]))
    return adjacency_of(np.concatenate(pairs), len(shapes))


def shape_canvas(shapes: list[shapely.MultiPolygon]) -> Canvas:
    parts, owners = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    boxes = shapely.bounds(parts)
    in_degrees = _in_degrees(boxes.reshape(-1, 2))
    shifts = _shifts(boxes[:, 0], boxes[:, 2]) if in_degrees else np.zeros(len(parts))
    outlines: list[Outline] = [[] for _ in shapes]
    rings, part_of = shapely.get_rings(parts, return_index=True)
    for ring, part in zip(rings, part_of, strict=True):
        outlines[owners[part]].append(shapely.get_coordinates(ring) + np.array([shifts[part], 0]))
    left, right = (boxes[:, 0] + shifts).min(), (boxes[:, 2] + shifts).max()
    return Canvas(outlines, (left, boxes[:, 1].min(), right, boxes[:, 3].max()), in_degrees)


def _shifts(lefts: np.ndarray, rights: np.ndarray) -> np.ndarray:
    """Move the map's seam to the widest gap, so that the Aleutians stay beside Alaska."""
    order = np.argsort(lefts)
    reached = np.maximum.accumulate(rights[order])
    gaps = np.append(lefts[order][1:], lefts.min() + 360) - reached
    if gaps.max() <= max(gaps[-1], 0):
        return np.zeros(len(lefts))
    return np.where(lefts > reached[gaps.argmax()], -360.0, 0.0)


def _join_crossings(polygons: list[Rings]) -> None:
    """Rewrite each polygon that crosses the antimeridian so that its longitudes run past ±180.

    In standard GeoJSON an edge from 170 to −170 runs 340° west. Many files mean 20° east by it.
    """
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
