"""An attack's advantage: its success against people in the data, less that against people held out.

Guessing a region's usual answer is often right, and breaches nobody's privacy. It works as well
on people whom the release never saw, so the difference leaves it out.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import stdtrit

from popbench.common.intervals import ALPHA
from popbench.data.population import Population
from popbench.metrics.comparison import Row
from popbench.metrics.risk.attacks import ENOUGH_CLUSTERS, Attacker


class HoldOut:
    """Each person or household is left out by its own coin, before any mechanism runs."""

    def __init__(
        self, everyone: Population, by_household: bool, share: float, rng: np.random.Generator
    ) -> None:
        self._everyone, self._units = everyone, np.arange(len(everyone))
        if by_household and everyone.household is not None:
            self._units = np.unique(everyone.household, return_inverse=True)[1]
        self.is_in = (rng.random(len(everyone)) >= share)[self._units]
        self.data = everyone.take(np.flatnonzero(self.is_in))

    def rows(self, attacker: Attacker, successes: Mapping[str, np.ndarray]) -> Iterator[Row]:
        """Uniqueness is settled among everyone, so that only the coin parts the two groups."""
        schema, hierarchy = self._everyone.schema, self._everyone.schema.hierarchy
        people = np.flatnonzero(np.isin(self._everyone.region, attacker.leaves))
        leaf = np.searchsorted(attacker.leaves, self._everyone.region[people])
        sizes = [schema.sizes[feature] for feature in attacker.features]
        kind = np.ravel_multi_index(
            tuple(self._everyone.codes[attacker.features][:, people]), sizes
        )
        # Siblings share their parent's noise, so they are one cluster if enough families remain.
        family = hierarchy.parent_places[-1][attacker.leaves]
        cluster = family[leaf] if len(np.unique(family)) >= ENOUGH_CLUSTERS else leaf
        for attack, matched in {"inference": kind // sizes[-1], "reconstruction": kind}.items():
            cell = matched * len(attacker.leaves) + leaf
            parts = successes[attack][kind, leaf], self.is_in[people], cluster, self._units[people]
            for targets, chosen in {"all": ..., "unique": np.bincount(cell)[cell] == 1}.items():
                found = advantage(*(part[chosen] for part in parts))
                yield {"attack": attack, "targets": targets, **found}


def advantage(success: np.ndarray, is_in: np.ndarray, cluster: np.ndarray, unit: np.ndarray) -> Row:
    """With a 95% interval. All are (people,). Without people on both sides there is no figure.

    The interval is the wider of two: the cluster-robust one with Student's t, and Agresti and
    Caffo's over the units, which holds up where there are few regions, people or failures.
    """
    sides = is_in, ~is_in
    sizes = [int(side.sum()) for side in sides]
    found: Row = {"people_in": sizes[0], "people_out": sizes[1]}
    if not all(sizes):
        return found
    rates = [float(success[side].mean()) for side in sides]
    units = np.array([np.count_nonzero(np.bincount(unit[side])) for side in sides])
    smoothed = (units * np.array(rates) + 1) / (units + 2)
    reach = stdtrit(math.inf, 1 - ALPHA / 2) * math.sqrt(
        sum(smoothed * (1 - smoothed) / (units + 2))
    )
    if (clusters := np.count_nonzero(np.bincount(cluster))) > 1:
        influence = np.where(
            is_in, (success - rates[0]) / sizes[0], (rates[1] - success) / sizes[1]
        )
        variance = (np.bincount(cluster, influence) ** 2).sum() * clusters / (clusters - 1)
        reach = max(reach, stdtrit(clusters - 1, 1 - ALPHA / 2) * math.sqrt(variance))
    gain = rates[0] - rates[1]
    found |= {"success_in": rates[0], "success_out": rates[1], "advantage": gain}
    return found | {"low": max(gain - float(reach), -1.0), "high": min(gain + float(reach), 1.0)}
