"""One real table, with true and released counts side by side."""

import math
from typing import Any

import pandas as pd

from popbench.common.wording import counted
from popbench.reporting.findings.decision import Decision
from popbench.reporting.html.page import Cell, PageTable, Row
from popbench.reporting.view import StudyView, rows_of

_ACROSS = 3  # pairs of columns that fit on a page


def example_section(view: StudyView, decision: Decision) -> dict[str, Any] | None:
    """The region of middle size is shown, and the others are folded."""
    chosen = decision.chosen
    rows = rows_of(view.results.example_table, decision.case, chosen.entrant, chosen.epsilon)
    if rows.empty:
        return None
    places = []
    for (level, region, population), cells in rows.groupby(["level", "region", "population"]):
        name = f"{view.levels(decision.case.dataset)[int(level)]} {region}"
        size = counted(int(population), "person", "people")
        title = f"{'Whole population' if level == '0' else name}: {size}"
        places.append((level == "0", population, title, _tables(title, cells)))
    ordered = [place[2:] for place in sorted(places, key=lambda place: place[:2])]
    shown = ordered.pop((len(ordered) - 1) // 2)
    return {
        "name": rows["table"].iloc[0],
        "has_margins": bool(rows["low"].notna().any()),
        "shown": shown[1],
        "folded": ordered,
    }


def _tables(title: str, cells: pd.DataFrame) -> list[PageTable]:
    """The longer side runs down the page. A wide table continues below."""
    down, across = "row", "column"
    if cells[across].nunique() > cells[down].nunique():
        down, across = across, down
    found = {(getattr(cell, down), getattr(cell, across)): cell for cell in cells.itertuples()}
    heads, tables = list(cells[across].unique()), []
    for start in range(0, len(heads), _ACROSS):
        some = heads[start : start + _ACROSS]
        rows: list[Row] = [
            [label, *(text for head in some for text in _pair(found.get((label, head))))]
            for label in cells[down].unique()
        ]
        groups = [("", 1), *((head, 2) for head in some)] if any(some) else []
        columns = ["Group", *["True", "Released"] * len(some)]
        caption = f"{title} (continued)" if start else title
        tables.append(PageTable(caption, columns, rows, numeric=True, groups=groups))
    return tables


def _pair(cell: Any) -> Row:
    if cell is None:
        return ["–", "–"]
    released = f"{cell.answer:,}".replace("-", "−")
    if math.isnan(cell.low):
        return [Cell(f"{cell.truth:,}", tone="muted"), released]
    missed = "" if cell.low <= cell.truth <= cell.high else "✗ "
    margins = f"{missed}{cell.low:,.0f} to {cell.high:,.0f}"
    return [Cell(f"{cell.truth:,}", tone="muted"), Cell(released, margins)]
