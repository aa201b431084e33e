"""The sentence that sums up releases as maps."""

import pandas as pd

from popbench.heatmaps.presentation.release_maps import _finding


def test_from_an_epsilon_holds_for_every_larger_one():
    means = {"A": [0.9, 0.875, 0.95], "B": [0.95, 0.95, 0.8]}
    rows = pd.DataFrame(
        {"mechanism_label": name, "epsilon": epsilon, "mean": mean}
        for name, own in means.items()
        for epsilon, mean in zip([0.125, 1, 3], own, strict=True)
    )
    said = _finding(
        rows.assign(regions=40, chance=0.25, dataset_label="D", metric="top_10", query="q")
    )
    assert "from ε = 3 with A" in said and "not the largest with B" in said and "0.125" not in said
