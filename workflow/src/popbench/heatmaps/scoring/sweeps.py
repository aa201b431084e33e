"""Score the map with one setting changed at a time, and find which change mends which fault."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from popbench.common.wording import in_full, percent
from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.geography import hexagons
from popbench.heatmaps.inputs.reading import read_map, resolution_of
from popbench.heatmaps.scoring.scores import RenderedMap, coloured_agreement, mean_score
from popbench.heatmaps.scoring.trials import Scores, Trial

CURRENT = "current"
_MOST_CELLS_UNASKED = 100_000
MOST_SPECKLE = 0.1
MOST_PHANTOMS = 1.0
GOOD_BAND = 0.8
EXCELLENT_RHO = 0.95


def sweep_table(trial: Trial, epsilon: float) -> pd.DataFrame:
    """The first rows, under the setting `current`, are the map as configured."""
    floor = trial.config.floor
    current = _scores(trial, epsilon, floor)
    found = [(CURRENT, math.nan, current)]
    for setting, value in _variants(trial, epsilon):
        varied = _varied(trial, setting, value)
        found.append((setting, value, _scores(varied, epsilon, floor) if varied else current))
    rows = [
        (setting, value, epsilon, comparison, metric, *mean_score(metric, draws).columns)
        for setting, value, scores in found
        for (comparison, metric), draws in scores.items()
    ]
    columns = ["setting", "value", "epsilon", "comparison", "metric", "mean", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _variants(trial: Trial, epsilon: float) -> Iterator[tuple[str, float]]:
    config = trial.config
    usual = _usual_values(trial, epsilon) if config.sweeps else {}
    for setting in ("resolution", "floor", "smoothing", "radius", "bands"):
        asked = getattr(config, f"sweep_{setting}")
        if values := usual.get(setting) if asked is None else asked:
            for value in sorted({*values, _value_of(config, setting)}):
                yield setting, value


def _usual_values(trial: Trial, epsilon: float) -> dict[str, list[float]]:
    config = trial.config
    # Noise alone lifts about half a cell of an empty map past this.
    clear = config.max_per_person / epsilon * math.log(len(trial.bounded))
    floors = [config.floor / 2, config.floor * 2]
    usual: dict[str, list[float]] = {
        "floor": [*floors, math.ceil(clear)] if clear > config.floor else floors,
        "bands": [3, 4, 5, 7, 9],
    }
    if trial.adjacency is not None and trial.adjacency.nnz:
        usual["smoothing"] = [0, 0.15, 0.35, 0.6]
        # Around a cell with hundreds of neighbours, two steps reach too many pairs.
        if config.smoothing and np.diff(trial.adjacency.indptr).max() <= 100:
            usual["radius"] = [1, 2, 3] if len(trial.bounded) <= _MOST_CELLS_UNASKED else [1, 2]
    if config.points:
        now, bounds = resolution_of(config), config.bounds or hexagons.WORLD
        usual["resolution"] = [
            r
            for r in range(max(now - 1, 0), min(now + 1, 15) + 1)
            if r <= now or hexagons.expected_cells(bounds, r) <= _MOST_CELLS_UNASKED
        ]
    return usual


def _value_of(config: HeatmapConfig, setting: str) -> float:
    if setting == "bands" and config.legend:
        return len(config.legend) + 1
    return resolution_of(config) if setting == "resolution" else getattr(config, setting)


def _varied(trial: Trial, setting: str, value: float) -> Trial | None:
    """None for the value that is in use. A fixed legend cannot follow bands or resolution."""
    if value == _value_of(trial.config, setting):
        return None
    legend = [] if setting in ("bands", "resolution") else trial.config.legend
    config = trial.config.model_copy(update={setting: value, "legend": legend})
    if setting == "resolution":
        data = read_map(config)
        return Trial(data.truth[-1], data.bounded[-1], data.geography.adjacency, config, trial.seed)
    return Trial(
        trial.references["total"].values, trial.bounded, trial.adjacency, config, trial.seed
    )


def _scores(trial: Trial, epsilon: float, floor: float) -> Scores:
    """The usual scores and the symptoms. Quiet cells are judged by the configured floor."""
    clean, raw = trial.references["noise"], trial.references["total"]
    level = np.maximum(clean.values, raw.values)
    quiet = (level < floor / 2) | (level == 0)
    one = other = np.zeros(0, dtype=np.int64)
    if trial.adjacency is not None:
        one, other = sparse.triu(trial.adjacency).nonzero()
    is_flat = (clean.colour[one] == clean.colour[other]) & ~clean.empty[one]
    one, other = one[is_flat], other[is_flat]

    def symptoms(release: RenderedMap) -> dict[tuple[str, str], float]:
        split = release.colour[one] != release.colour[other]
        return {
            ("noise", "coloured"): coloured_agreement(clean, release),
            ("total", "coloured"): coloured_agreement(raw, release),
            ("noise", "speckle"): float(split.mean()) if len(split) else math.nan,
            ("noise", "phantoms"): float(np.sum(quiet & ~release.empty & clean.empty)),
        }

    return trial.scores(epsilon, extra=symptoms)


@dataclass(frozen=True)
class Diagnosis:
    name: str
    found: bool
    evidence: str
    remedy: str = ""


def diagnose(sweeps: pd.DataFrame) -> list[Diagnosis]:
    keyed = sweeps.assign(key=sweeps["comparison"] + "_" + sweeps["metric"])
    means = keyed.pivot(index=["setting", "value"], columns="key", values="mean").reset_index()
    now = means[means["setting"] == CURRENT].iloc[0]
    return [_speckle(now, means), _phantoms(now, means), _fine_legend(now, means)]


def _speckle(now: pd.Series, means: pd.DataFrame) -> Diagnosis:
    name, speckle = "Speckle", now["noise_speckle"]
    if pd.isna(speckle):
        return Diagnosis(name, False, "Not measured: no two neighbours share a colour.")
    evidence = f"Noise splits {percent(speckle)} of the neighbours that should share a colour."
    if speckle <= MOST_SPECKLE:
        return Diagnosis(name, False, evidence)
    kernels = means[means["setting"].isin(["smoothing", "radius"])]
    calmer = kernels[kernels["noise_speckle"] <= 0.8 * speckle]
    if calmer.empty:
        return Diagnosis(name, True, evidence, "No swept smoothing cuts it by a fifth or more.")
    best = calmer.loc[calmer["total_coloured"].idxmax()]
    remedy = (
        f"With {best['setting']} {in_full(best['value'])} it is {percent(best['noise_speckle'])}, "
        f"and the share of coloured cells that match the raw truth goes from "
        f"{percent(now['total_coloured'])} to {percent(best['total_coloured'])}."
    )
    return Diagnosis(name, True, evidence, remedy)


def _phantoms(now: pd.Series, means: pd.DataFrame) -> Diagnosis:
    name, phantoms = "Phantom hotspots", now["noise_phantoms"]
    evidence = f"On average, noise colours {phantoms:,.1f} cells that have little or no activity."
    if phantoms < MOST_PHANTOMS:
        return Diagnosis(name, False, evidence)
    clear = means[(means["setting"] == "floor") & (means["noise_phantoms"] < MOST_PHANTOMS)]
    if clear.empty:
        return Diagnosis(name, True, evidence, "No swept floor removes them; try a higher one.")
    best = clear.loc[clear["value"].idxmin()]
    remedy = (
        f"A floor of {in_full(best['value'])} leaves {best['noise_phantoms']:.1f}, "
        "but also hides every real count below it."
    )
    return Diagnosis(name, True, evidence, remedy)


def _fine_legend(now: pd.Series, means: pd.DataFrame) -> Diagnosis:
    name, band, rho = "Legend too fine", now["noise_band"], now["noise_spearman"]
    if pd.isna(band) or pd.isna(rho):
        return Diagnosis(name, False, "Not measured: the map has no bands or no order.")
    evidence = f"The rank correlation is {rho:.2f}, and {percent(band)} of cells keep their band."
    if band >= GOOD_BAND or rho < EXCELLENT_RHO:
        return Diagnosis(name, False, evidence)
    coarser = means[(means["setting"] == "bands") & (means["noise_band"] >= GOOD_BAND)]
    if coarser.empty:
        return Diagnosis(name, True, evidence, "No swept number of bands is coarse enough.")
    best = coarser.loc[coarser["value"].idxmax()]
    remedy = f"With {in_full(best['value'])} bands, {percent(best['noise_band'])} do."
    return Diagnosis(name, True, evidence, remedy)
