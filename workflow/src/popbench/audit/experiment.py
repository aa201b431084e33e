"""One mechanism in one scenario: run it afresh, or replay a run on other data."""

import hashlib
from dataclasses import dataclass

import numpy as np

from popbench.audit.neighbours import Scenario
from popbench.audit.transcripts import Diverged, NoiseDraw, Recorder, Replay, ScaledNoise
from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, make_release
from popbench.privacy.budget import Budget
from popbench.privacy.ledger import Entry
from popbench.privacy.noise import NoiseSource, SeededNoise


class Refused(PopbenchError):
    """The mechanism says that it cannot run in this scenario."""


@dataclass(frozen=True)
class Published:
    numbers: np.ndarray  # the answers, their intervals, and counts of the records
    fingerprint: bytes  # of those, the records and the stated guarantee
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Observation:
    """All that an attack may see of a run, and so all that the guarantee must cover."""

    outcome: Published
    draws: list[NoiseDraw]
    seed: int  # of the mechanism's own generator; the noise has another


@dataclass(frozen=True)
class Rerun:
    """A recorded run's draws, handed to the mechanism while it reads some dataset."""

    outcome: Published | None  # None if it asked for other draws
    exact: list[np.ndarray]  # what it wanted measured
    log_likelihood: float

    def repeats(self, seen: Observation) -> bool:
        return self.outcome is not None and self.outcome.fingerprint == seen.outcome.fingerprint

    def measures_as(self, other: "Rerun") -> bool:
        return len(self.exact) == len(other.exact) and all(
            map(np.array_equal, self.exact, other.exact)
        )


@dataclass(frozen=True)
class Experiment:
    mechanism: Mechanism
    budget: Budget
    scenario: Scenario
    noise_scale: float = 1.0
    margins: bool = False

    def run(self, dataset: Population, rng: np.random.Generator) -> Observation:
        seed, recorder = int(rng.integers(2**63)), Recorder(SeededNoise(rng))
        return Observation(self._release(dataset, recorder, seed), recorder.draws, seed)

    def rerun(self, seen: Observation, dataset: Population) -> Rerun:
        replay = Replay(seen.draws)
        try:
            outcome = self._release(dataset, replay, seen.seed)
        except (Diverged, Refused):
            outcome = None
        if outcome is None or replay.left:
            return Rerun(None, replay.exact, -np.inf)
        return Rerun(outcome, replay.exact, float(replay.log_likelihood))

    def _release(self, dataset: Population, noise: NoiseSource, seed: int) -> Published:
        workload, rng = self.scenario.workload, np.random.default_rng(seed)
        noise = ScaledNoise(noise, self.noise_scale)
        try:
            release = make_release(
                self.mechanism,
                dataset,
                workload,
                self.budget,
                rng,
                noise=noise,
                margins=self.margins,
            )
            answers, records = release.answer(workload), release.records
            interval = release.interval(workload)
        except Exception as error:
            cause = error if isinstance(error, PopbenchError) else repr(error)
            raise Refused(
                "An audit needs a mechanism that runs on any schema, but "
                f"{type(self.mechanism).__name__} failed on the audit's own tiny one: {cause}"
            ) from error
        blank = np.zeros((len(workload), workload.schema.hierarchy.n_nodes))
        parts = [blank if answers is None else answers]
        if self.margins:
            parts += interval or (blank, blank)
        for column, size in enumerate(workload.schema.column_sizes):
            codes = np.zeros(0, dtype=int) if records is None else records.column(column)
            parts.append(np.bincount(codes, minlength=size)[:size])
        numbers = np.concatenate([*map(np.ravel, parts), [parts[-1].sum()]]).astype(float)
        digest = hashlib.sha256(numbers.tobytes() + repr(release.guarantee).encode())
        if records is not None:
            for array in (records.codes, records.region, records.household, records.weight):
                digest.update(b"" if array is None else array.tobytes())
        return Published(numbers, digest.digest(), release.guarantee.ledger)
