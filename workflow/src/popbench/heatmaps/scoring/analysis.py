"""Everything that is measured about one map."""

from dataclasses import dataclass

import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.geography.map_data import MapData
from popbench.heatmaps.scoring.decision import EpsilonChoice, decide, list_lengths, overlap_table
from popbench.heatmaps.scoring.diagnoses import Diagnosis, diagnose
from popbench.heatmaps.scoring.periods import period_table
from popbench.heatmaps.scoring.sweeps import sweep_table
from popbench.heatmaps.scoring.trials import Trial, utility_table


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
