"""Small counts, enclaves and majorities at the chosen ε, and how often margins of error hold."""

import math
from typing import Any

import pandas as pd

from popbench.common.wording import number, percent
from popbench.reporting.findings.decision import Decision
from popbench.reporting.findings.recommendation import rounded
from popbench.reporting.findings.small_groups import Kept, Pooled, SmallCounts, size_name
from popbench.reporting.findings.target import LEAST_COVERAGE, Outcome
from popbench.reporting.html.page import Cell, PageTable, Row, share_against
from popbench.reporting.view import StudyView, rows_of

_MOST_GROUPS = 20
_ERRORS = ["Typical error", "Root mean squared error"]


def small_groups_section(view: StudyView, decision: Decision) -> dict[str, Any] | None:
    """The finest level is shown, and the rest is folded."""
    chosen, shown = decision.chosen, decision.at_chosen_epsilon
    if not chosen.small.by_size:
        return None
    dataset, at = decision.case.dataset, f"at ε = {chosen.epsilon:g}"
    kept = [
        _kept_table(
            f"Enclaves and majorities {view.place(dataset, [level])}, {at}",
            "Mechanism",
            [
                (o.entrant.marked, o.small.by_level[level])
                for o in shown
                if level in o.small.by_level
            ],
        )
        for level in sorted(chosen.small.by_level, reverse=True)
    ]
    if kept:
        level = max(chosen.small.by_level)
        groups = sorted(
            chosen.small.by_group(level), key=lambda g: -g.enclaves.counts - g.majorities
        )
        which = "Each group" if len(groups) <= _MOST_GROUPS else "The groups with the most places"
        caption = f"{which} {view.place(dataset, [level])}, with {chosen.entrant.label} {at}"
        kept.insert(1, _kept_table(caption, "Group", [(g.group, g) for g in groups[:_MOST_GROUPS]]))
    return {
        "has_tables": any(chosen.tables),
        "kept": kept,
        "finest": _size_table(view, chosen, chosen.levels[-1:]),
        "sizes": [_size_table(view, o, o.levels) for o in shown if o.small.by_size],
    }


def coverage_blocks(view: StudyView, decision: Decision) -> list[dict[str, Any]]:
    """One for each mechanism that gave margins, the chosen one first."""
    blocks, names = [], view.levels(decision.case.dataset)
    for outcome in (o for o in decision.at_chosen_epsilon if o.small.has_margins):
        label, small, finest = outcome.entrant.label, outcome.small, outcome.levels[-1]
        by_level = {names[level]: (small, level) for level in outcome.levels}
        by_epsilon = {
            f"ε = {o.epsilon:g}": (o.small, finest) for o in decision.series(outcome.entrant)
        }
        held, where = (
            f"How often the margins of {label} held the truth",
            view.place(decision.case.dataset, [finest]),
        )
        blocks.append(
            {
                "label": label,
                "main": _coverage_table(f"{held}, at ε = {outcome.epsilon:g}", by_level),
                "more": [
                    _coverage_table(f"{held} {where}, at each ε", by_epsilon),
                    _width_table(view, decision, outcome),
                ],
            }
        )
    return blocks


def coverage_in_words(small: SmallCounts) -> list[str]:
    """Never one share for all counts, which would be mostly that of the true zeros."""
    if not small.has_margins:
        return []
    shares = {
        (level, f"true counts of {size_name(size)}"): found
        for (level, size), found in small.by_size.items()
    }
    shares |= {(level, "enclaves"): kept.enclaves for level, kept in small.by_level.items()}
    shares = {key: found for key, found in shares.items() if not math.isnan(found.coverage)}
    # A class of a few counts says little, unless there is no other.
    shares = {key: found for key, found in shares.items() if found.counts >= 20} or shares
    (level, kind), worst = min(shares.items(), key=lambda pair: pair[1].coverage)
    held = share_against(worst.coverage, LEAST_COVERAGE)
    if worst.coverage >= LEAST_COVERAGE:
        return [f"The 90% margins of error held {held} or more of small and of large true counts."]
    where = small.view.place(small.case.dataset, [level])
    return [f"The 90% margins of error held only {held} of {kind} {where}."]


