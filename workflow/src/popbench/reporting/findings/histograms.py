"""Each seed's cumulative distribution, from the stored histograms."""

import pandas as pd

from popbench.common.intervals import BySeed


def cumulative(rows: pd.DataFrame) -> dict[float, BySeed]:
    """For each bin's upper edge, the share of each seed's answers at or below it."""
    if rows.empty:
        return {}
    counts = rows.groupby(["at_most", "seed"])["count"].sum().unstack(fill_value=0)
    return (counts.cumsum() / counts.sum()).to_dict("index")


def signs(rows: pd.DataFrame) -> tuple[BySeed, BySeed, BySeed]:
    """Each seed's shares of paired differences below, at and above zero."""
    edges, counts, seeds = rows["at_most"], rows["count"], rows["seed"]
    total = counts.groupby(seeds).sum()
    below, at, above = (
        (counts.where(chosen, 0).groupby(seeds).sum() / total).to_dict()
        for chosen in (edges < 0, edges == 0, edges > 0)
    )
    return below, at, above
