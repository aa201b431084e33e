"""A release as its folder holds it."""

import math
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.io.files import file_stem, read_json, sha256_of
from popbench.mechanisms.margins import Margins
from popbench.mechanisms.threads import one_thread
from popbench.privacy.guarantee import FORMAT_VERSION
from popbench.progress import with_progress
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.contents import Contents, Interval
from popbench.release.frames import own_name, published_queries
from popbench.release.stored_files import damaged, header_of, read_figures, read_records

GUARANTEE, SCHEMA, WORKBOOK = "guarantee.json", "schema.json", "tables.xlsx"
RECORDS, COUNTS, MARGINS = "synthetic.csv", "counts.csv", "margins.npz"


def table_file(table: Table) -> str:
    return f"tables/{file_stem(table.name)}.csv"


def checked_guarantee(folder: Path) -> tuple[dict[str, Any], list[str]]:
    """guarantee.json, and those of its files that are in the folder. None of them has changed."""
    path = folder / GUARANTEE
    if not path.is_file():
        raise PopbenchError(
            f"{folder} is not a release, since it has no {GUARANTEE}. Give the folder that "
            "`popbench release` wrote."
        )
    try:
        stated = read_json(path)
        version, sums = stated["format_version"], dict(stated["files"])
    except (ValueError, KeyError, TypeError):
        raise damaged(path, "it does not list the files of a release of counts") from None
    if version != FORMAT_VERSION:
        raise PopbenchError(f"{path} has format version {version}. Upgrade popbench to read it.")
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in sums):
        raise damaged(path, "it lists a file outside its folder")
    present = [name for name in sums if (folder / name).is_file()]
    for name in with_progress(present, "Checking the release's files"):
        if sha256_of(folder / name) != sums[name]:
            raise PopbenchError(
                f"{folder / name} has changed since the release was made: its checksum differs "
                f"from the one in {GUARANTEE}. Restore the original file."
            )
    return stated, present


def stored_workload(folder: Path) -> Workload:
    try:
        stored = read_json(folder / SCHEMA)
        return Workload.from_json(Schema.from_json(stored["schema"]), stored["workload"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder / SCHEMA, repr(error)) from None


class StoredContents(Contents):
    """Each file is read only when it is needed."""

    def __init__(self, workload: Workload, folder: Path, files: Collection[str]) -> None:
        super().__init__(workload)
        self._folder, self._files = folder, files

    @cached_property
    def records(self) -> Population | None:
        return read_records(self._folder / RECORDS, self.schema) if RECORDS in self._files else None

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

    def rows(self, table: Table, column: str = "count") -> np.ndarray:
        rows = math.prod(table.shown.row_shape)
        path, name = self._folder / table_file(table), self._column(table, column)
        return read_figures(path, name, rows * table.n_nodes(self.schema)).reshape(-1, rows).T

    def interval(self, workload: Workload) -> Interval | None:
        """What a table's file says of these counts, or else what the stored margins do."""
        published = self._published_interval(workload)
        if published and published[0].shape[1] == self.schema.hierarchy.n_nodes:
            return published
        with one_thread():
            stored = self._margins and self._margins.interval(workload)
        if stored and published:  # a table that stops above the finest level
            for bound, stated in zip(stored, published, strict=True):
                bound[:, : stated.shape[1]] = stated
        return stored or published

    @cached_property
    def _tables(self) -> list[Table]:
        return [table for table in self.workload.tables if table_file(table) in self._files]

    @cached_property
    def _margins(self) -> Margins | None:
        if MARGINS not in self._files or self.records is None:
            return None
        from popbench.mechanisms.fusion.margins import restore

        with np.load(self._folder / MARGINS, allow_pickle=False) as arrays:
            return restore(self.records, dict(arrays))

    def _published_interval(self, workload: Workload) -> Interval | None:
        wanted = list(map(self.schema.plainest, workload.queries))
        for table in sorted(self._tables, key=lambda table: -table.finest(self.schema)):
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
