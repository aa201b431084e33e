"""The files that pass between a study's jobs."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from popbench.data.schema import Schema
from popbench.io.files import atomic_path, read_json, write_text
from popbench.metrics.comparison import Row
from popbench.queries.workload import Workload

Rows = dict[str, list[Row]]  # by table


def save_workloads(path: Path, known: Workload, unknown: Workload) -> None:
    write_text(path, json.dumps({"in": known.to_json(), "out": unknown.to_json()}))


def load_workloads(path: Path, schema: Schema) -> dict[str, Workload]:
    """The splits that have any queries."""
    splits = {split: Workload.from_json(schema, each) for split, each in read_json(path).items()}
    return {split: workload for split, workload in splits.items() if len(workload)}


class ScoreWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.rows: Rows = {}
        self._archive = archive

    def add(self, table: str, key: Row, rows: Iterable[Row]) -> None:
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
