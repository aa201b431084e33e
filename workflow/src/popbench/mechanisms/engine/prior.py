"""Fusion's prior: a guess at each count, and what the measurements then make of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query, Schema
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.model.sketches import RegionSketch
from popbench.mechanisms.engine.small_counts import Posterior, posterior
from popbench.queries.counting import count
from popbench.queries.workload import Workload

# The prior moves a table's count by at most this many standard errors of its measurement. That is
# Efron and Morris's (1971) limited translation: it bounds the harm to a count that is unlike the
# others, such as an enclave's.
FURTHEST_MOVE = 1.5
# Where no model has heard of a region itself, the guess knows nothing of what makes it unusual.
# The root has few counts on which to test a model. In both, the limit is narrower by this factor,
# and counts go only this part of the way from the estimate without a prior to the one with.
CAUTIOUS_WEIGHT = 0.4


class Site(NamedTuple):
    """The prior as a term ½ precision × x² − pull × x, to add to the least-squares objective."""

    precision: np.ndarray
    pull: np.ndarray
    variances: np.ndarray  # of the posterior


@dataclass(frozen=True, eq=False)
class Prior:
    """A region is like its parent, unless a model or public records know it better."""

    schema: Schema
    model: Mixture | None = None
    public: Population | None = None
    sketches: Sequence[RegionSketch] = ()  # of the loose queries, by level
    _workloads: dict[tuple[Query, ...], Workload] = field(default_factory=dict, repr=False)

    def weight(self, depth: int) -> float:
        is_root_of_regions = depth == 0 and self.schema.hierarchy.n_levels > 1
        return 1.0 if self._models(depth) and not is_root_of_regions else CAUTIOUS_WEIGHT

    def _models(self, depth: int) -> bool:
        return self.model is not None and depth < self.model.schema.hierarchy.n_levels

    def guesses(
        self, queries: tuple[Query, ...], depth: int, people: np.ndarray, above: np.ndarray | None
    ) -> list[np.ndarray]:
        """Rival (queries, regions) guesses, each with the parents' sums `above`."""
        workload = self._workloads.setdefault(queries, Workload(self.schema, queries))
        shares = [] if above is None else [np.ones((len(queries), 1))]
        if self.model and self._models(depth):
            shares.append(self.model.shares(workload, depth))
        if self.public and depth < self.public.schema.hierarchy.n_levels:
            shares.append(_smoothed_shares(self.public.down_to(depth), workload))
        guesses = [(share + 1e-12) * (people + 1e-3) for share in shares]
        if above is None:
            return guesses
        regions = self.schema.hierarchy
        parents = regions.parent_places[depth]
        return [guess * (above / regions.sum_up(guess, depth))[:, parents] for guess in guesses]


def likeliest(readings: np.ndarray, noise: np.ndarray, guesses: Sequence[np.ndarray]) -> Posterior:
    """The posterior from the guess that explains the readings best. A guess of 0 is certain."""
    unsure = guesses[0] > 0
    readings, noise = readings[unsure], np.broadcast_to(noise, unsure.shape)[unsure]
    rivals = (posterior(readings, noise, guess[unsure]) for guess in guesses)
    best = max(rivals, key=lambda found: found.log_evidence)
    means, variances = np.zeros(unsure.shape), np.full(unsure.shape, 1e-12)
    means[unsure], variances[unsure] = best.means, best.variances + 1e-12
    return Posterior(means, variances, best.log_evidence)


def site_for(
    readings: np.ndarray, noise: np.ndarray, guesses: Sequence[np.ndarray], weight: float
) -> Site:
    """The Gaussian term that gives each count its posterior mean and variance (Minka 2001)."""
    means, variances, _ = likeliest(readings, noise, guesses)
    reach = weight * FURTHEST_MOVE * np.sqrt(noise)
    limited = np.maximum(np.clip(means, readings - reach, readings + reach), 0)
    # A count that is held up by the limit follows its reading, and is as uncertain.
    is_held = readings - reach > means
    variances = np.where(is_held, noise, np.clip(variances, 1e-4 * noise, noise))
    return Site(1 / variances - 1 / noise, limited / variances - readings / noise, variances)


def mostly_guessed(
    means: np.ndarray, variances: np.ndarray, noise: np.ndarray, weight: float = 1.0
) -> bool:
    """Whether most counts of one or more follow their own reading by less than a half.

    A posterior mean moves with its reading at the rate variance / σ² (Tweedie's formula).
    """
    is_present, is_guessed = means >= 0.5, weight * (1 - variances / noise) > 0.5
    return bool(2 * (is_present & is_guessed).sum() > is_present.sum())


def _smoothed_shares(records: Population, workload: Workload) -> np.ndarray:
    """(queries, leaves). Each region is given one more record, which is like its parent."""
    hierarchy, asked = records.schema.hierarchy, Workload(records.schema, ((), *workload.queries))
    shares = np.full((len(workload), 1), 1 / len(workload))
    for depth, counts in enumerate(hierarchy.by_level(count(records, asked))):
        shares = (counts[1:] + shares[:, hierarchy.parent_places[depth]]) / (counts[0] + 1)
    return shares
