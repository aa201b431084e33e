"""The last job: one release from the parts' pieces."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from popbench.data.schema import Schema
from popbench.io.files import atomic_path, write_json
from popbench.io.tables import write_parquet, write_table
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.intervals import bounds
from popbench.mechanisms.engine.stages import cautions
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release import stored
from popbench.release.additivity import Additivity
from popbench.release.contents import Figures, TableCounts
from popbench.release.frames import areas_frame
from popbench.release.in_parts.piece import AREAS, SHEETS
from popbench.release.in_parts.work import Work
from popbench.release.publication import finish_folder


def join_pieces(work: Work) -> None:
    order, workload = work.order, stored.stored_workload(work.folder)
    last = [n for n, part in enumerate(order.parts) if part.bottom == order.parts[-1].bottom]
    shutil.rmtree(work.result, ignore_errors=True)
    with atomic_path(work.result) as folder:
        for table in workload.tables:
            name = stored.table_file(table, "parquet")
            write_parquet(_own_levels(work, name), folder / name)
        records = (pq.read_table(work.part(n) / stored.RECORDS_PARQUET) for n in last)
        write_parquet(records, folder / stored.RECORDS_PARQUET)
        _write_areas(work, workload, last, folder)
        _keep_measurements(work, folder)
        shutil.copyfile(work.schema_file, folder / stored.SCHEMA)

        guessed = sorted({(i, depth) for found in work.findings() for i, depth in found["guessed"]})
        design = Design.from_json(workload.schema.of_leaves(np.zeros(1, dtype=int)), order.design)
        faults = [*dict.fromkeys(_faults(work))]
        stated = order.stated | Additivity(not faults, faults).to_json()
        stated["notes"] = [*order.stated["notes"], *cautions(design, guessed)]
        sheets = [*_sheets(work, workload)]
        finish_folder(folder, order.title, order.guarantee, stated, order.on_records, sheets)


def _own_levels(work: Work, name: str) -> Iterator[pa.Table]:
    """Each piece without the level that it was given, and with blanks for the finer regions."""
    parts = work.order.parts
    names = pq.read_schema(work.part(len(parts) - 1) / name).names
    for number, part in enumerate(parts):
        rows = pq.read_table(work.part(number) / name)
        columns = rows.filter(pc.greater(rows.column(0), part.given)).columns
        blanks = [pa.repeat("", len(columns[0]))] * (parts[-1].bottom - part.bottom)
        yield pa.table([*columns[: 1 + part.bottom], *blanks, *columns[1 + part.bottom :]], names)


def _faults(work: Work) -> Iterator[str]:
    """Each part's own, and whether it kept to the counts that it was given."""
    given: dict[int, list[int]] = {}
    findings = list(work.findings())
    for part, found in zip(work.order.parts, findings, strict=True):
        yield from found["faults"]
        given.setdefault(part.above, []).extend(found["top"])
    if any(findings[above]["bottom"] != tops for above, tops in given.items() if above >= 0):
        yield "Regions differ from the sum of their parts."


def _keep_measurements(work: Work, folder: Path) -> None:
    if len(parts := work.order.parts) == 1:
        shutil.copyfile(work.part(0) / stored.MEASUREMENTS, folder / stored.MEASUREMENTS)
        return
    write_json(folder / stored.PARTS, [part._asdict() for part in parts])
    for number in range(len(parts)):
        shutil.copyfile(work.part(number) / stored.MEASUREMENTS, folder / stored.part_file(number))


def _by_table(workload: Workload, rows: np.ndarray) -> Iterator[tuple[Table, np.ndarray]]:
    """From (figures, the tables' rows one after another, places)."""
    ends = np.cumsum([np.prod(table.row_shape, dtype=int) for table in workload.tables])
    return zip(workload.tables, np.split(rows, ends[:-1], axis=1), strict=True)


def _sheets(work: Work, workload: Workload) -> Iterator[TableCounts]:
    schema = workload.schema
    with np.load(work.part(0) / SHEETS) as arrays:
        figures = np.array([arrays[name] for name in ("count", "low", "high") if name in arrays])
    for (table, own), depth in zip(
        _by_table(workload, figures), work.order.sheet_depths, strict=True
    ):
        count, *interval = _in_first_nodes(schema, own, depth)
        yield TableCounts(schema, table, table.without_margins(count), (*interval,) or None)  # type: ignore[arg-type]


def _in_first_nodes(schema: Schema, values: np.ndarray, depth: int) -> np.ndarray:
    """Down to `depth`, with zeros for the regions where nobody can live."""
    is_inhabited = schema.inhabited_nodes[: schema.hierarchy.level(depth).stop]
    whole = np.zeros((*values.shape[:-1], len(is_inhabited)), dtype=values.dtype)
    whole[..., is_inhabited] = values[..., : is_inhabited.sum()]
    return whole


def _write_areas(work: Work, workload: Workload, last: list[int], folder: Path) -> None:
    schema = workload.schema
    for number, geography in enumerate(schema.areas):
        names, sums = pd.Index(geography.names), None
        for part in last:
            with np.load(work.part(part) / AREAS) as arrays:
                own = arrays[f"figures_{number}"]
                sums = np.zeros((*own.shape[:2], len(names))) if sums is None else sums
                sums[..., names.get_indexer(arrays[f"names_{number}"])] += own
        assert sums is not None
        for table, (count, *estimated) in _by_table(workload, sums):
            if table.finest(schema) == schema.hierarchy.n_levels - 1:
                figures = {"count": count.astype(np.int64)}
                if estimated:
                    figures["low"], figures["high"] = bounds(estimated[0], estimated[1], count)
                frame = areas_frame(
                    geography.column, geography.names, Figures(schema, table, figures)
                )
                write_table(frame, folder / stored.area_file(geography, table))
