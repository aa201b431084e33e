"""Fusion's settings. docs/fusion.md says on which data they were chosen."""

import math
from dataclasses import dataclass, replace

from popbench.data.schema import Schema

MOST_VALUES = 3_000
NEVER_MERGED = 32  # the model merges values only in a feature that has more
MOST_COUNTS = 20_000_000  # tracked queries × regions

# The signal is the noisy number of people × √ρ. The settings below suit a strong one; as it
# weakens they are multiplied by up to these factors.
_WEAK_SIGNAL, _STRONG_SIGNAL = 1_700, 13_000
_WHEN_WEAK = {"pairs_share": 1.8, "whitening": 0.75, "pairs_clipped_share": 3, "value_spread": 0.35}
# What one step of a fit may take before there are fewer fits: multiplications, and counts.
_WORK_OF_A_STEP, _COUNTS_OF_A_STEP = 6e7, 3e5


@dataclass(frozen=True)
class Design:
    components: int = 256  # in each fit
    fits: int = 4  # averaged
    steps: int = 400
    learning_rate: float = 0.3
    probes: int = 40_000  # records drawn from a model to study it

    # Shares of the budget
    columns_share: float = 0.03
    most_model_share: float = 0.65  # of the rest; the direct counts take what the model leaves
    least_model_share: float = 0.05
    pairs_share: float = 0.23  # of the model's; its regions take the rest

    # The model's reach
    most_zones: int = 4000  # regions with weights of their own
    least_signal: float = 5  # in one of those regions
    most_values: int = 400

    # Sketches
    whitening: float = 0.55  # 0 measures plain counts; 1 makes all directions equally loud
    pairs_whitening: float = 0.35
    directions: int = 128
    ridge: float = 0.003
    clipped_share: float = 0.45
    pairs_clipped_share: float = 0.15

    # The model's priors, as standard deviations of logits
    value_spread: float = 5.5
    region_spread: float = 0.2
    tilt_spread: float = 0.25
    tilt_prior_regions: float = 30.0  # how many regions' evidence `tilt_spread` is worth
    impossible_cost: float = 0.1  # in nats, for each person whom the model puts in a ruled-out cell
    prior_worth: float = 0.25  # of a public record, at best

    # Direct counts
    values_importance: float = 0.03  # of all one-way counts together, beside the known queries
    large_counts: float = 0.15  # a query's squared error counts as its size to this power
    axes: int = 384
    counted_steps: float = 0.4  # the last part of each fit, in which it hears the direct counts

    # Records
    sweeps: int = 4
    pairs_importance: float = 0.3

    @property
    def plan_probes(self) -> int:
        return self.probes // 4 + 1

    def for_signal(self, signal: float) -> "Design":
        weakness = math.log(_STRONG_SIGNAL / signal) / math.log(_STRONG_SIGNAL / _WEAK_SIGNAL)
        power = min(max(weakness, 0.0), 1.0)
        return replace(self, **{k: getattr(self, k) * by**power for k, by in _WHEN_WEAK.items()})

    def for_size(self, schema: Schema) -> "Design":
        """A few cells need only a few components, and a large model gets fewer fits."""
        components = min(self.components, 4 * math.prod(schema.sizes))
        values, zones = sum(schema.sizes), schema.hierarchy.n_nodes
        work = components * values * (2 * values + 3 * zones)
        fits = min(self.fits, math.ceil(self.fits * _WORK_OF_A_STEP / work))
        return replace(self, components=components, fits=fits)

    def for_counts(self, counts: int) -> "Design":
        """Many direct counts join fewer fits for fewer steps, and too many none at all."""
        for fits in range(self.fits, 0, -1):
            part = min(_COUNTS_OF_A_STEP / counts * self.fits / fits, 1)
            if part >= (0.5 if fits > 1 else 0.25):
                return replace(self, fits=fits, counted_steps=part * self.counted_steps)
        return replace(self, counted_steps=0)
