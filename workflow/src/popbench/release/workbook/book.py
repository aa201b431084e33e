"""The workbook: a cover sheet that states the guarantee, and a sheet for each table."""

import io
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import xlsxwriter

from popbench.privacy.guarantee import Guarantee
from popbench.privacy.plain_words import in_plain_words
from popbench.progress import Progress
from popbench.release.contents import TableCounts
from popbench.release.workbook.layout import (
    COVER,
    level_name,
    sheet_names,
    table_title,
    universe_text,
)
from popbench.release.workbook.table_sheet import Sheet, Styles, write_table_sheet

_WIDTHS = (40, 78)
_SHARE_BEFORE_SAVING = 0.4  # of the time


def write_workbook(
    path: Path,
    title: str,
    guarantee: Guarantee,
    stated: dict[str, Any],
    on_records: list[str],
    tables: Sequence[TableCounts],
) -> None:
    """`stated` is what guarantee.json will say. Its notes `on_records` get their own heading."""
    names = sheet_names([counts.table for counts in tables])
    kind = stated.get("file_format", "csv")
    progress = Progress("Writing the workbook")
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    # With a fixed date, a seeded release repeats byte for byte.
    book.set_properties({"created": datetime(2000, 1, 1)})
    styles = Styles(book)
    notes = _reading_notes(stated, tables) + [
        ("The synthetic records" if note in on_records else "Notes", note)
        for note in stated["notes"]
    ]
    source = f"Made by popbench {stated['popbench_version']} with the method {stated['mechanism']}."
    cover = Sheet(book.add_worksheet(COVER), styles)
    _write_cover(cover, title, source, guarantee, notes, tables, names)
    for done, (counts, name) in enumerate(zip(tables, names, strict=True)):
        sheet = Sheet(book.add_worksheet(name), styles)
        for share in write_table_sheet(sheet, counts, title, guarantee.for_publication, kind):
            progress.update(_SHARE_BEFORE_SAVING * (done + share) / len(tables))
    book.close()
    path.write_bytes(content.getbuffer())


def _write_cover(
    sheet: Sheet,
    title: str,
    source: str,
    guarantee: Guarantee,
    notes: list[tuple[str, str]],
    tables: Sequence[TableCounts],
    names: list[str],
) -> None:
    sheet.set_widths(_WIDTHS)
    sheet.text(0, 0, title, "title")
    sheet.text(1, 0, source, "note")
    words = in_plain_words(guarantee)
    first_limit = next((i for i, (head, _) in enumerate(words) if head == words[-1][0]), len(words))
    row, previous = 3, None
    for heading, text in [*words[:first_limit], *notes, *words[first_limit:]]:
        warning = ("warning",) * (heading == "Not for publication")
        sheet.fit_row(row, [(heading, _WIDTHS[0]), (text, _WIDTHS[1])])
        if heading != previous:
            sheet.text(row, 0, heading, "wrapped", "bold", *warning)
        sheet.text(row, 1, text, "wrapped", *warning)
        row, previous = row + 1, heading
    row += 1
    sheet.text(row, 0, "Table", "header")
    sheet.text(row, 1, "Who is counted, and where", "header")
    for counts, name in zip(tables, names, strict=True):
        row += 1
        schema, table = counts.schema, counts.table
        depth = table.finest(schema)
        where = f"down to {level_name(schema, depth)}" if depth else "for all regions together"
        text = f"{universe_text(schema, table)}, {where}."
        called = table_title(schema, table)
        sheet.fit_row(row, [(called, _WIDTHS[0]), (text, _WIDTHS[1])])
        sheet.link(row, 0, called, name)
        sheet.text(row, 1, text, "wrapped")
    sheet.set_up_page(landscape=False)


def _reading_notes(stated: dict[str, Any], tables: Sequence[TableCounts]) -> list[tuple[str, str]]:
    heading = "Do the tables add up?"
    notes = [(heading, "Not everywhere.")] + [
        (heading, fault) for fault in stated["does_not_add_up"]
    ]
    if stated["adds_up"]:
        text = (
            "Yes. Each total is the sum of its cells, each region is the sum of its parts, and "
            "a count that two tables share is the same in both."
        )
        if any(counts.table.counts == "households" for counts in tables):
            text += " The numbers of people fit the numbers and sizes of the households."
        notes = [(heading, text)]
    if any(counts.interval for counts in tables):
        text = (
            "Low and High bound a 90% interval: about 9 in 10 of them hold the count that the "
            "confidential data would give. They cover the noise that protects privacy, not the "
            "errors of sampling or of collecting the data."
        )
        notes.append(("Margins of error", text))
    if weight := tables[0].schema.weight:
        notes.append(("Weights", f"Every count is weighted by {weight.column}."))
    statistics = {s for c in tables if c.table.summary for s in c.table.summary.statistics}
    if any(counts.mean_is_from_middles for counts in tables):
        text = (
            "A mean with a range beside it puts everyone at the middle of their band of amounts, "
            "so it can be far off. The range is all that the bands show."
        )
        notes.append(("Means and medians", text))
    if "median" in statistics:
        text = (
            "A median is worked out from the released counts in each band of amounts, with people "
            "spread evenly over the band."
        )
        notes.append(("Means and medians", text))
    if statistics:
        text = (
            "They leave out people with no amount. Where a band with no end leaves the figure "
            "open, only a bound is given, or a dash."
        )
        notes.append(("Means and medians", text))
    return notes
