"""One release, as DataFrames or as a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench.common.wording import counted, listed
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path, is_empty_folder, sha256_of, write_json
from popbench.io.tables import write_parts, write_table
from popbench.progress import with_progress
from popbench.queries.tables import Table
from popbench.release import stored
from popbench.release.additivity import check_additivity
from popbench.release.contents import MadeContents, TableCounts
from popbench.release.estimates import unbiased_table
from popbench.release.frames import count_parts, records_frame, table_parts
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
        self._about = {
            **contents.release.guarantee.to_json(),
            **about,
            "format_version": stored.FORMAT_VERSION,
            "measured": list(contents.release.measured),
            "measured_means": [table.name for table in contents.release.amounts],
            "notes": notes_on(contents),
        }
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
        if (records := self._records_frame()) is not None:
            write_table(records, folder / stored.RECORDS)
        del records
        if self._with_counts and self._contents.answers is not None:
            write_parts(self._count_parts(), folder / stored.COUNTS)
        sheets = []
        depths = sheet_depths(schema, workload.tables, self._about["margins"])
        for table in with_progress(workload.tables, "Writing tables"):
            counts = self._counts_of(table)
            write_parts(table_parts(counts), folder / stored.table_file(table))
            sheets.append(counts.down_to(depths[table.name]))
        described = {"schema": schema.to_json(), "workload": workload.to_json()}
        write_json(folder / stored.SCHEMA, described, indent=None)
        if measurements := getattr(self._release.output, "measurements", None):
            np.savez_compressed(folder / stored.MEASUREMENTS, **measurements.arrays())

        written = stored.StoredContents(workload, folder, _files_in(folder))
        stated = self._about | check_additivity(written).to_json()
        if sheets:
            guarantee, records = self._release.guarantee, on_records(self._contents)
            path = folder / stored.WORKBOOK
            write_workbook(path, self._title, guarantee, stated, records, sheets)
        names = with_progress(_files_in(folder), "Taking checksums")
        stated["files"] = {name: sha256_of(folder / name) for name in names}
        write_json(folder / stored.GUARANTEE, stated)
        return stated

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


@contextmanager
def new_folder(out: str | Path) -> Iterator[Path]:
    """A scratch path that becomes `out`. A place that cannot be written is refused at once."""
    target = Path(os.path.realpath(out))
    if target == Path.cwd():
        raise PopbenchError("A release needs a folder of its own. Give --out a new name.")
    _check_free(target, out)
    with atomic_path(out) as folder:
        folder.mkdir()
        folder.rmdir()
        yield folder
        # The rename would fail too, but with a worse message.
        _check_free(target, out)


def _check_free(target: Path, out: str | Path) -> None:
    if target.exists() and not is_empty_folder(target):
        raise PopbenchError(
            f"{out} exists and is not an empty folder. A release is never overwritten, since a "
            "second one spends the budget again. Give --out a new name."
        )


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _joined(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)
