"""From a release's folder to one further table in a file."""

import os
from collections.abc import Sequence
from pathlib import Path

from popbench.common.wording import listed
from popbench.errors import PopbenchError
from popbench.io.tables import write_parts
from popbench.release.contents import Contents
from popbench.release.frames import table_parts
from popbench.release.further_tables import asked_table, further_table
from popbench.release.stored import (
    COUNTS,
    GUARANTEE,
    RECORDS,
    SCHEMA,
    StoredContents,
    checked_guarantee,
    stored_workload,
)
from popbench.release.without_schema import inferred_contents


def write_further_table(
    folder: Path, text: str, options: dict[str, object], out: str, regions: Sequence[str] = ()
) -> list[str]:
    """Returns what a reader of the table should know."""
    stated, files = checked_guarantee(folder)
    _check_out(out, [folder / name for name in [GUARANTEE, *stated["files"]]])
    notes = [f"{name} is missing from {folder}." for name in stated["files"] if name not in files]
    contents: Contents
    if SCHEMA in files:
        if regions:
            raise PopbenchError(f"{folder / SCHEMA} names the regions. Leave out --region.")
        contents = StoredContents(stored_workload(folder), folder, files)
    elif SCHEMA in stated["files"]:
        raise PopbenchError(f"{folder / SCHEMA} is missing. Get a fresh copy of the release.")
    else:
        contents = inferred_contents(folder, files, regions)
        notes += _inferred(contents, files, bool(regions))

    table = asked_table(contents, text, options)
    counts = further_table(contents, table)
    write_parts(table_parts(counts), out)

    hierarchy = contents.schema.hierarchy
    if counts.n_nodes < hierarchy.n_nodes and not options.get("down_to"):
        depth = hierarchy.depths[counts.n_nodes - 1]
        level = hierarchy.columns[depth - 1] if depth else "the whole population"
        notes.append(f"The table stops at {level}, as the release's own does.")
    if stated.get("margins") and counts.interval is None:
        notes.append("The release holds no margins of error for this table.")
    if stated.get("adds_up") is False:
        notes.append("This release does not add up, so its other tables may give other counts.")
    if not stated.get("for_publication"):
        notes.append(f"The release is not for publication; see {folder / GUARANTEE}.")
    return notes


def _check_out(out: str, own: list[Path]) -> None:
    if os.path.realpath(out) in map(os.path.realpath, own):
        raise PopbenchError(f"{out} is a file of the release. Give --out another name.")
    if not out or out.endswith(os.sep) or os.path.isdir(out):
        raise PopbenchError(f"'{out}' is a folder. Give --out the name of a CSV file.")
    if Path(out).suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise PopbenchError(f"A query writes a CSV file, not {out}. Give --out a name in .csv.")


def _inferred(contents: Contents, files: list[str], regions_given: bool) -> list[str]:
    notes = [
        f"The release has no {SCHEMA}, so the table has only the values and regions that occur "
        "in its files, and its totals cover only those."
    ]
    if COUNTS not in files and not regions_given:
        columns = listed(contents.schema.hierarchy.columns) or "none"
        notes.append(f"Region columns taken from {RECORDS}: {columns}. If wrong, give --region.")
    if COUNTS in files and RECORDS in files:
        notes.append(f"The table counts {RECORDS}; the answers in {COUNTS} may differ.")
    return notes
