"""Means and medians of a binned feature.

Each comes as an estimate and the range that the bins allow. An open-ended bin has no middle, so
an estimate that would need one is NaN, and so is the end of a range that has none.
"""

import math

import numpy as np

from popbench.data.schema import Schema
from popbench.mechanisms.weighting.amounts import CellAmounts
from popbench.queries.conditions import amounts
from popbench.queries.tables import Table

_ENDINGS = ("", "_from", "_to")  # of a statistic's columns

Statistic = tuple[np.ndarray, np.ndarray, np.ndarray]  # the value, its least and its greatest


def column_names(schema: Schema, table: Table, statistic: str) -> list[str]:
    assert table.summary is not None
    feature = schema.features[table.axes[table.summary.axis].feature]
    return [f"{statistic}_{feature.name}{ending}" for ending in _ENDINGS]


def measured_mean(
    schema: Schema, table: Table, cells: np.ndarray, measured: CellAmounts
) -> Statistic:
    """A row whose released count is 0 has no mean, whatever was measured."""
    # The released counts decide only where the measurement found nobody.
    people = measured.people + 1e-9 * np.maximum(cells, 0)
    found = statistic_by_row(schema, table, "mean", people, people * measured.means)
    anyone = statistic_by_row(schema, table, "mean", cells, np.zeros(cells.shape))[0] == 0
    value, least, greatest = (np.where(anyone, part, np.nan) for part in found)
    return value, least, greatest


def statistic_by_row(
    schema: Schema, table: Table, statistic: str, cells: np.ndarray, sums: np.ndarray | None = None
) -> Statistic:
    """Over (rows of the shown table, nodes). `sums` holds the total amount in each cell."""
    assert table.summary is not None
    summary, axis = table.summary, table.axes[table.summary.axis]
    ranges = amounts(schema.features[axis.feature])
    edges = {row: ranges[code] for row, (code,) in enumerate(axis.groups) if code in ranges}
    shape = (*table.row_shape, cells.shape[1])

    def by_bin(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(table.with_margins(values).reshape(shape), summary.axis, 0)[list(edges)]

    def by_row(part: np.ndarray) -> np.ndarray:
        if summary.shown:  # it stands on the rows where its feature is Total
            whole = np.full(shape, np.nan)
            np.moveaxis(whole, summary.axis, 0)[-1] = part
            part = whole
        return part.reshape(-1, shape[-1])

    total = None if sums is None else by_bin(sums).sum(axis=0)
    parts = summarise(statistic, by_bin(cells), np.array(list(edges.values())), total)
    value, least, greatest = map(by_row, parts)
    return value, least, greatest


def summarise(
    statistic: str, counts: np.ndarray, edges: np.ndarray, total: np.ndarray | None = None
) -> Statistic:
    """`counts` is (bins, ...), and `edges` (bins, 2). With nobody in any bin, all is NaN.

    A mean is the `total` amount over the people, where that is known.
    """
    flat = np.maximum(counts.reshape(len(edges), -1), 0).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = {"mean": _mean, "median": _median}[statistic](flat, *edges.T)
        if total is not None:
            parts = total.ravel() / flat.sum(axis=0), *parts[1:]
        widths = np.diff(edges).ravel()
    narrowest = widths[np.isfinite(widths) & (widths > 0)].min(initial=1)
    decimals = 2 - math.floor(math.log10(narrowest))
    value, least, greatest = (
        np.where(np.isfinite(part) & (flat.sum(axis=0) > 0), part.round(decimals), np.nan)
        for part in parts
    )
    shape = counts.shape[1:]
    return value.reshape(shape), least.reshape(shape), greatest.reshape(shape)


def _mean(counts: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Statistic:
    """Everyone stands at the middle of their bin."""
    least, greatest = (
        np.where(counts > 0, counts * edge[:, None], 0).sum(axis=0) / counts.sum(axis=0)
        for edge in (lows, highs)
    )
    return (least + greatest) / 2, least, greatest


def _median(counts: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Statistic:
    """As the Census interpolates: people are spread evenly over the bin that holds the middle."""
    half, columns = counts.sum(axis=0) / 2, np.arange(counts.shape[1])

    def middle(key: np.ndarray, reaches: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(key, kind="stable")
        running = counts[order].cumsum(axis=0)
        place = reaches(running, half).argmax(axis=0)
        return order[place], running[place, columns]

    found, through = middle(lows + highs, np.greater_equal)
    share = 1 - (through - half) / counts[found, columns]
    value = lows[found] + share * (highs - lows)[found]
    least, greatest = lows[middle(lows, np.greater_equal)[0]], highs[middle(highs, np.greater)[0]]
    return np.where(np.isfinite(value), np.clip(value, least, greatest), np.nan), least, greatest
