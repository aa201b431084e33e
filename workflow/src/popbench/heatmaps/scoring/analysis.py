"""Everything that is measured about one map, and the smallest ε that meets its targets."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.geography.cells import MapData
from popbench.heatmaps.scoring.scores import chance_overlap, mean_score
from popbench.heatmaps.scoring.sweeps import Diagnosis, diagnose, sweep_table
from popbench.heatmaps.scoring.trials import COMPARISONS, Scores, Trial, period_table, utility_table

# The search tries only round values of ε, from 0.000001 to 100.
_ROUND = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
LADDER = [*(float(f"{step}e{power}") for power in range(-6, 2) for step in _ROUND), 100.0]
_LIST_LENGTHS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000)


@dataclass(frozen=True)
class EpsilonChoice:
    targets: dict[str, float]
    skipped: list[str]  # targets that say nothing on this map
    smallest_swept: float | None
    smallest: float | None  # after a search between and beyond the swept values
    draws_passing: float  # the share of single releases that meet every target at `smallest`
    out_of_reach: dict[str, float]  # with no noise at all, these score below their target


def decide(trial: Trial, by_epsilon: Mapping[float, Scores]) -> EpsilonChoice:
    """A target is met when the low end of the mean's interval reaches it."""
    config, cost = trial.config, trial.config.target_cost
    wanted = config.targets or {f"top_{config.top_k[0]}": 0.9, "band": 0.9, "empty": 0.95}
    ceiling = trial.without_noise(cost)
    trivial = {f"top_{k}" for k in config.top_k if k >= len(trial.bounded)}
    skipped = [name for name in wanted if name in trivial or math.isnan(ceiling[name])]
    targets = {name: least for name, least in wanted.items() if name not in skipped}
    if not targets:
        return EpsilonChoice(targets, skipped, None, None, math.nan, {})
    known = dict(by_epsilon)

    def passes(epsilon: float) -> bool:
        if epsilon not in known:
            known[epsilon] = trial.scores(epsilon)
        scores = known[epsilon]
        return all(mean_score(m, scores[cost, m]).low >= least for m, least in targets.items())

    swept = min(filter(passes, by_epsilon), default=None)
    upper = math.inf if swept is None else swept
    lower = max((epsilon for epsilon in by_epsilon if epsilon < upper), default=0)
    rungs = [epsilon for epsilon in LADDER if lower < epsilon < upper]
    first = bisect.bisect_left(rungs, True, key=passes)
    smallest = rungs[first] if first < len(rungs) else swept
    if smallest is None:
        short = {m: ceiling[m] for m, least in targets.items() if ceiling[m] < least}
        return EpsilonChoice(targets, skipped, None, None, math.nan, short)
    met = [known[smallest][cost, m] >= least - 1e-12 for m, least in targets.items()]
    return EpsilonChoice(targets, skipped, swept, smallest, float(np.all(met, axis=0).mean()), {})


def list_lengths(trial: Trial) -> list[int]:
    return sorted({*trial.config.top_k, *(k for k in _LIST_LENGTHS if k <= len(trial.bounded))})


def overlap_table(trial: Trial, by_epsilon: Mapping[float, Scores]) -> pd.DataFrame:
    cells = len(trial.bounded)
    rows = [
        (
            epsilon,
            cost,
            k,
            *mean_score("top", scores[cost, f"top_{k}"]).columns,
            chance_overlap(k, cells),
        )
        for epsilon, scores in by_epsilon.items()
        for cost in COMPARISONS
        for k in list_lengths(trial)
    ]
    columns = ["epsilon", "comparison", "k", "mean", "low", "high", "chance"]
    return pd.DataFrame(rows, columns=columns)


@dataclass(frozen=True)
class Analysis:
    data: MapData
    trial: Trial  # of the last period
    utility: pd.DataFrame
    overlap: pd.DataFrame
    decision: EpsilonChoice
    focus: float
    sweeps: pd.DataFrame
    diagnoses: list[Diagnosis]
    periods: pd.DataFrame | None


def analyse(data: MapData, config: HeatmapConfig, seed: int) -> Analysis:
    trial = Trial(data.truth[-1], data.bounded[-1], data.geography.adjacency, config, seed)
    by_epsilon = {e: trial.scores(e, list_lengths(trial)) for e in config.epsilons}
    focus = config.focus or config.publish or config.epsilons[(len(config.epsilons) - 1) // 2]
    sweeps = sweep_table(trial, focus)
    return Analysis(
        data=data,
        trial=trial,
        utility=utility_table(by_epsilon, config.metrics),
        overlap=overlap_table(trial, by_epsilon),
        decision=decide(trial, by_epsilon),
        focus=focus,
        sweeps=sweeps,
        diagnoses=diagnose(sweeps),
        periods=period_table(trial, data, focus) if len(data.periods) > 1 else None,
    )
