"""A map's scores as sentences and short tables, in the `summary.json` that the report renders."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from popbench.common.wording import in_full, listed, percent, score
from popbench.heatmaps.scoring.analysis import LADDER, Analysis
from popbench.heatmaps.scoring.scores import chance_overlap, metric_name
from popbench.heatmaps.scoring.sweeps import CURRENT
from popbench.io.files import write_json, write_text

_COSTS = {"noise": "the same map without noise", "total": "the raw truth"}
_RELEASES = {
    "no_noise": "No noise",
    "independent": "Fresh noise each period",
    "moving_legend": "Fresh noise, legend refitted each period",
    "rolling": "Rolling mean",
}
FORMAT_VERSION = 1
NOTICE = "CONFIDENTIAL.txt"


def findings(analysis: Analysis) -> list[str]:
    parts = (_decision, _lists, _costs, _faults, _periods, _undefined)
    return [sentence for part in parts for sentence in part(analysis)] + analysis.data.notices


def _decision(analysis: Analysis) -> Iterator[str]:
    decision, config = analysis.decision, analysis.trial.config
    if not decision.targets:
        yield "No ε can be recommended: none of the targets can be measured on this map."
        return
    wanted = listed([f"{metric_name(m)} {least:g}" for m, least in decision.targets.items()])
    kind = "targets" if config.targets else "default targets"
    targets = f"the {kind} ({wanted}, against {_COSTS[config.target_cost]})"
    if decision.smallest is None:
        short = [f"{metric_name(m)} is {value:.2f}" for m, value in decision.out_of_reach.items()]
        why = f" Even with no noise, {listed(short)}: see smoothing, caps and ties."
        most = in_full(max(LADDER[-1], *config.epsilons))
        yield f"No ε that was tried, up to {most}, meets {targets}.{why if short else ''}"
        return
    swept = "None of the listed values of ε does."
    if decision.smallest_swept is not None:
        swept = f"Of the listed values, the smallest is {in_full(decision.smallest_swept)}."
    yield (
        f"ε = {in_full(decision.smallest)} is the smallest found that meets {targets} on average; "
        f"{percent(decision.draws_passing)} of single releases meet them all there. {swept}"
    )


def _lists(analysis: Analysis) -> Iterator[str]:
    config, cells = analysis.trial.config, len(analysis.trial.bounded)
    stated = [least for name, least in config.targets.items() if name.startswith("top_")]
    least = stated[0] if stated else 0.9
    table = analysis.overlap
    met = table[(table["comparison"] == config.target_cost) & (table["low"] >= least)]
    choices = []
    for k in (k for k in config.top_k if k < cells):
        epsilon = met.loc[met["k"] == k, "epsilon"].min()
        where = "at no listed ε" if math.isnan(epsilon) else f"at ε = {in_full(epsilon)}"
        choices.append(f"the top {k} {where} (chance gives {100 * chance_overlap(k, cells):.2g}%)")
    if choices:
        yield f"A hotspot list is at least {percent(least)} right for {listed(choices)}."


def _costs(analysis: Analysis) -> Iterator[str]:
    trial, sweeps = analysis.trial, analysis.sweeps
    now = sweeps[(sweeps["setting"] == CURRENT) & (sweeps["metric"] == "coloured")]
    noise, total = (now.loc[now["comparison"] == cost, "mean"].item() for cost in _COSTS)
    if math.isnan(noise):
        return
    yield (
        f"At ε = {in_full(analysis.focus)}, {percent(noise)} of the coloured cells keep the colour "
        f"that they have without noise, and {percent(total)} match the raw truth."
    )
    clean, raw = trial.references["noise"], trial.references["total"]
    if changed := np.count_nonzero(clean.colour != raw.colour):
        causes = ["smoothing"] * trial.render.smooths + ["the cap"] * bool(trial.config.person)
        yield (
            f"With no noise at all, {changed:,} of the {len(raw.colour):,} cells change colour "
            f"through {listed(causes)}. No ε buys that back."
        )
    matches = sweeps[(sweeps["metric"] == "coloured") & (sweeps["comparison"] == "total")]
    kernels = matches[matches["setting"].isin(["smoothing", "radius"])]
    if kernels["mean"].max() >= total + 0.05:
        best = kernels.loc[kernels["mean"].idxmax()]
        yield (
            f"With {best['setting']} {in_full(best['value'])}, at the same ε, "
            f"{percent(best['mean'])} of the coloured cells would match the raw truth."
        )


def _faults(analysis: Analysis) -> Iterator[str]:
    for fault in analysis.diagnoses:
        if fault.found:
            yield f"{fault.name} at ε = {in_full(analysis.focus)}. {fault.evidence} {fault.remedy}"


def _periods(analysis: Analysis) -> Iterator[str]:
    if analysis.periods is None:
        return
    names, table = analysis.data.periods, analysis.periods
    yield (
        f"{len(names)} periods at ε = {in_full(analysis.focus)} each spend "
        f"ε = {in_full(analysis.focus * len(names))} in all, for someone who is in every period. "
        f"The scores above are for the last, {names[-1]}."
    )
    means = table[table["metric"] == "coloured"].set_index(["release", "against"])["mean"]
    if not means.isna().any():
        flicker = {release: percent(1 - means[release, "previous"]) for release in _RELEASES}
        yield (
            f"From one period to the next, {flicker['independent']} of the coloured cells change "
            f"colour; without noise, {flicker['no_noise']} would. A rolling mean of "
            f"{analysis.trial.config.window} periods makes it {flicker['rolling']}, and takes the "
            f"share in the right colour from {percent(means['independent', 'no_noise'])} to "
            f"{percent(means['rolling', 'no_noise'])}."
        )


def _undefined(analysis: Analysis) -> Iterator[str]:
    trial = analysis.trial
    raw, cells = trial.references["total"], len(trial.bounded)
    if raw.empty.all():
        yield (
            f"No true count reaches the floor of {in_full(trial.config.floor)}, so the map is all "
            "“no data”. Lower the floor or use larger cells."
        )
    if not raw.spread:
        yield "Every cell has the same count, so the rank correlation is undefined."
    if too_long := [str(k) for k in trial.config.top_k if k >= cells]:
        yield f"With only {cells} cells, the overlap of the top {listed(too_long)} is always 1."
    if trial.config.smoothing and not trial.render.smooths:
        yield "No cell has a neighbour, so nothing is smoothed."


def tables(analysis: Analysis) -> list[dict[str, Any]]:
    trial, metrics = analysis.trial, analysis.trial.config.metrics
    found = []
    for cost, reference in _COSTS.items():
        chosen = analysis.utility[analysis.utility["comparison"] == cost]
        rows = [
            [
                in_full(epsilon),
                *(
                    score(mean, low, high, "draws")
                    for mean, low, high in group[["mean", "low", "high"]].to_numpy()
                ),
            ]
            for epsilon, group in chosen.groupby("epsilon")
        ]
        rows.append(["no noise", *map(score, trial.without_noise(cost).values())])
        caption = f"Against {reference}: mean of {trial.config.draws} draws and its 95% interval"
        found.append(_table(caption, ["ε", *map(metric_name, metrics)], rows))
    rows = [
        [d.name, "yes" if d.found else "no", f"{d.evidence} {d.remedy}".strip()]
        for d in analysis.diagnoses
    ]
    caption = f"Diagnoses at ε = {in_full(analysis.focus)}"
    found.append(_table(caption, ["Fault", "Found", "Evidence and remedy"], rows))
    if analysis.periods is not None:
        shown = [metrics[0], "coloured", "spearman"]
        means = analysis.periods.set_index(["release", "against", "metric"])["mean"]
        rows = [
            [label, *(score(means[release, "previous", metric]) for metric in shown)]
            for release, label in _RELEASES.items()
        ]
        caption = f"Agreement from one period to the next, at ε = {in_full(analysis.focus)}"
        found.append(_table(caption, ["Release", *map(metric_name, shown)], rows))
    return found


def _table(caption: str, columns: list[str], rows: list[list[str]]) -> dict[str, Any]:
    return {"caption": caption, "columns": columns, "rows": rows}


def write_summary(
    folder: Path,
    title: str,
    findings: list[str],
    figures: dict[str, str],
    tables: list[dict[str, Any]],
) -> None:
    summary = {
        "format_version": FORMAT_VERSION,
        "title": title,
        "findings": findings,
        "figures": [{"file": file, "caption": caption} for file, caption in figures.items()],
        "tables": tables,
    }
    write_json(folder / "summary.json", summary)
    write_text(
        folder / NOTICE,
        "The files here are computed from true counts, so they are as confidential as the data.\n"
        "Only a folder named `release` may be published, and only if its guarantee.json says\n"
        '"for_publication": true.\n',
    )
