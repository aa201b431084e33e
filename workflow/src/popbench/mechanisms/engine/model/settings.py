"""The model's settings. The manual says on which data they were chosen."""

import math
from dataclasses import dataclass, replace

from popbench.data.schema import Schema

NEVER_MERGED = 32  # the model merges values only in a feature that has more
_WORK_OF_A_STEP = 6e7  # multiplications, past which there are fewer fits


@dataclass(frozen=True)
class Settings:
    components: int = 256  # in each fit
    fits: int = 4  # averaged
    steps: int = 400
    probes: int = 40_000  # records drawn from a model to study it

    # Shares of the budget
    most_share: float = 0.65  # what a level gives up where its counts are lost in the noise
    least_share: float = 0.06
    half_signal: float = 0.125  # the signal at which it gives up half of the most
    share_without_queries: float = 0.96  # the rest measures the populations
    root_share: float = 0.17  # of what is given up, for the published counts at the root
    marginals_share: float = 0.12  # of the whole, where queries are not tables and features few
    columns_share: float = 0.06  # of the model's
    pairs_share: float = 0.23  # likewise; the values by region take the rest
    weak_share: float = 0.18  # added to each of those two, where the signal is weakest

    # The model's reach
    most_regions: int = 4000
    least_signal: float = 5  # people × √ρ in one of those regions
    most_values: int = 400

    # Sketches
    whitening: float = 0.5  # 0 measures plain counts; 1 makes all directions equally loud
    values_whitening: float = 0.4
    pairs_whitening: float = 0.35
    axes: int = 256
    ridge: float = 0.003
    # Times the share of people that it is best to clip if nothing is put back:
    clipping: float = 15
    clipping_of_values: float = 100
    most_clipped: float = 0.5
    chance: float = 0.15  # of the variance that chance gives a region's counts, the part not fitted

    # Gaussian priors on the logits, as standard deviations
    value_spread: float = 5.5
    strong_signal: float = 13_000  # people × √ρ, below which `value_spread` narrows
    narrowest: float = 2
    region_spread: float = 0.2
    tilt_spread: float = 0.25
    public_worth: float = 0.25  # of a public record beside a private one, at best

    def for_signal(self, signal: float) -> "Settings":
        """With a weak signal, people × √ρ, only the simplest facts can be learned."""
        spread = max(self.value_spread * min(signal / self.strong_signal, 1) ** 0.5, self.narrowest)
        more = self.weak_share * max(1 - 4 * signal / self.strong_signal, 0)
        columns, pairs = self.columns_share + more, self.pairs_share + more
        return replace(self, value_spread=spread, columns_share=columns, pairs_share=pairs)

    def for_size(self, schema: Schema) -> "Settings":
        """A few cells need only a few components, and a large model gets fewer fits."""
        components = min(self.components, 4 * math.prod(schema.sizes))
        values, nodes = sum(schema.sizes), schema.hierarchy.n_nodes
        work = components * values * (2 * values + 3 * nodes)
        fits = min(self.fits, math.ceil(self.fits * _WORK_OF_A_STEP / work))
        return replace(self, components=components, fits=fits)
