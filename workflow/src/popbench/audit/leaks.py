"""Does the data reach a release around the ledger?

Once the noisy measurements are fixed, a sound mechanism's output has one distribution on any
data. That can be tested even where the mechanism has randomness of its own and never repeats.
"""

import numpy as np

from popbench.audit.experiment import Experiment, Observation, Published
from popbench.data.population import Population

_RERUNS = 40  # on each dataset
_SHUFFLES = 9_999  # so one test in 10,000 accuses a sound mechanism


def outputs_differ(
    experiment: Experiment, seen: Observation, other: Population, rng: np.random.Generator
) -> bool:
    """A permutation test. The order is random, so it stays valid if the mechanism drifts."""
    sides = rng.permutation(np.repeat([-1.0, 1.0], _RERUNS))
    outcomes = [
        experiment.rerun(seen, other if side > 0 else experiment.scenario.base).outcome
        for side in sides
    ]
    traits = _traits(outcomes, len(seen.outcome.numbers))
    traits = np.unique(traits[:, np.ptp(traits, axis=0) > 0], axis=1)
    if not traits.size:
        return False
    traits = (traits - traits.mean(axis=0)) / traits.std(axis=0)
    found = np.abs(sides @ traits).max()
    shuffled = rng.permuted(np.tile(sides, (_SHUFFLES, 1)), axis=1)
    return all(np.abs(some @ traits).max() < found - 1e-9 for some in np.array_split(shuffled, 50))


def _traits(outcomes: list[Published | None], size: int) -> np.ndarray:
    """(runs, traits): each number, its spread, its parity, and each value that comes often."""
    numbers = np.nan_to_num([np.zeros(size) if o is None else o.numbers for o in outcomes])
    prints = np.array(["" if o is None else o.fingerprint.hex() for o in outcomes])
    traits = [numbers, np.abs(numbers - np.median(numbers, axis=0)), numbers % 2]
    for column in (prints, *numbers.T):
        values, times = np.unique(column, return_counts=True)
        traits.append(column[:, None] == values[times >= _RERUNS // 4])
    return np.hstack(traits)
