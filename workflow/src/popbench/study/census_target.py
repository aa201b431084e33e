"""What a study prints about the Census's accuracy target."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from popbench.metrics.largest_group import LEAST_PEOPLE, POINTS, SHARE_OF_AREAS


def target_lines(dataset: str, levels: Sequence[str], scores: pd.DataFrame) -> Iterator[str]:
    """`scores` is largest_group.csv. Areas are pooled over the trials."""
    scores = scores[
        (scores["dataset"] == dataset) & scores["as_released"] & (scores["large_areas"] > 0)
    ]
    names = {str(depth): name for depth, name in enumerate(["all", *levels])}
    for table, own in scores.groupby("table", sort=False):
        keys = ["mechanism", "epsilon", "level", "geography"]
        sums = own.groupby(keys, sort=False, dropna=False)[["areas_within", "large_areas"]].sum()
        shown: dict[tuple[str, str], dict[str, str]] = {}
        for (mechanism, epsilon, level, geography), within, areas in sums.itertuples():
            row = shown.setdefault((mechanism, "" if pd.isna(epsilon) else f"{epsilon:g}"), {})
            # Rounded down, so that a miss never reads as 95.0%.
            share = f"{math.floor(1000 * within / areas) / 1000:.1%}"
            mark = "*" if within / areas < SHARE_OF_AREAS else " "
            row[geography or names[level]] = share + mark
        yield (
            f"\nThe Census's accuracy target on {dataset}, in the table '{table}'.\n"
            f"Areas of {LEAST_PEOPLE} or more people whose largest group's share is within "
            f"{POINTS} points (* is under {SHARE_OF_AREAS:.0%}):"
        )
        frame = pd.DataFrame.from_dict(shown, orient="index").rename_axis(["mechanism", "ε"])
        yield frame.fillna("").to_string()
