"""The files that pass between a study's jobs."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from popbench.data.schema import Schema
from popbench.io.files import atomic_path, read_json, write_text
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

Rows = dict[str, list[dict[str, Any]]]  # by table


def save_workloads(path: Path, known: Workload, unknown: Workload) -> None:
    tables = list(map(asdict, known.tables))
    write_text(path, json.dumps({"in": known.queries, "out": unknown.queries, "tables": tables}))


def load_workloads(path: Path, schema: Schema) -> dict[str, Workload]:
    """The splits that have any queries."""
    stored = read_json(path)
    tables = tuple(map(Table.from_json, stored["tables"]))
    known, unknown = (Workload.from_json(schema, stored[split]) for split in ("in", "out"))
    splits = {"in": replace(known, tables=tables), "out": unknown}
    return {split: workload for split, workload in splits.items() if len(workload)}


class ScoreWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.rows: Rows = {}
        self._archive = archive

    def add(self, table: str, key: dict[str, Any], rows: Any) -> None:
        self.rows.setdefault(table, []).extend({**key, **row} for row in rows)

    def keep_errors(self, workload: int, seed: int, errors: np.ndarray) -> None:
        with self._archive.open(f"{workload}-{seed}.npy", "w", force_zip64=True) as member:
            np.save(member, errors.astype(np.min_scalar_type(errors.max())))


@contextmanager
def writing_scores(path: Path) -> Iterator[ScoreWriter]:
    with (
        atomic_path(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        writer = ScoreWriter(archive)
        yield writer
        archive.writestr("rows.json", json.dumps(writer.rows))


def load_rows(path: Path) -> Rows:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("rows.json"))


def load_errors(path: Path, workload: int, seed: int) -> np.ndarray | None:
    """`workload` is the position in the batch. None if the release had no answers."""
    with np.load(path) as archive:
        errors = archive.get(f"{workload}-{seed}")
    return None if errors is None else errors.astype(np.int64)
