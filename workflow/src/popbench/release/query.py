"""A table that a release did not publish, made from what it did. No budget is spent."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from popbench.common.wording import counted, listed
from popbench.config.messages import validated
from popbench.config.tables import TableConfig
from popbench.datasets.constraints import read_areas
from popbench.datasets.tables import build_table, check_tables, named_in
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.io.tables import write_parts
from popbench.io.text import fold
from popbench.queries.derivation import derive, follows_from
from popbench.queries.tables import Table
from popbench.release.contents import Contents, Figures, TableCounts
from popbench.release.estimates import changes, counts_in, shares, unbiased_table
from popbench.release.frames import areas_frame, table_parts
from popbench.release.households import tables_of_members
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


@dataclass(frozen=True)
class Extras:
    """What `popbench query` can give beside, or in place of, the counts of the regions."""

    unbiased: bool = False
    areas: tuple[str, str] | None = None  # a file, and its column of areas
    share: bool = False
    since: Path | None = None
    average_size: bool = False


def write_further_table(
    folder: Path,
    text: str,
    options: dict[str, object],
    out: str,
    regions: Sequence[str],
    extras: Extras,
) -> list[str]:
    """Returns what a reader of the table should know."""
    contents, stated, notes = _opened(folder, regions, out)
    table, hierarchy = asked_table(contents, text, options), contents.schema.hierarchy
    if extras.areas and os.path.realpath(out) == os.path.realpath(extras.areas[0]):
        raise PopbenchError(f"{out} is the list of areas. Give --out another name.")
    areas = read_areas(*extras.areas, hierarchy, "`--areas`") if extras.areas else None
    counts: TableCounts | Figures
    if extras.unbiased:
        counts = unbiased_table(contents, table, areas)
        notes.append(
            "Each estimate is the true count plus noise of mean zero, so it may be negative or "
            "fractional. No model has a part in it, and it may differ from the published count."
        )
    else:
        counts = further_table(contents, table)
        counts = (
            counts_in(areas, contents, counts, bool(stated.get("margins"))) if areas else counts
        )
        notes += _on_counts(contents, counts, stated)
    added: dict[str, np.ndarray] = {}
    if extras.average_size:
        members = _members_in(contents, table, counts.n_nodes)
        people = (counts_in(areas, contents, members, False) if areas else members).columns()
        homes = counts.columns()["count"]
        added |= {"people": people["count"]}
        added["average_size"] = np.round(people["count"] / np.where(homes > 0, homes, np.nan), 3)
        notes.append("Average size is people over households, and has no margin of error.")
    if extras.share:
        added |= shares(contents, counts, areas)
        if np.isnan(added["share_low"]).any():
            notes.append("A share has no interval where the release's measurements give none.")
    if extras.since:
        earlier = _opened(extras.since, regions, out)[0]
        before = earlier, asked_table(earlier, text, options)
        added |= changes((contents, table), before, counts.n_nodes, areas)
        notes.append(
            "Each change is the difference of two unbiased estimates, so no model shrinks it. It "
            "may differ from the difference of the published counts."
        )
    figures = Figures(contents.schema, table, counts.columns() | added) if added or areas else None
    if areas and figures:
        write_parts([areas_frame(areas.column, areas.names, figures)], out)
        if left := int((areas.of_leaf < 0).sum()):
            notes.append(f"No '{areas.column}' holds {counted(left, 'finest region')}.")
    else:
        write_parts(table_parts(figures or counts), out)
        if counts.n_nodes < hierarchy.n_nodes and not options.get("down_to"):
            depth = hierarchy.depths[counts.n_nodes - 1]
            level = hierarchy.columns[depth - 1] if depth else "the whole population"
            notes.append(f"The table stops at {level}, as the release's own does.")
    if not stated.get("for_publication"):
        notes.append(f"The release is not for publication; see {folder / GUARANTEE}.")
    return notes


def _members_in(contents: Contents, table: Table, n_nodes: int) -> TableCounts:
    """The people in each cell of a table of households."""
    for members in tables_of_members(contents.schema, table):
        with suppress(PopbenchError):
            if (counts := further_table(contents, members)).n_nodes == n_nodes:
                return counts
    raise PopbenchError(
        f"The average size needs the people in each cell of '{table.name}', and this release has "
        f"no records and no table that gives them at its levels. It holds {contents.table_names}. "
        "Ask for fewer features or a coarser --down-to."
    )


def _opened(
    folder: Path, regions: Sequence[str], out: str
) -> tuple[Contents, dict[str, Any], list[str]]:
    """A release's contents, its guarantee.json, and notes on what it lacks."""
    stated, files = checked_guarantee(folder)
    _check_out(out, [folder / name for name in [GUARANTEE, *stated["files"]]])
    notes = [f"{name} is missing from {folder}." for name in stated["files"] if name not in files]
    if SCHEMA in files:
        if regions:
            raise PopbenchError(f"{folder / SCHEMA} names the regions. Leave out --region.")
        has = stated.get("measured_means", ()), bool(stated.get("margins"))
        return StoredContents(stored_workload(folder), folder, files, *has), stated, notes
    if SCHEMA in stated["files"]:
        raise PopbenchError(f"{folder / SCHEMA} is missing. Get a fresh copy of the release.")
    contents = inferred_contents(folder, files, regions)
    return contents, stated, notes + _inferred(contents, files, bool(regions))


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
        for table in published if isinstance(text, str) else ():
            is_named = fold(str(text)) in (fold(table.name), fold(file_stem(table.name)))
            if is_named and given in ({}, {"counts": table.counts}):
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
        f"no table that adds up to it. It holds {contents.table_names}. Ask for part of one of "
        "those, or make a release with records, such as fusion's."
    )
