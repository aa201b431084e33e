"""Fusion's settings. They were tuned on single states other than New York."""

import math
from dataclasses import dataclass, replace

from popbench.data.schema import Schema

MOST_VALUES = 3_000
NEVER_MERGED = 32  # the model merges values only in a feature that has more
MOST_COUNTS = 20_000_000  # tracked queries × regions

# The signal is the noisy number of people × √ρ. The settings below suit a strong one; as it
# weakens they are multiplied by up to these factors.
_WEAK_SIGNAL, _STRONG_SIGNAL = 1_700, 13_000
_WORK_OF_A_STEP = 6e7  # multiplications, past which there are fewer fits
_COUNTS_OF_A_STEP = 3e5
_WHEN_WEAK = {"pairs_share": 1.8, "whitening": 0.75, "pairs_clipped_share": 3, "value_spread": 0.35}


@dataclass(frozen=True)
class Design:
    components: int = 256  # in each fit
    fits: int = 4  # averaged
    steps: int = 400
    learning_rate: float = 0.3
    probes: int = 40_000  # records drawn from a model to study it

    # Shares of the budget; the regions take the rest.
    columns_share: float = 0.03
    pairs_share: float = 0.23

    # Sketches
    whitening: float = 0.55  # 0 measures plain counts; 1 makes all directions equally loud
    pairs_whitening: float = 0.35
    directions: int = 128
    ridge: float = 0.003
    clipped_share: float = 0.45
    pairs_clipped_share: float = 0.15

    # Priors, as standard deviations of logits
    value_spread: float = 5.5
    region_spread: float = 0.2
    tilt_spread: float = 0.25
    tilt_prior_regions: float = 30.0  # how many regions' evidence `tilt_spread` is worth

    impossible_cost: float = 0.1  # in nats, for each person whom the model puts where nobody can be
    prior_worth: float = 0.25
    most_zones: int = 4000
    least_signal: float = 5
    most_values: int = 400

    # Direct counts
    force_model_share: float = 0
    least_model_share: float = 0.05
    model_share: float = 0.65
    even_signal: float = 1.0
    values_importance: float = 0.03
    large_counts: float = 0.0
    axes: int = 384
    ascent: float = 1.0
    counted_steps: float = 0.4
    root_noise: float = 20
    luck: float = 0.3
    chance: float = 1.5
    unmodelled_chance: float = 3.0
    difference: float = 0.12
    unmodelled_difference: float = 0.25
    model_noise: float = 20.0
    size_doubt: float = 20

    # Records
    sweeps: int = 4
    last_say: float = 0.1
    heats: tuple[float, float] = (0.05, 0.003)
    pairs_importance: float = 0.3

    def for_counts(self, counts: int) -> "Design":
        """Many tracked counts join the fits for fewer steps, and too many not at all."""
        steps = self.counted_steps * min(_COUNTS_OF_A_STEP / counts * 4 / self.fits, 1)
        if steps < self.counted_steps / 2 and self.fits > 1:
            return replace(self, fits=self.fits - 1).for_counts(counts)
        return replace(self, counted_steps=steps if steps >= 0.1 else 0)

    def for_size(self, schema: Schema) -> "Design":
        """A few cells need only a few components, and a large model gets fewer fits."""
        components = min(self.components, 4 * math.prod(schema.sizes))
        values, zones = sum(schema.sizes), schema.hierarchy.n_nodes
        work = components * values * (2 * values + 3 * zones)
        fits = min(self.fits, math.ceil(self.fits * _WORK_OF_A_STEP / work))
        return replace(self, components=components, fits=fits)

    def for_signal(self, signal: float) -> "Design":
        weakness = math.log(_STRONG_SIGNAL / signal) / math.log(_STRONG_SIGNAL / _WEAK_SIGNAL)
        power = min(max(weakness, 0.0), 1.0)
        return replace(self, **{k: getattr(self, k) * by**power for k, by in _WHEN_WEAK.items()})
