"""Run a mechanism on neighbouring datasets, and score how much each run suggests the target."""

import hashlib
import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from popbench.audit.neighbours import Neighbours
from popbench.audit.transcripts import Diverged, Draw, Recorder, Replay, ScaledNoise
from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, make_release
from popbench.privacy.budget import Budget
from popbench.privacy.noise import NoiseSource, SeededNoise


@dataclass(frozen=True)
class View:
    """All that an attack may see of a run, and so all that the guarantee must cover."""

    numbers: np.ndarray  # the answers, and the number of records
    fingerprint: bytes  # of the answers, the records and the stated guarantee
    draws: list[Draw]
    seed: int  # of the mechanism's own generator; the noise has another


@dataclass(frozen=True)
class Experiment:
    mechanism: Mechanism
    budget: Budget
    neighbours: Neighbours
    noise_scale: float

    def run(self, dataset: Population, rng: np.random.Generator) -> View:
        seed, recorder = int(rng.integers(2**63)), Recorder(SeededNoise(rng))
        numbers, fingerprint = self.release(dataset, recorder, seed)
        return View(numbers, fingerprint, recorder.draws, seed)

    def release(
        self, dataset: Population, noise: NoiseSource, seed: int
    ) -> tuple[np.ndarray, bytes]:
        workload, rng = self.neighbours.workload, np.random.default_rng(seed)
        noise = ScaledNoise(noise, self.noise_scale)
        try:
            release = make_release(self.mechanism, dataset, workload, self.budget, rng, noise=noise)
            answers, records = release.answer(workload), release.records
        except Exception as error:
            cause = error if isinstance(error, PopbenchError) else repr(error)
            raise PopbenchError(
                "An audit needs a mechanism that runs on any schema, but "
                f"{type(self.mechanism).__name__} failed on the audit's own tiny one: {cause}"
            ) from error
        if answers is None:
            answers = np.zeros((len(workload), workload.schema.hierarchy.n_nodes))
        numbers = np.append(answers, 0 if records is None else len(records)).astype(float)
        digest = hashlib.sha256(numbers.tobytes() + repr(release.guarantee).encode())
        if records is not None:
            for array in (records.codes, records.region, records.household):
                digest.update(b"" if array is None else array.tobytes())
        return numbers, digest.digest()


class Attack(Protocol):
    name: ClassVar[str]

    def score(self, view: View) -> float:
        """Higher where the target seems present."""


class OutputAttack:
    """Sees only the output: a weighted sum of its numbers, fitted to labelled runs."""

    name: ClassVar[str] = "output"

    def __init__(self, without: list[View], with_target: list[View]) -> None:
        before, after = (np.array([v.numbers for v in views]) for views in (without, with_target))
        # The floor gives a number without noise a large weight, not an infinite one.
        spread = before.var(axis=0) + after.var(axis=0) + 1e-6
        self._weights = (after.mean(axis=0) - before.mean(axis=0)) / spread

    def score(self, view: View) -> float:
        return float(self._weights @ view.numbers)


class ReplayAttack:
    """Sees the noisy measurements too, and computes the run's privacy loss.

    It reruns the mechanism on each dataset with the recorded draws in place of fresh noise. A
    dataset on which that gives another output is ruled out, which exposes a leak around the ledger.
    """

    name: ClassVar[str] = "replay"

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    def score(self, view: View) -> float:
        datasets = self._experiment.neighbours.datasets
        (same_without, without), (same_with, with_target) = (self._try(view, d) for d in datasets)
        if same_without != same_with:
            return math.inf if same_with else -math.inf
        # Rounded, so that losses that are equal on paper fall on one side of a threshold.
        return 0.0 if with_target == without else round(with_target - without, 9)

    def _try(self, view: View, dataset: Population) -> tuple[bool, float]:
        """Whether `dataset` gives the output seen, and the log-likelihood of the draws."""
        replay = Replay(view.draws)
        try:
            fingerprint = self._experiment.release(dataset, replay, view.seed)[1]
        except Diverged:
            return False, -math.inf
        if replay.left:
            return False, -math.inf
        return fingerprint == view.fingerprint, float(replay.log_likelihood)
