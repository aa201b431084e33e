"""Fusion's settings. They were tuned on simulated data and on states other than New York."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Design:
    components: int = 128  # in each fit
    fits: int = 6  # averaged
    steps: int = 400
    probes: int = 60_000  # the most records drawn from a model to study it

    # Shares of the budget; the regions take the rest.
    columns_share: float = 0.03
    pairs_share: float = 0.15
    workload_share: float = 0.2

    # Sketches
    whitening: float = 0.5  # 0 measures plain counts; 1 makes all directions equally loud
    pairs_whitening: float = 0.3
    directions: int = 128
    ridge: float = 0.01
    clipped_share: float = 0.15
    pairs_clipped_share: float = 0.05
    restore_clipped: bool = True

    # Priors, as standard deviations of logits
    learning_rate: float = 0.3
    value_spread: float = 4.5
    region_spread: float = 0.2
    tilt_spread: float = 0.25
    tilt_prior_regions: float = 30.0  # how many regions' evidence `tilt_spread` is worth

    # Output
    direct_threshold: float = 1.0
    median: bool = True
    polish_sweeps: int = 3
