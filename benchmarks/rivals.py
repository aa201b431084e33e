"""A study's errors as a table, and fusion against its best rival in every setting.

Run as `python -m benchmarks.rivals results/equal_privacy`.
"""

import sys

import pandas as pd

from popbench.common.intervals import mean
from popbench.reporting import load_results

OURS = "fusion"
HEADLINE = "k3_q3196_sets"
SETTING = ["dataset", "workload", "epsilon"]


def with_interval(values: pd.Series) -> str:
    """The mean and the half-width of its 95% Student interval over seeds."""
    if values.isna().all():
        return "no answer"
    found = mean(values.to_dict()).interval()
    digits = 2 if found.value < 10 else 1
    return f"{found.value:.{digits}f} ± {found.high - found.value:.{digits}f}"


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def main() -> None:
    results = load_results(sys.argv[1])
    facts, errors = results.study["mechanisms"], results.errors.query("level == 'all'")
    shown = errors[(errors["workload"] == HEADLINE) & errors["epsilon"].isin([0.125, 1, 3])]
    shown = shown[(shown["split"] == "in") | (shown["epsilon"] == 1)]
    for dataset, rows in shown.groupby("dataset"):
        table = rows.groupby(["mechanism", "split", "epsilon"])["mean_abs_error"].agg(with_interval)
        table = table.unstack([1, 2]).reindex(list(facts))
        table.columns = [f"{split}, ε = {epsilon:g}" for split, epsilon in table.columns]
        print(dataset, markdown(table.rename(lambda name: facts[name]["label"])), "", sep="\n")

    smallest = results.breakdown.query("split == 'in' and group == 'size_q1'")
    measures = {
        "known": (errors.query("split == 'in'"), "mean_abs_error"),
        "unknown": (errors.query("split == 'out'"), "mean_abs_error"),
        "smallest quarter": (smallest, "mean_abs_error"),
        **{name: (results.quality, name.lower()) for name in ("Pair", "Ind")},
        "share not exact": (errors.query("split == 'in'").eval("wrong = 1 - accuracy"), "wrong"),
    }
    private = [name for name in facts if facts[name]["accounting"] != "none"]
    rivals = [name for name in private if name != OURS and not facts[name]["baseline"]]
    ratios = {}
    for measure, (rows, column) in measures.items():
        means = rows.pivot_table(column, SETTING, "mechanism").dropna(subset=OURS)
        others = means.filter(rivals)
        ratios[measure] = means[OURS] / others.min(axis=1)
        print(f"{measure}: best rival", others.idxmin(axis=1).value_counts().to_dict())
    ranges = pd.DataFrame(ratios).groupby("epsilon").agg(lambda r: f"{r.min():.2f}–{r.max():.2f}")
    print("\nfusion ÷ the best rival, over datasets and workloads", markdown(ranges.T), sep="\n")
    for measure, ratio in ratios.items():
        print(f"\n{measure}: fusion ÷ the best rival", markdown(ratio.unstack().round(2)), sep="\n")


if __name__ == "__main__":
    main()
