"""Score how much a run suggests that the target is present."""

import math
from typing import ClassVar, Protocol

import numpy as np

from popbench.audit.experiment import Experiment, Observation


class Attack(Protocol):
    name: ClassVar[str]

    def score(self, seen: Observation) -> float:
        """Higher where the target seems present."""


class OutputAttack:
    """Sees only the output: a weighted sum of its numbers, fitted to labelled runs."""

    name: ClassVar[str] = "output"

    def __init__(self, without: list[Observation], with_target: list[Observation]) -> None:
        before, after = (
            np.array([o.outcome.numbers for o in runs]) for runs in (without, with_target)
        )
        # The floor gives a number without noise a large weight, not an infinite one.
        spread = before.var(axis=0) + after.var(axis=0) + 1e-6
        self._weights = (after.mean(axis=0) - before.mean(axis=0)) / spread

    def score(self, seen: Observation) -> float:
        return float(self._weights @ seen.outcome.numbers)


class ReplayAttack:
    """Sees the noisy measurements too, and computes the run's privacy loss.

    It reruns the mechanism on each dataset with the recorded draws in place of fresh noise. A
    dataset on which that gives another output is ruled out, which exposes a leak around the ledger.
    """

    name: ClassVar[str] = "replay"

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    def score(self, seen: Observation) -> float:
        experiment = self._experiment
        without, with_target = (experiment.rerun(seen, d) for d in experiment.scenario.datasets)
        if without.repeats(seen) != with_target.repeats(seen):
            return math.inf if with_target.repeats(seen) else -math.inf
        before, after = without.log_likelihood, with_target.log_likelihood
        # Rounded, so that losses that are equal on paper fall on one side of a threshold.
        return 0.0 if after == before else round(after - before, 9)