def _kept_table(caption: str, heading: str, entries: list[tuple[str, Kept]]) -> PageTable:
    rows: list[Row] = [
        [
            name,
            f"{kept.enclaves.counts:,}",
            _judged(_signed(100 * kept.relative_bias, "%"), kept.loses_people),
            *_errors(kept.enclaves),
            _held(kept.enclaves),
            _judged(f"{kept.kept:,.0f} of {kept.majorities:,}", kept.loses_majorities)
            if kept.majorities
            else "–",
        ]
        for name, kept in entries
    ]
    columns = [heading, "Enclaves", "Their bias", *_ERRORS, "Margins held", "Majorities kept"]
    return PageTable(caption, columns, rows, numeric=True)


def _size_table(view: StudyView, outcome: Outcome, levels: list[int]) -> PageTable:
    dataset, has_margins = outcome.small.case.dataset, outcome.small.has_margins
    rows: list[Row] = [
        [
            f"{view.levels(dataset)[level]}: " * (len(levels) > 1) + size_name(size),
            f"{found.counts:,}",
            _signed(found.bias),
            *_errors(found),
            *[_held(found)] * has_margins,
        ]
        for (level, size), found in outcome.small.by_size.items()
        if level in levels
    ]
    where = view.place(dataset, levels) if len(levels) == 1 else "at every level"
    caption = f"{outcome.entrant.marked} by true size {where}, at ε = {outcome.epsilon:g}"
    columns = ["True count", "Counts", "Bias", *_ERRORS, *["Margins held"] * has_margins]
    return PageTable(caption, columns, rows, numeric=True)


def _coverage_table(caption: str, columns: dict[str, tuple[SmallCounts, int]]) -> PageTable:
    sizes = sorted(
        {size for small, at in columns.values() for level, size in small.by_size if level == at}
    )
    rows: list[Row] = [
        [
            size_name(size),
            *(_held(s.by_size.get((at, size)), base=True) for s, at in columns.values()),
        ]
        for size in sizes
    ]
    kept = [small.by_level.get(level) for small, level in columns.values()]
    if any(each and each.enclaves.counts for each in kept):
        rows.append(
            ["Enclaves", *(_held(each.enclaves if each else None, base=True) for each in kept)]
        )
    return PageTable(caption, ["True count", *columns], rows, numeric=True)


def _width_table(view: StudyView, decision: Decision, outcome: Outcome) -> PageTable:
    def row(least: int, own: pd.DataFrame) -> Row:
        weights = own["counts"] / own["counts"].sum()
        width, error = (
            (own[name] * weights).sum() for name in ("mean_half_width", "mean_abs_error")
        )
        size = f"{least:,} or more" if least >= 10_000 else f"{least:,} to {10 * least - 1:,}"
        return [size if least else "0", f"±{rounded(width)}", rounded(error)]

    found = rows_of(view.results.coverage, decision.case, outcome.entrant, outcome.epsilon)
    rows = [row(least, own) for least, own in found[found["counts"] > 0].groupby("at_least")]
    caption = f"The width of the margins of {outcome.entrant.label}, at ε = {outcome.epsilon:g}"
    return PageTable(
        caption, ["Released as", "Average margin", "Typical error"], rows, numeric=True
    )


def _errors(found: Pooled) -> Row:
    return [rounded(found.error), rounded(found.rms_error)]


def _signed(value: float, unit: str = "") -> str:
    if math.isnan(value):
        return "–"
    return "+" * (value >= 0.005) + number(float(f"{round(value, 2):.2g}")) + unit


def _judged(text: str, bad: bool) -> Cell:
    return Cell(f"✗ {text}", tone="bad") if bad else Cell(text)


def _held(found: Pooled | None, *, base: bool = False) -> Cell:
    if found is None or math.isnan(found.coverage):
        return Cell("–", tone="muted")
    note = f"of {found.counts:,}" * base
    if found.coverage < LEAST_COVERAGE:
        return Cell(f"✗ {share_against(found.coverage, LEAST_COVERAGE)}", note, "bad")
    return Cell(percent(found.coverage), note)
