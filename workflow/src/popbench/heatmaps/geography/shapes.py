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
from popbench.heatmaps.geography.antimeridian import join_crossings
from popbench.heatmaps.geography.map_data import Canvas, Outline
from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.heatmaps.limits import CELLS
from popbench.io.tables import read_text
from popbench.limits import check

# Borders this close, as a share of the map's width, are one border saved twice.
_SLACK = 1e-8


def read_shapes(path: str | Path, id_property: str | None) -> dict[str, shapely.MultiPolygon]:
    """Each name's polygons. Features that share a name are one cell."""
    features = _features(path)
    check(f"{path}: shapes", len(features), CELLS, "Use coarser shapes.")
    rings: dict[str, list[list[np.ndarray]]] = defaultdict(list)
    for number, feature in enumerate(features, start=1):
        place = f"{path}, feature {number}"
        rings[_name(feature, id_property, place)] += _polygons(feature.get("geometry"), place)
    every = [ring for polygons in rings.values() for polygon in polygons for ring in polygon]
    if not every:
        raise PopbenchError(f"{path} holds no polygons. Export the areas as GeoJSON polygons.")
    if _in_degrees(np.concatenate(every)):
        join_crossings([polygon for polygons in rings.values() for polygon in polygons])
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
