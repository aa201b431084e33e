"""How far off the model is expected to be at each level, from public facts and its noisy total.

These guesses only steer the plan and start the learning in `settling`.
"""

from dataclasses import dataclass

import numpy as np

from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.model.mixture import Mixture

# At the levels that the model learns, and below them:
_CHANCE = 1.5, 3.0  # variance for each person; over 1, since people live in households
_DIFFERENCE = 0.12, 0.25  # between a region's shares and its parent's, in standard deviations
# Variances × the model's ρ. At the root the model knows no more than pairs of values.
_MODEL_NOISE, _ROOT_NOISE, _SIZE_NOISE = 20.0, 400.0, 20.0


@dataclass(frozen=True, eq=False)
class Outlook:
    """Each array has one entry for a typical region at each level."""

    nodes: np.ndarray
    people: np.ndarray
    matters: np.ndarray  # the weight of the level's mean error
    # Variances of a sum along a direction, as multiples of its variance between people:
    chance: np.ndarray  # from who happens to live there
    unlike: np.ndarray  # from how regions differ in kind
    model_noise: np.ndarray  # how well the model has heard that, in the loudest direction
    size_doubt: np.ndarray  # the variance of the region's population; 0 where it is exact
    depth: int  # finer levels have only their populations measured

    @classmethod
    def of(cls, tracked: Tracked, model: Mixture, model_rho: float) -> "Outlook":
        schema, zones = tracked.workload.schema, model.schema.hierarchy
        nodes = np.bincount(schema.hierarchy.depths).astype(np.float64)
        people, is_modelled = model.total / nodes, np.arange(len(nodes)) < zones.n_levels
        chance = people * np.where(is_modelled, *_CHANCE)
        unlike = (people * np.where(is_modelled, *_DIFFERENCE)) ** 2
        noise = np.where(is_modelled, _MODEL_NOISE / model_rho, np.inf)
        chance[0], unlike[0], noise[0] = 0.2 * people[0], people[0] ** 2, _ROOT_NOISE / model_rho
        # The model's errors in the populations of its regions add up above them.
        summed = _SIZE_NOISE / model_rho * zones.n_leaves / nodes
        size_doubt = np.where(is_modelled, summed, people**2 + people)
        size_doubt[0] = model.total**2 + 1 / model_rho
        if schema.exact_depth is not None:
            size_doubt[: schema.exact_depth + 1] = 0
        matters = (
            level_weights(nodes) * tracked.importance.sum(axis=1) / tracked.importance[0].sum()
        )
        return cls(nodes, people, matters, chance, unlike, noise, size_doubt, tracked.depth)

    def doubt(self, spread: np.ndarray) -> np.ndarray:
        """(levels, directions) multiples in all. The model hears quiet directions less well."""
        noise = np.outer(self.model_noise, 1 + np.argsort(np.argsort(-spread)) / 3)
        return self.chance[:, None] + 1 / (1 / self.unlike[:, None] + 1 / noise)


def level_weights(nodes: np.ndarray) -> np.ndarray:
    """A level with more regions has more readers, but may never drown out the root."""
    return np.maximum(np.minimum(nodes**0.25, 3), 0.55 * nodes**0.25)
