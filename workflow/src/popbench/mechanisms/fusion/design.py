"""Fusion's settings. They were tuned on single states other than New York."""

import math
from dataclasses import dataclass, replace

# The signal is the noisy number of people × √ρ. The settings below suit a strong one; as it
# weakens they are multiplied by up to these factors.
_WEAK_SIGNAL, _STRONG_SIGNAL = 1_700, 13_000
_WHEN_WEAK = {"pairs_share": 2.3, "whitening": 0.75, "pairs_clipped_share": 3, "value_spread": 0.35}


@dataclass(frozen=True)
class Design:
    components: int = 256  # in each fit
    fits: int = 4  # averaged
    steps: int = 400
    learning_rate: float = 0.3
    probes: int = 40_000  # records drawn from a model to study it

    # Shares of the budget; the regions take the rest.
    columns_share: float = 0.03
    pairs_share: float = 0.13
    workload_share: float = 0.2

    # Sketches
    whitening: float = 0.55  # 0 measures plain counts; 1 makes all directions equally loud
    pairs_whitening: float = 0.35
    directions: int = 128
    ridge: float = 0.003
    clipped_share: float = 0.45
    pairs_clipped_share: float = 0.15
    restore_clipped: bool = True

    # Priors, as standard deviations of logits
    value_spread: float = 5.5
    region_spread: float = 0.2
    tilt_spread: float = 0.25
    tilt_prior_regions: float = 30.0  # how many regions' evidence `tilt_spread` is worth

    # Output
    direct_threshold: float = 0.5
    median: bool = True
    polish_sweeps: int = 3

    def for_signal(self, signal: float) -> "Design":
        weakness = math.log(_STRONG_SIGNAL / signal) / math.log(_STRONG_SIGNAL / _WEAK_SIGNAL)
        power = min(max(weakness, 0.0), 1.0)
        return replace(self, **{k: getattr(self, k) * by**power for k, by in _WHEN_WEAK.items()})
