"""A release as its folder holds it. The form of its files is known, so nothing is guessed."""

import csv
import json
import math
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv
from scipy import sparse

from popbench.data.households import inside, meets
from popbench.data.population import Population
from popbench.data.schema import Geography, Schema
from popbench.io.files import file_stem, read_json
from popbench.io.spreadsheet import unguarded
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.intervals import MeasuredMargins
from popbench.mechanisms.engine.least_squares import InParts
from popbench.mechanisms.engine.measurements import Measurements
from popbench.mechanisms.engine.parts import Part
from popbench.mechanisms.threads import one_thread
from popbench.privacy.release_folder import FORMAT_VERSION, GUARANTEE, checked_guarantee, damaged  # noqa: F401
from popbench.queries.tables import TOTAL, Table
from popbench.queries.workload import Workload
from popbench.release.contents import Contents, Interval, Measured, TableCounts, margins_from
from popbench.release.frames import own_name, published_queries, region_columns
from popbench.release.margins_v1 import MarginsV1
from popbench.release.summaries import Statistic, column_names

SCHEMA, WORKBOOK = "schema.json", "tables.xlsx"
RECORDS, RECORDS_PARQUET, COUNTS = "synthetic.csv", "synthetic.parquet", "counts.csv"
PARTS = "measurements/parts.json"  # in place of measurements.npz, if the release was split
FORMATS = ("csv", "parquet")
MEASUREMENTS, MARGINS_V1 = "measurements.npz", "margins.npz"
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(ValueError, TypeError, LookupError),
)
_TEXT = pa.dictionary(pa.int32(), pa.string())


def table_file(table: Table, file_format: str = "csv") -> str:
    return f"tables/{file_stem(table.name)}.{file_format}"


def area_file(geography: Geography, table: Table) -> str:
    return f"areas/{file_stem(geography.column)}/{file_stem(table.name)}.csv"


def part_file(number: int) -> str:
    return f"measurements/{number}.npz"


