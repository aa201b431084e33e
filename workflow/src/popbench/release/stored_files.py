"""Read the CSV files that a release wrote. Their form is known, so nothing is guessed."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.io.spreadsheet import unguarded
from popbench.release.frames import region_columns

_TEXT = pa.dictionary(pa.int32(), pa.string())


def header_of(path: Path) -> list[str]:
    with open(path, encoding="utf-8", newline="") as handle:
        return [unguarded(name) for name in next(csv.reader(handle), [])]


def read_texts(path: Path, columns: Sequence[str]) -> dict[str, pd.Categorical]:
    texts = {}
    for name, column in zip(columns, _read(path, dict.fromkeys(columns, _TEXT)), strict=True):
        cells = column.to_pandas().array
        texts[name] = cells.rename_categories([unguarded(text) for text in cells.categories])
    return texts


def read_figures(path: Path, column: str, expected: int | None = None) -> np.ndarray:
    """As integers, unless some are not whole."""
    figures = _read(path, {column: pa.float64()})[0].to_numpy()
    if expected is not None and len(figures) != expected:
        raise damaged(path, f"it has {len(figures):,} rows, not {expected:,}")
    if not np.isfinite(figures).all():
        raise damaged(path, f"its column '{column}' is not all numbers")
    whole = figures.astype(np.int64)
    return whole if (whole == figures).all() else figures


def read_records(path: Path, schema: Schema) -> Population:
    hierarchy = schema.hierarchy
    texts = read_texts(path, [*hierarchy.columns, *(feature.name for feature in schema.features)])
    codes = [codes_in(texts[feature.name], feature.labels, path) for feature in schema.features]
    region = nodes_in(texts, schema, len(codes[0]), path) - (hierarchy.n_nodes - hierarchy.n_leaves)
    weight = None
    if schema.weight and schema.weight.column in header_of(path):
        weight = read_figures(path, schema.weight.column).astype(float)
    return Population(schema, np.array(codes), region, weight=weight)


def codes_in(cells: pd.Categorical, labels: Sequence[str], path: Path) -> np.ndarray:
    codes = pd.Index(labels, dtype="str").get_indexer(cells.categories)
    if (codes < 0).any():
        raise damaged(path, f"it holds the unknown value {cells.categories[codes.argmin()]!r}")
    return codes[cells.codes]


def nodes_in(texts: dict[str, pd.Categorical], schema: Schema, rows: int, path: Path) -> np.ndarray:
    """Each row's node, found by walking down the hierarchy until a column is blank."""
    hierarchy, nodes = schema.hierarchy, np.zeros(rows, dtype=np.int64)
    for depth, (name, own) in enumerate(region_columns(hierarchy).items(), start=1):
        level, width = hierarchy.level(depth), len(own.categories)
        children = pd.Index(hierarchy.parents[level] * width + own.codes[level])
        codes = codes_in(texts[name], own.categories, path)
        child, below = children.get_indexer(nodes * width + codes), codes != own.codes[0]
        if (child[below] < 0).any():
            raise damaged(path, f"its column '{name}' holds an unknown region")
        nodes = np.where(below, child + level.start, nodes)
    return nodes


def damaged(path: Path, cause: str) -> PopbenchError:
    return PopbenchError(f"{path} is not as popbench wrote it: {cause}. Get a fresh copy.")


def _read(path: Path, types: dict[str, pa.DataType]) -> list[pa.ChunkedArray]:
    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(column_names=header_of(path), skip_rows_after_names=1),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise damaged(path, str(error)) from None
    return list(table.columns)
