"""Score every mechanism's release as a map of one query over the leaf regions."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench.common.figures import sheet
from popbench.common.style import mechanism_colours
from popbench.common.wording import in_full, listed, percent, score
from popbench.heatmaps.presentation.drawing import CONFIDENTIAL, log_axis, plot_means
from popbench.heatmaps.presentation.findings import write_summary
from popbench.heatmaps.scoring.scores import chance_overlap, mean_score, metric_name, score_map
from popbench.io.spreadsheet import unguarded
from popbench.io.tables import write_table

_MAP = ["dataset", "workload", "query"]
_COLUMNS = [*_MAP, "mechanism", "epsilon", "metric", "mean", "low", "high", "chance"]
_COLUMNS += ["seeds", "regions", "floor", "bands"]
_TITLE = "The mechanisms' releases as maps"
_TARGET = 0.9
_MOST_DRAWN = 6
_MOST_SHADED = 5  # mechanisms; more bands than this hide each other

MapLabels = Mapping[str, Mapping[str, str]]


def score_release_maps(answers_csv: Path, labels: MapLabels, out_dir: Path) -> None:
    texts = dict.fromkeys([*_MAP, "mechanism", "region"], str)
    blanks = {"answer": ["", "nan", "NaN"], "epsilon": [""]}  # maps are compared along ε
    answers = pd.read_csv(answers_csv, dtype=texts, keep_default_na=False, na_values=blanks)
    for column in (*_MAP, "mechanism"):
        answers[column] = answers[column].map({t: unguarded(t) for t in answers[column].unique()})
    utility = pd.DataFrame(_rows(answers.dropna(subset=[*blanks])), columns=_COLUMNS)
    write_table(utility, out_dir / "utility.csv")
    maps = [_widest_map(rows) for _, rows in utility.groupby("dataset", sort=False)]
    for rows in maps:
        for column, kind in (("dataset", "datasets"), ("mechanism", "mechanisms")):
            names = labels.get(kind, {})
            rows[f"{column}_label"] = [names.get(name, name) for name in rows[column]]
    findings = [_finding(rows) for rows in maps] or ["No release answered a query to map."]
    maps = [rows for rows in maps if rows["regions"].iloc[0] > 1]
    figures = {}
    if maps:
        shaded = utility["mechanism"].nunique() <= _MOST_SHADED
        _draw(maps[:_MOST_DRAWN], labels, shaded, out_dir / "scores.png")
        spread = "Shading is" if shaded else "The tables below give"
        figures["scores.png"] = (
            "Each mechanism's map of one query against the true map, unsmoothed. "
            f"{spread} the 95% interval of the mean over seeds."
        )
    write_summary(out_dir, _TITLE, findings, figures, [_table(rows) for rows in maps])


def settings_for(truth: np.ndarray) -> dict[str, Any]:
    """The usual settings, cut down to suit few regions or small counts."""
    top_k = [k for k in (10, 50, 100) if 2 * k <= len(truth)] or [max(len(truth) // 4, 1)]
    floor = 25.0 if np.mean(truth >= 25) >= 0.5 else 1.0
    bands = int(np.clip(np.sum(truth >= floor) // 2, 2, 6))
    return {"top_k": top_k, "floor": floor, "bands": bands}


def _rows(answers: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for key, one_map in answers.groupby(_MAP, sort=False):
        truth = one_map.drop_duplicates("region")["truth"].to_numpy(dtype=float)
        settings = settings_for(truth)
        chance = {f"top_{k}": chance_overlap(k, len(truth)) for k in settings["top_k"]}
        for mechanism, releases in one_map.groupby("mechanism", sort=False):
            for epsilon, runs in releases.groupby("epsilon"):
                scores = [
                    score_map(run["truth"], run["answer"], **settings)
                    for _, run in runs.groupby("seed")
                ]
                for metric in scores[0]:
                    found = mean_score(metric, [one[metric] for one in scores]).columns
                    facts = (len(scores), len(truth), settings["floor"], settings["bands"])
                    yield (*key, mechanism, epsilon, metric, *found, chance.get(metric), *facts)


def _widest_map(rows: pd.DataFrame) -> pd.DataFrame:
    """The dataset's map that the most mechanisms answer."""
    maps = [group for _, group in rows.groupby(_MAP, sort=False)]
    return max(maps, key=lambda group: group["mechanism"].nunique()).copy()