def stored_workload(folder: Path) -> Workload:
    try:
        stored = read_json(folder / SCHEMA)
        return Workload.from_json(Schema.from_json(stored["schema"]), stored["workload"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(folder / SCHEMA, repr(error)) from None


class StoredContents(Contents):
    """Each file is read only when it is needed."""

    def __init__(
        self,
        workload: Workload,
        folder: Path,
        files: Collection[str],
        measured_means: Collection[str] = (),
        has_margins: bool = False,
    ) -> None:
        super().__init__(workload)
        self._folder, self._files, self._measured_means = folder, files, measured_means
        self._has_margins = has_margins

    @cached_property
    def records(self) -> Population | None:
        names = (name for name in (RECORDS, RECORDS_PARQUET) if name in self._files)
        return next((read_records(self._folder / name, self.schema) for name in names), None)

    @cached_property
    def answers(self) -> np.ndarray | None:
        if COUNTS not in self._files:
            return None
        levels = published_queries(self.workload)
        ends = np.cumsum([(nodes.stop - nodes.start) * len(rows) for nodes, rows in levels])
        column = own_name("count", self.schema.hierarchy.columns)
        figures = read_figures(self._folder / COUNTS, column, ends[-1])
        answers = np.zeros((len(self.workload), self.schema.hierarchy.n_nodes), figures.dtype)
        for (nodes, rows), part in zip(levels, np.split(figures, ends[:-1]), strict=True):
            answers[rows, nodes] = part.reshape(-1, len(rows)).T
        return answers

    def cells(self, table: Table) -> np.ndarray | None:
        if table.shown is table and table in self._tables:
            return table.without_margins(self.rows(table))
        return super().cells(table)

    def rows(self, table: Table, column: str = "count", blanks: bool = False) -> np.ndarray:
        rows = math.prod(table.shown.row_shape)
        path, name = self._folder / table_file(table), self._column(table, column)
        if table_file(table) not in self._files:
            path = self._folder / table_file(table, "parquet")
            return read_entries(path, self.schema, table, name).toarray()
        figures = read_figures(path, name, rows * table.n_nodes(self.schema), blanks)
        return figures.reshape(-1, rows).T

    def printed(self, table: Table) -> np.ndarray | None:
        same = (own for own in self._tables if own.shown.rows == table.shown.rows)
        return next((self.rows(own) for own in same if self.records is None), None)

    def published_mean(self, table: Table) -> Statistic | None:
        if table.name not in self._measured_means or table not in self._tables:
            return None
        names = column_names(self.schema, table, "mean")
        figures = [self.rows(table, name, blanks=True) for name in names]
        if table_file(table) not in self._files:  # a row that is left out has no mean
            figures = [np.where(self.rows(table) == 0, np.nan, each) for each in figures]
        value, least, greatest = figures
        return value, least, greatest

    def interval(self, workload: Workload) -> Interval | None:
        """What a table's file says of these counts, or else what the stored margins do."""
        published = self._published_interval(workload)
        if published and published[0].shape[1] == self.schema.hierarchy.n_nodes:
            return published
        stored = None
        if self._has_margins and self.measured:
            with one_thread():
                stored = self.measured.interval(workload)
        elif MARGINS_V1 in self._files and self.records is not None:
            with self._arrays(MARGINS_V1) as arrays:
                stored = MarginsV1(self.records, **arrays).interval(workload)
        if stored and published:  # a table that stops above the finest level
            for bound, stated in zip(stored, published, strict=True):
                bound[:, : stated.shape[1]] = stated
        return stored or published

    @cached_property
    def _tables(self) -> list[Table]:
        files = {(t, table_file(t, kind)) for t in self.workload.tables for kind in FORMATS}
        present = {table for table, name in files if name in self._files}
        return [table for table in self.workload.tables if table in present]

    @cached_property
    def measured(self) -> Measured | None:
        if PARTS in self._files:
            return self._measured_in_parts()
        if MEASUREMENTS not in self._files:
            return None
        with self._arrays(MEASUREMENTS) as arrays:
            return margins_from(self.schema, arrays)

    def _measured_in_parts(self) -> MeasuredMargins | None:
        schema = self.schema.only_inhabited
        parts = [Part(**part) for part in read_json(self._folder / PARTS)]
        if any(part_file(number) not in self._files for number in range(len(parts))):
            return None

        def load(number: int) -> Measurements:
            with self._arrays(part_file(number)) as arrays:
                return Measurements.from_arrays(parts[number].schema_in(schema), arrays)

        with self._arrays(part_file(len(parts) - 1)) as arrays:
            design = Design.from_json(schema, json.loads(arrays["design"].tobytes()))
        return MeasuredMargins(self.schema, InParts(design, parts, load))

    def completed(self, table: Table, cells: np.ndarray) -> TableCounts:
        """Intervals are stretched to hold their counts, as they were when the release was made."""
        counts = super().completed(table, cells)
        if counts.interval is None:
            return counts
        (low, high), shown = counts.interval, counts.columns()["count"]
        return replace(counts, interval=(np.minimum(low, shown), np.maximum(high, shown)))

    @contextmanager
    def _arrays(self, name: str) -> Iterator[Mapping[str, np.ndarray]]:
        try:
            with one_thread(), open(self._folder / name, "rb") as file, np.load(file) as arrays:
                yield arrays
        except _UNREADABLE as error:
            raise damaged(self._folder / name, f"it is cut off or altered ({error})") from None

    def _published_interval(self, workload: Workload) -> Interval | None:
        wanted = list(map(self.schema.plainest, workload.queries))

        def rank(table: Table) -> tuple[int, bool]:
            """In version 1 tables may disagree, and then each speaks for its own rows."""
            return -table.finest(self.schema), table.shown.rows != workload.queries

        # A Parquet file has no interval for a count of 0.
        for table in sorted((t for t in self._tables if table_file(t) in self._files), key=rank):
            if self._column(table, "low") in header_of(self._folder / table_file(table)):
                row_of = {
                    self.schema.plainest(query): row for row, query in enumerate(table.shown.rows)
                }
                if all(query in row_of for query in wanted):
                    rows = [row_of[query] for query in wanted]
                    return self.rows(table, "low")[rows], self.rows(table, "high")[rows]
        return None

    def _column(self, table: Table, name: str) -> str:
        features = (self.schema.features[axis.feature].name for axis in table.shown.axes)
        return own_name(name, [*self.schema.hierarchy.columns, *features])


def header_of(path: Path) -> list[str]:
    if path.suffix == ".parquet":
        return list(pq.read_schema(path).names)
    with open(path, encoding="utf-8", newline="") as handle:
        return [unguarded(name) for name in next(csv.reader(handle), [])]


def read_texts(path: Path, columns: Sequence[str]) -> dict[str, pd.Categorical]:
    texts = {}
    for name, column in zip(columns, _read(path, dict.fromkeys(columns, _TEXT)), strict=True):
        cells = column.to_pandas().array
        if path.suffix == ".csv":
            cells = cells.rename_categories([unguarded(text) for text in cells.categories])
        texts[name] = cells
    return texts


def read_figures(
    path: Path, column: str, expected: int | None = None, blanks: bool = False
) -> np.ndarray:
    """As integers, unless some are not whole, are withheld (NaN) or may be `blanks`."""
    figures = _read(path, {column: pa.float64()})[0].to_numpy()
    if expected is not None and len(figures) != expected:
        raise damaged(path, f"it has {len(figures):,} rows, not {expected:,}")
    if blanks:
        return figures
    if np.isinf(figures).any():
        raise damaged(path, f"its column '{column}' is not all numbers")
    whole = np.nan_to_num(figures).astype(np.int64)
    return whole if (whole == figures).all() else figures


def read_records(path: Path, schema: Schema) -> Population:
    hierarchy = schema.hierarchy
    own = [name for name in schema.household_columns if name not in hierarchy.columns]
    household = read_figures(path, own[0]) if own and own[0] in header_of(path) else None
    shown = [feature for feature in schema.features if not feature.hidden or household is None]
    texts = read_texts(path, [*hierarchy.columns, *(feature.name for feature in shown)])
    codes = [codes_in(texts[feature.name], feature.labels, path) for feature in shown]
    nodes = nodes_in(texts, schema, len(codes[0]), path, leaves=True)
    region = nodes - (hierarchy.n_nodes - hierarchy.n_leaves)
    weight = count = None
    if schema.weight and schema.weight.column in header_of(path):
        weight = read_figures(path, schema.weight.column).astype(float)
    if path.suffix == ".parquet":
        count = read_figures(path, header_of(path)[-1])
    if count is not None and (household is not None or weight is not None):
        rows, count = np.repeat(np.arange(len(count)), count), None
        codes, region = [each[rows] for each in codes], region[rows]
        household, weight = (None if each is None else each[rows] for each in (household, weight))
    if household is not None and len(shown) < len(schema.features):  # the mark of first members
        first = np.diff(household, prepend=0) != 0
        codes.append(first & meets(schema, np.array(codes), inside(schema)))
    return Population(schema, np.array(codes), region, household, weight=weight, count=count)


def read_entries(path: Path, schema: Schema, table: Table, column: str = "") -> sparse.csr_array:
    """(rows, published nodes) from a table's Parquet file. The column is the count by default."""
    shown = table.shown
    names = [schema.features[axis.feature].name for axis in shown.axes]
    texts = read_texts(path, [*schema.hierarchy.columns, *names])
    figures = read_figures(path, column or own_name("count", texts))
    row = np.zeros(len(figures), dtype=np.int64)
    for name, axis, size in zip(names, shown.axes, shown.row_shape, strict=True):
        row = row * size + codes_in(texts[name], (*axis.labels, TOTAL)[:size], path)
    shape = math.prod(shown.row_shape), table.n_nodes(schema)
    return sparse.csr_array((figures, (row, nodes_in(texts, schema, len(row), path))), shape)


def codes_in(cells: pd.Categorical, labels: Sequence[str], path: Path) -> np.ndarray:
    codes = pd.Index(labels, dtype="str").get_indexer(cells.categories)
    if (codes < 0).any():
        raise damaged(path, f"it holds the unknown value {cells.categories[codes.argmin()]!r}")
    return codes[cells.codes]


def nodes_in(
    texts: dict[str, pd.Categorical], schema: Schema, rows: int, path: Path, leaves: bool = False
) -> np.ndarray:
    """Each row's node, found by walking down to the `leaves`, or else until a column is blank."""
    hierarchy, nodes = schema.hierarchy, np.zeros(rows, dtype=np.int64)
    for depth, (name, own) in enumerate(region_columns(hierarchy, leaves).items(), start=1):
        level, width = hierarchy.level(depth), len(own.categories)
        children = pd.Index(hierarchy.parents[level] * width + own.codes[level])
        codes = codes_in(texts[name], own.categories, path)
        child, below = children.get_indexer(nodes * width + codes), (codes != own.codes[0]) | leaves
        if (child[below] < 0).any():
            raise damaged(path, f"its column '{name}' holds an unknown region")
        nodes = np.where(below, child + level.start, nodes)
    return nodes


def _read(path: Path, types: dict[str, pa.DataType]) -> list[pa.ChunkedArray]:
    try:
        if path.suffix == ".parquet":
            texts = [name for name, kind in types.items() if kind == _TEXT]
            table = pq.read_table(path, columns=list(types), read_dictionary=texts)
            return [table[name].cast(kind) for name, kind in types.items()]
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(column_names=header_of(path), skip_rows_after_names=1),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise damaged(path, str(error)) from None
    return list(table.columns)
