"""A table that a release did not publish, made from what it did. No budget is spent."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from popbench.common.wording import listed
from popbench.config.messages import validated
from popbench.config.tables import TableConfig
from popbench.datasets.tables import build_table, check_tables, named_in
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.io.tables import write_parts
from popbench.io.text import fold
from popbench.queries.derivation import derive, follows_from
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.contents import Contents, TableCounts, UnbiasedCounts
from popbench.release.frames import table_parts
from popbench.release.notes import from_middles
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
    folder: Path,
    text: str,
    options: dict[str, object],
    out: str,
    regions: Sequence[str] = (),
    unbiased: bool = False,
) -> list[str]:
    """Returns what a reader of the table should know."""
    stated, files = checked_guarantee(folder)
    _check_out(out, [folder / name for name in [GUARANTEE, *stated["files"]]])
    notes = [f"{name} is missing from {folder}." for name in stated["files"] if name not in files]
    contents: Contents
    if SCHEMA in files:
        if regions:
            raise PopbenchError(f"{folder / SCHEMA} names the regions. Leave out --region.")
        means = stated.get("measured_means", ())
        contents = StoredContents(
            stored_workload(folder), folder, files, means, bool(stated.get("margins"))
        )
    elif SCHEMA in stated["files"]:
        raise PopbenchError(f"{folder / SCHEMA} is missing. Get a fresh copy of the release.")
    else:
        contents = inferred_contents(folder, files, regions)
        notes += _inferred(contents, files, bool(regions))

    table = asked_table(contents, text, options)
    counts = (unbiased_table if unbiased else further_table)(contents, table)
    write_parts(table_parts(counts), out)

    hierarchy = contents.schema.hierarchy
    if counts.n_nodes < hierarchy.n_nodes and not options.get("down_to"):
        depth = hierarchy.depths[counts.n_nodes - 1]
        level = hierarchy.columns[depth - 1] if depth else "the whole population"
        notes.append(f"The table stops at {level}, as the release's own does.")
    if isinstance(counts, TableCounts):
        notes += _on_counts(contents, counts, stated)
    else:
        notes.append(
            "Each estimate is the true count plus noise of mean zero, so it may be negative or "
            "fractional. No model has a part in it, and it may differ from the published count."
        )
    if not stated.get("for_publication"):
        notes.append(f"The release is not for publication; see {folder / GUARANTEE}.")
    return notes


def _on_counts(contents: Contents, counts: TableCounts, stated: dict[str, Any]) -> Iterator[str]:
    schema, table = contents.schema, counts.table
    if stated.get("margins") and counts.interval is None:
        yield "The release holds no margins of error for this table."
    if counts.mean_is_from_middles:
        yield from_middles(schema, table)
    is_published = any(follows_from(schema, table, other) for other in contents.whole_tables)
    if contents.records is not None and not is_published:
        yield (
            "This table counts the synthetic records. Unless the release measured it, what it "
            "shows comes from a model, and may be weaker, stronger or opposite in the real data."
        )
    if stated.get("adds_up") is False:
        yield "This release does not add up, so its other tables may give other counts."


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


def asked_table(contents: Contents, text: str | list[str], options: dict[str, object]) -> Table:
    """`text` names features, or a table of the release. `options` are a table's config keys."""
    schema, published = contents.schema, contents.workload.tables
    given = {key: value for key, value in options.items() if value not in (None, {})}
    config = validated(TableConfig, {"by": named_in(text, schema), **given})
    try:
        table = build_table(schema, config)
    except PopbenchError:
        for table in published if isinstance(text, str) and not given else ():
            if fold(str(text)) in (fold(table.name), fold(file_stem(table.name))):
                return table
        raise
    same = [other.finest(schema) for other in published if other.partition == table.partition]
    if same and config.down_to is None:
        table = replace(table, depth=max(same))
    check_tables(schema, [table], "the query")
    return table


def further_table(contents: Contents, table: Table) -> TableCounts:
    """From the records, or else from a published table, down to the level that it allows."""
    schema, stop = contents.schema, table.n_nodes(contents.schema)
    if (cells := contents.counted(table)) is not None:
        return contents.completed(table, cells)
    sources = [source for source in contents.whole_tables if follows_from(schema, table, source)]
    # Fewer cells to add up mean less noise.
    for source in sorted(sources, key=lambda s: (-min(s.n_nodes(schema), stop), s.size)):
        if (known := contents.cells(source)) is not None:
            return contents.completed(table, derive(schema, table, source, known[:, :stop]))
    raise PopbenchError(
        f"The table '{table.name}' cannot be made from this release, which has no records and "
        f"no table that adds up to it. It holds {_held(contents)}. Ask for part of one of those, "
        "or make a release with records, such as fusion's."
    )


def unbiased_table(contents: Contents, table: Table) -> UnbiasedCounts:
    """From the noisy measurements, down to the last level where they give every count."""
    schema = contents.schema
    if table.summary:
        raise PopbenchError(
            f"'{table.name}' has a mean or a median, which has no unbiased estimate. Ask for a "
            "table of counts, or drop --unbiased."
        )
    if (found := contents.unbiased(Workload(schema, table.rows))) is None:
        raise PopbenchError(
            "This release keeps no noisy measurements, so it has no unbiased estimates. Releases "
            "by fusion and topdown_tables keep them from format version 2 on, unless their counts "
            "are weighted. Drop --unbiased."
        )
    unknown = np.flatnonzero(np.isnan(found[0]).any(axis=0))
    depth = min([table.finest(schema) + 1, *schema.hierarchy.depths[unknown[:1]]]) - 1
    if depth < 0:
        raise PopbenchError(
            f"'{table.name}' has no unbiased estimate, since it is not a sum of cells of one table "
            f"that was measured. The release holds {_held(contents)}. Ask for part of one of "
            "those, or drop --unbiased. Fusion keeps single queries only with --margins."
        )
    stop = schema.hierarchy.level(depth).stop
    return UnbiasedCounts(schema, table, found[0][:, :stop], found[1][:, :stop])


def _held(contents: Contents) -> str:
    names = [f"'{source.name}'" for source in contents.whole_tables]
    return listed(names[:20] + ["more"] * (len(names) > 20)) or "no whole table"
