"""One release, as DataFrames or as a folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench.common.wording import counted, listed
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path, is_empty_folder, sha256_of, write_arrays, write_json
from popbench.io.tables import write_parquet, write_parts, write_table
from popbench.privacy.guarantee import Guarantee
from popbench.progress import with_progress
from popbench.queries.tables import Table
from popbench.release import stored
from popbench.release.additivity import check_additivity
from popbench.release.contents import Figures, MadeContents, TableCounts
from popbench.release.estimates import counts_in, unbiased_table
from popbench.release.frames import areas_frame, count_parts, own_name, records_frame, table_parts
from popbench.release.notes import notes_on, on_records
from popbench.release.query import asked_table, further_table
from popbench.release.workbook.book import write_workbook
from popbench.release.workbook.layout import sheet_depths


class Publication:
    """Public: `tables`, `records`, `counts`, `guarantee`, `query` and `save`."""

    def __init__(
        self,
        contents: MadeContents,
        about: dict[str, Any],
        title: str,
        with_counts: bool,
        rng: np.random.Generator,
        charge: str | None,
    ) -> None:
        self._contents, self._workload, self._release = (
            contents,
            contents.workload,
            contents.release,
        )
        self._title, self._with_counts, self._seed = title, with_counts, rng.integers(2**63, size=4)
        self._about = statement(contents, about)
        self.charge = charge  # what `total_budget` has left, in a sentence
        if contents.answers is None and contents.records is None:
            raise PopbenchError(f"'{about['mechanism']}' made neither records nor answers.")

    def __repr__(self) -> str:
        guarantee, records = self._release.guarantee, self._contents.records
        parts = [counted(len(self._workload.tables), "table")]
        parts += [] if records is None else [counted(len(records), "record")]
        lines = [
            f"A release by {self._about['mechanism']} of {listed(parts)}.",
            guarantee.statement,
        ]
        return "\n".join(
            filter(None, [*lines, *guarantee.not_for_publication_because, self.charge])
        )

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By name, each with the columns of its file."""
        return {t.name: _joined(table_parts(self._counts_of(t))) for t in self._workload.tables}

    @cached_property
    def records(self) -> pd.DataFrame | None:
        """As in synthetic.csv, if the mechanism makes records."""
        return self._records_frame()

    @cached_property
    def counts(self) -> pd.DataFrame | None:
        """As in counts.csv."""
        return None if self._contents.answers is None else _joined(self._count_parts())

    @cached_property
    def guarantee(self) -> dict[str, Any]:
        """As in guarantee.json, without its list of files."""
        return self._about | check_additivity(self._contents).to_json()

    def query(
        self, table: str | list[str], *, unbiased: bool = False, **options: Any
    ) -> pd.DataFrame:
        """A further table, at no cost in privacy. `options` are a table's keys in a config."""
        asked = asked_table(self._contents, table, options)
        make = unbiased_table if unbiased else further_table
        return _joined(table_parts(make(self._contents, asked)))

    def save(self, out: str | Path) -> None:
        """Write the folder that `popbench release` writes."""
        with new_folder(out) as folder:
            self.write(folder)

    def write(self, folder: Path) -> dict[str, Any]:
        """Fill a scratch folder, and return what guarantee.json says."""
        workload, schema = self._workload, self._workload.schema
        folder.mkdir()
        file_format = self._contents.file_format
        is_csv = file_format == "csv"
        if (records := self._records_frame()) is not None and is_csv:
            write_table(records, folder / stored.RECORDS)
        elif records is not None:
            alike = records.groupby([*records], sort=False, observed=True).size()
            counted = alike.reset_index(name=own_name("count", records))
            write_parquet([counted], folder / stored.RECORDS_PARQUET)
        del records
        if is_csv and self._with_counts and self._contents.answers is not None:
            write_parts(self._count_parts(), folder / stored.COUNTS)
        sheets = []
        depths = sheet_depths(schema, workload.tables, self._about["margins"], brief=not is_csv)
        for table in with_progress(workload.tables, "Writing tables"):
            counts, path = self._counts_of(table), folder / stored.table_file(table, file_format)
            if is_csv:
                write_parts(table_parts(counts), path)
            else:
                write_parquet(_without_zeros(counts), path)
            self._write_areas(counts, folder)
            sheets.append(counts.down_to(depths[table.name]))
        described = {"schema": schema.to_json(), "workload": workload.to_json()}
        write_json(folder / stored.SCHEMA, described, indent=None)
        if measurements := getattr(self._release.output, "measurements", None):
            write_arrays(folder / stored.MEASUREMENTS, measurements.arrays())

        written = stored.StoredContents(workload, folder, _files_in(folder))
        stated = self._about | check_additivity(written).to_json()
        guarantee, notes = self._release.guarantee, on_records(self._contents)
        return finish_folder(folder, self._title, guarantee, stated, notes, sheets)

    def _write_areas(self, counts: TableCounts, folder: Path) -> None:
        """Areas are sums of the finest regions, so a table that stops above those has none."""
        schema, table = counts.schema, counts.table
        for areas in schema.areas if counts.n_nodes == schema.hierarchy.n_nodes else ():
            figures = counts_in(areas, self._contents, counts, self._about["margins"]).columns()
            frame = areas_frame(areas.column, areas.names, Figures(schema, table, figures))
            write_table(frame, folder / stored.area_file(areas, table))

    def _records_frame(self) -> pd.DataFrame | None:
        """Made afresh, so that what a user does to `records` never reaches a file."""
        records = self._contents.records
        return (
            None if records is None else records_frame(records, np.random.default_rng(self._seed))
        )

    def _count_parts(self) -> Iterator[pd.DataFrame]:
        assert self._contents.answers is not None
        interval = self._contents.interval(self._workload)
        return count_parts(self._workload, self._contents.answers, interval)

    def _counts_of(self, table: Table) -> TableCounts:
        cells = self._contents.cells(table)
        assert cells is not None
        return self._contents.completed(table, cells)


