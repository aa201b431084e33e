"""Tell two neighbours apart: fit the attacks, choose one and its thresholds, test it afresh."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from popbench.audit.bounds import Claim, epsilon_bound, rho_bound
from popbench.audit.experiment import Experiment, Observation
from popbench.progress import Progress
from popbench.seeding import generator

# (hits, false hits, runs) to a lower bound
Bound = Callable[[Any, Any, int], np.ndarray]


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


@dataclass(frozen=True)
class Event:
    """A score at or above a threshold says 'present'; if `side` is −1, at or below, 'absent'."""

    side: int
    threshold: float

    def count(self, scores: np.ndarray) -> tuple[int, int]:
        """How often it says so rightly and wrongly, from (without, with target) scores."""
        wrong, right = (self.side * scores >= self.side * self.threshold).sum(axis=1)[:: self.side]
        return int(right), int(wrong)


@dataclass(frozen=True)
class _Candidate:
    experiment: Experiment
    attack: Attack
    events: dict[str, Event]
    merit: tuple[float, float]


@dataclass(frozen=True)
class LowerBounds:
    epsilon: float
    rho: float
    workload: str
    attack: str
    counts: dict[str, tuple[int, int]]  # for each bound, its hits and false hits


def distinguish(
    experiments: Sequence[Experiment], claim: Claim, runs: int, seed: int
) -> LowerBounds:
    """`runs` on each dataset decide; others only prepare."""
    bounds: dict[str, Bound] = {
        "epsilon": partial(epsilon_bound, delta=claim.delta),
        "rho": rho_bound,
    }
    to_fit, to_choose = math.ceil(runs / 10), math.ceil(runs / 4)
    runner = _Runner(seed, 2 * (len(experiments) * (to_fit + to_choose) + runs))
    candidates = []
    for experiment in experiments:
        labelled = [list(views) for views in runner.views(experiment, "fit", to_fit)]
        attacks: list[Attack] = [OutputAttack(*labelled), ReplayAttack(experiment)]
        scores = runner.scores(experiment, "choose", to_choose, attacks)
        for attack, own in zip(attacks, scores, strict=True):
            candidates.append(_calibrate(experiment, attack, own, bounds, claim))
    chosen = max(candidates, key=lambda candidate: candidate.merit)
    scores = runner.scores(chosen.experiment, "test", runs, [chosen.attack])[0]
    counts = {name: event.count(scores) for name, event in chosen.events.items()}
    epsilon, rho = (max(float(bounds[name](*counts[name], runs)), 0.0) for name in bounds)
    return LowerBounds(epsilon, rho, chosen.experiment.scenario.name, chosen.attack.name, counts)


class _Runner:
    """Each stage and dataset has its own stream of noise, so no run serves twice."""

    def __init__(self, seed: int, planned: int) -> None:
        self._seed = seed
        self._planned = planned
        self._done = 0
        self._progress = Progress("Audit, telling neighbours apart")

    def views(self, experiment: Experiment, stage: str, runs: int) -> list[Iterator[Observation]]:
        return [self._views_of(experiment, stage, present, runs) for present in (0, 1)]

    def scores(
        self, experiment: Experiment, stage: str, runs: int, attacks: list[Attack]
    ) -> np.ndarray:
        """(attacks, without or with the target, runs)"""
        table = [
            [[attack.score(view) for attack in attacks] for view in views]
            for views in self.views(experiment, stage, runs)
        ]
        return np.moveaxis(np.array(table), -1, 0)

    def _views_of(
        self, experiment: Experiment, stage: str, present: int, runs: int
    ) -> Iterator[Observation]:
        rng = generator("audit", self._seed, experiment.scenario.name, stage, present)
        for _ in range(runs):
            yield experiment.run(experiment.scenario.datasets[present], rng)
            self._done += 1
            self._progress.update(self._done / self._planned)


def _calibrate(
    experiment: Experiment,
    attack: Attack,
    scores: np.ndarray,
    bounds: dict[str, Bound],
    claim: Claim,
) -> _Candidate:
    """The event that gives the highest bound on these scores, for each of ε and ρ."""
    thresholds = np.unique(scores)
    thresholds = thresholds[:: len(thresholds) // 500 + 1]
    events = [Event(side, float(t)) for side in (1, -1) for t in thresholds]
    hits, false_hits = np.array([event.count(scores) for event in events]).T
    found = {name: bound(hits, false_hits, scores.shape[1]) for name, bound in bounds.items()}
    # Where no event proves anything yet, the one that separates best is the likeliest to.
    best = {name: np.lexsort((hits - false_hits, np.maximum(found[name], 0)))[-1] for name in found}
    share_of_claim = max(
        found["epsilon"].max() / claim.epsilon, math.sqrt(found["rho"].max() / claim.rho)
    )
    merit = float(share_of_claim), float((hits - false_hits).max())
    return _Candidate(experiment, attack, {name: events[i] for name, i in best.items()}, merit)
