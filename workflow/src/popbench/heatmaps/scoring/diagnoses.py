"""What is wrong with the map, and which swept setting would mend it."""

from dataclasses import dataclass

import pandas as pd

from popbench.common.wording import in_full, percent
from popbench.heatmaps.scoring.sweeps import CURRENT

MOST_SPECKLE = 0.1
MOST_PHANTOMS = 1.0
GOOD_BAND = 0.8
EXCELLENT_RHO = 0.95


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