def statement(contents: MadeContents, about: dict[str, Any]) -> dict[str, Any]:
    """guarantee.json, but for what its files show."""
    return {
        **contents.release.guarantee.to_json(),
        **about,
        "format_version": stored.FORMAT_VERSION,
        "file_format": contents.file_format,
        "measured": list(contents.release.measured),
        "measured_means": [table.name for table in contents.release.amounts],
        "notes": notes_on(contents),
    }


def finish_folder(
    folder: Path,
    title: str,
    guarantee: Guarantee,
    stated: dict[str, Any],
    on_records: list[str],
    sheets: Sequence[TableCounts],
) -> dict[str, Any]:
    """Add the workbook, and then guarantee.json, which lists every other file."""
    if sheets:
        write_workbook(folder / stored.WORKBOOK, title, guarantee, stated, on_records, sheets)
    names = with_progress(_files_in(folder), "Taking checksums")
    stated = stated | {"files": {name: sha256_of(folder / name) for name in names}}
    write_json(folder / stored.GUARANTEE, stated)
    return stated


def _without_zeros(counts: TableCounts) -> Iterator[pd.DataFrame]:
    schema, axes = counts.schema, counts.table.shown.axes
    names = [*schema.hierarchy.columns, *(schema.features[axis.feature].name for axis in axes)]
    for part in table_parts(counts):
        yield part[part[own_name("count", names)].ne(0).fillna(True)]


@contextmanager
def new_folder(out: str | Path) -> Iterator[Path]:
    """A scratch path that becomes `out`. A place that cannot be written is refused at once."""
    check_free(out)
    with atomic_path(out) as folder:
        folder.mkdir()
        folder.rmdir()
        yield folder
        # The rename would fail too, but with a worse message.
        check_free(out)


def check_free(out: str | Path) -> None:
    if (target := Path(os.path.realpath(out))) == Path.cwd():
        raise PopbenchError("A release needs a folder of its own. Give --out a new name.")
    if target.exists() and not is_empty_folder(target):
        raise PopbenchError(
            f"{out} exists and is not an empty folder. A release is never overwritten, since a "
            "second one spends the budget again. Give --out a new name."
        )


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _joined(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)