def _shared_epsilon(rows: pd.DataFrame) -> float:
    """Of the values of ε that the most mechanisms ran at, the nearest to 1."""
    present = rows.groupby("epsilon")["mechanism"].nunique()
    return float(min(present.index[present == present.max()], key=lambda e: abs(np.log(e))))


def _finding(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    if first["regions"] == 1:
        return f"{first['dataset_label']} has one region, so there is no map to compare."
    top = rows[rows["metric"] == first["metric"]]
    # "From" must hold at every larger ε too.
    missed = top["epsilon"].where(~(top["mean"] >= _TARGET), 0)
    steady = top[top["epsilon"] > missed.groupby(top["mechanism_label"]).transform("max")]
    enough = steady.groupby("mechanism_label", sort=False)["epsilon"].min()
    by_epsilon = [
        f"from ε = {in_full(epsilon)} with {listed(list(names.index))}"
        for epsilon, names in enough.groupby(enough)
    ]
    ever = top.loc[top["mean"] >= _TARGET, "mechanism_label"].unique().tolist()
    if lapsed := [name for name in ever if name not in enough.index]:
        by_epsilon.append(f"at some ε but not the largest with {listed(lapsed)}")
    if others := [name for name in top["mechanism_label"].unique() if name not in ever]:
        by_epsilon.append(f"at no ε that was run with {listed(others)}")
    return (
        f"{first['dataset_label']}, map of “{first['query']}”: on average, the top "
        f"{first['metric'].removeprefix('top_')} of {first['regions']:,} regions are at least "
        f"{percent(_TARGET)} right {'; '.join(by_epsilon)}. Chance gives "
        f"{100 * first['chance']:.2g}%."
    )


def _table(rows: pd.DataFrame) -> dict[str, Any]:
    first, epsilon = rows.iloc[0], _shared_epsilon(rows)
    at_epsilon = rows[rows["epsilon"] == epsilon].groupby("mechanism", sort=False)
    return {
        "caption": f"{first['dataset_label']}, “{first['query']}” at ε = {in_full(epsilon)}, with "
        f"a floor of {in_full(first['floor'])} and {first['bands']} bands: "
        "mean and its 95% interval",
        "columns": ["Mechanism", *map(metric_name, rows["metric"].unique())],
        "rows": [
            [
                group["mechanism_label"].iloc[0],
                *(score(*row) for row in group[["mean", "low", "high"]].to_numpy()),
            ]
            for _, group in at_epsilon
        ],
    }


def _draw(maps: list[pd.DataFrame], labels: MapLabels, shaded: bool, path: Path) -> None:
    names = dict(pd.concat(maps)[["mechanism", "mechanism_label"]].to_numpy())
    kinds, dashes = labels.get("kinds", {}), labels.get("dashes", {})
    colours = mechanism_colours(list({**kinds, **names}), kinds)
    height = 2.6 * len(maps) + 0.25 * (len(names) // 3 + 1)
    with sheet(path, (11, height), _TITLE, CONFIDENTIAL) as figure:
        keys = {}
        for line, rows in zip(figure.subplots(len(maps), 4, squeeze=False), maps, strict=True):
            first = rows.iloc[0]
            for axes, metric in zip(
                line, (first["metric"], "band", "spearman", "empty"), strict=True
            ):
                for name, own in rows[rows["metric"] == metric].groupby("mechanism", sort=False):
                    dash = dashes.get(name, "-")
                    plot_means(axes, own, "epsilon", shaded, color=colours[name], ls=dash)
                    keys[names[name]] = axes.lines[-1]
                log_axis(axes, rows["epsilon"], "ε")
                axes.set(title=metric_name(metric), ylim=(min(axes.get_ylim()[0], -0.03), 1.03))
            keys["chance"] = line[0].axhline(first["chance"], color="grey", ls="-.", lw=0.8)
            line[0].set_ylabel(textwrap.fill(first["dataset_label"], 30, max_lines=3))
        order = sorted(keys, key=lambda label: label == "chance")
        figure.legend([keys[k] for k in order], order, loc="outside lower center", ncols=3)
