"""Which releases a study makes, how they are batched, and where each file goes."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from popbench.common.result_tables import RESULT_TABLES
from popbench.config.study import StudyConfig, Subgrid, WorkloadConfig
from popbench.io.files import slug
from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.synthetic_file import SyntheticFile

# A job pays a second or two to start, so quick releases share one.
_SECONDS_PER_BATCH = 60
_MOST_SEEDS_PER_BATCH = 20
_MOST_SEEDS_PER_ATTACK = 5
_QUICK_RELEASE_SECONDS = 0.5
_QUICK_BATCH_SECONDS = 20
_ATTACK_SECONDS = 2
_NOMINAL_EPSILON = 1.0  # for a mechanism that uses none
_REFERENCE_ROWS = 200_000  # for which mechanisms state their seconds
_FEWEST_ROWS = 30_000  # below this, a release is hardly quicker

TABLES = (
    *(f"{name}.csv" for name in RESULT_TABLES),
    *("guarantees.json", "study.json", "config.yaml"),
)

Parts = tuple[WorkloadConfig, ...]  # the workloads that one release answers


@dataclass(frozen=True)
class Batch:
    """The releases whose scores share a file."""

    dataset: str
    mechanism: str
    epsilon: float
    workloads: tuple[str, ...]
    seeds: range
    key: str
    job: str  # the key of the job that makes it
    attacked: bool = False  # if so, its releases are the trials of risk, and are not scored


class StudyPlan:
    def __init__(self, study: StudyConfig) -> None:
        self.study = study
        self.results = Path(study.results_dir)
        self.work = self.results / "work"
        self.state = self.results / ".popbench"
        self.tables = self.results / "tables"
        self.figures = self.results / "figures"
        self.heatmaps = self.results / "heatmaps"
        self.release_maps = self.results / "release_maps"
        self.report = self.results / "report.html"

    @cached_property
    def mechanisms(self) -> dict[str, Mechanism]:
        return {name: self.study.mechanism(name) for name in self.study.run.all_mechanisms}

    @cached_property
    def scored(self) -> dict[tuple[str, str], dict[str, Parts]]:
        """For each dataset and mechanism, the workloads by label."""
        pairs = itertools.product(self.study.run.datasets, self.mechanisms)
        return {pair: {_label(parts): parts for parts in self._scored(*pair)} for pair in pairs}

    @cached_property
    def workloads(self) -> dict[str, Parts]:
        found = {workload.label: (workload,) for workload in self.study.run.workloads}
        return found | {k: parts for each in self.scored.values() for k, parts in each.items()}

    @cached_property
    def batches(self) -> dict[str, Batch]:
        makers = itertools.product([self._batches_of, self._attacked_batches], self.scored)
        return {batch.key: batch for make, pair in makers for batch in make(*pair)}

    @cached_property
    def score_jobs(self) -> dict[str, list[Batch]]:
        """The batches of each job, by its key."""
        jobs: dict[str, list[Batch]] = {}
        for batch in self.batches.values():
            jobs.setdefault(batch.job, []).append(batch)
        return jobs

    def labels_of(self, dataset: str) -> list[str]:
        used = (self.scored[dataset, name] for name in self.mechanisms)
        return list(dict.fromkeys(itertools.chain(*used)))

    def as_released(self, dataset: str, mechanism: str) -> str | None:
        """The workload that a plain `popbench release` answers, if the study scores it."""
        label = _label(tuple(self.study.workloads_for(dataset, mechanism)))
        return label if label in self.scored[dataset, mechanism] else None

    def mechanism_of(self, batch: Batch, seed: int) -> Mechanism:
        mechanism = self.mechanisms[batch.mechanism]
        return mechanism.for_seed(seed) if isinstance(mechanism, SyntheticFile) else mechanism

    def releases_in(self, batch: Batch) -> int:
        each = len(batch.workloads) if self.mechanisms[batch.mechanism].uses_workload else 1
        strengths = len(self.study.sweep(batch.mechanism)) if batch.attacked else 1
        return each * len(batch.seeds) * max(strengths, 1)

    def with_margins(self, dataset: str, mechanism: str) -> bool:
        """Weighted counts have none."""
        can = self.mechanisms[mechanism].gives_margins and not self.study.dataset(dataset).weight
        return self.study.run.margins and can

    def seconds_for(self, batch: Batch) -> float:
        """A rough guess, for time limits and progress."""
        each = self._seconds_each(batch.dataset, batch.mechanism)
        return 1 + self.releases_in(batch) * (each + _ATTACK_SECONDS * batch.attacked)

    def relative_size(self, dataset: str) -> float:
        rows = self.study.dataset(dataset).size or _REFERENCE_ROWS
        return max(rows, _FEWEST_ROWS) / _REFERENCE_ROWS

    def population(self, dataset: str) -> Path:
        return self.work / "populations" / f"{slug(dataset)}.npz"

    def dataset_facts(self, dataset: str) -> Path:
        return self.population(dataset).with_suffix(".json")

    def workload(self, dataset: str, label: str) -> Path:
        return self.work / "workloads" / f"{workload_key(dataset, label)}.json"

    def bound(self, dataset: str, label: str) -> Path:
        return self.work / "bounds" / f"{workload_key(dataset, label)}.json"

    def bounds_for(self, batch: Batch) -> list[Path]:
        needed = self.mechanisms[batch.mechanism].uses_sensitivity
        return [self.bound(batch.dataset, label) for label in batch.workloads if needed]

    def scores(self, batch: Batch) -> Path:
        return self.work / "scores" / f"{batch.key}.npz"

    def score_list(self, job: str) -> Path:
        """Names a job's files of scores, whose number a Snakemake rule cannot vary."""
        return self.work / "scores" / f"{job}.txt"

    def _scored(self, dataset: str, mechanism: str) -> Iterator[Parts]:
        """Each workload alone, with the whole ε, and then all of them sharing it."""
        run, released = self.study.run, self.study.workloads_for(dataset, mechanism)
        only = run.subgrids.get(mechanism, Subgrid()).workloads
        chosen = [workload for workload in released if only is None or workload.label in only]
        yield from ((workload,) for workload in chosen)
        has_own = not all(workload.is_random for workload in released)
        if (
            chosen[1:]
            and chosen == released
            and (has_own if run.together is None else run.together)
        ):
            yield tuple(released)

    def _seconds_each(self, dataset: str, mechanism: str) -> float:
        seconds = self.mechanisms[mechanism].seconds_per_release
        return seconds * (3 if self.with_margins(dataset, mechanism) else 1)

    def _grid(self, name: str, more: Sequence[float] = ()) -> tuple[list[float], range]:
        """A mechanism's ε and seeds. It gets `more` ε unless a subgrid lists its own."""
        run = self.study.run
        subgrid = run.subgrids.get(name, Subgrid())
        epsilons = dict.fromkeys([*run.epsilons, *more])
        chosen = [e for e in epsilons if subgrid.epsilons is None or e in subgrid.epsilons]
        seeds = range(min(subgrid.seeds or run.seeds, run.seeds))
        return chosen if self.mechanisms[name].uses_epsilon else [_NOMINAL_EPSILON], seeds

    def _attacked_batches(self, dataset: str, name: str) -> Iterator[Batch]:
        """On the workload that the most mechanisms share, and of those the one with most tables.

        Another tool's file was made from everyone, so nobody can be held out of it.
        """

        def rank(label: str) -> tuple[int, ...]:
            parts = self.workloads[label]
            users = sum(label in self.scored[dataset, other] for other in self.mechanisms)
            return users, sum(len(p.tables) + bool(p.file) for p in parts), -len(parts)

        risk, mechanism = self.study.run.risk, self.mechanisms[name]
        if risk is None or isinstance(mechanism, SyntheticFile) or not self.scored[dataset, name]:
            return
        if (label := max(self.labels_of(dataset), key=rank)) not in self.scored[dataset, name]:
            return
        epsilons, seeds = self._grid(name, () if mechanism.baseline else risk.epsilons)
        is_quick = (
            mechanism.seconds_per_release * self.relative_size(dataset) < _QUICK_BATCH_SECONDS
        )
        size = _MOST_SEEDS_PER_ATTACK if is_quick else 1
        for epsilon, first in itertools.product(epsilons, seeds[::size]):
            block = seeds[first : first + size]
            start, end = f"{slug(dataset)}/{slug(name)}", f"{slug(label)}/risk{first}-{block[-1]}"
            key = f"{start}/eps{epsilon!r}/{end}"
            job = f"{start}/all/{end}" if is_quick else key
            yield Batch(dataset, name, epsilon, (label,), block, key, job, attacked=True)

    def _batches_of(self, dataset: str, name: str) -> Iterator[Batch]:
        mechanism, (epsilons, seeds) = self.mechanisms[name], self._grid(name)
        labels = tuple(self.scored[dataset, name])
        groups: dict[str, tuple[str, ...]] = {slug(label): (label,) for label in labels}
        seconds = self._seconds_each(dataset, name)
        if labels and (seconds < _QUICK_RELEASE_SECONDS or not mechanism.uses_workload):
            groups = {"all": labels}
        seconds *= min(self.relative_size(dataset), 1)
        size = max(int(min(_SECONDS_PER_BATCH / max(seconds, 1), _MOST_SEEDS_PER_BATCH)), 1)
        for epsilon, group, first in itertools.product(epsilons, groups, seeds[::size]):
            block = seeds[first : first + size]
            start, end = f"{slug(dataset)}/{slug(name)}", f"{group}/seeds{first}-{block[-1]}"
            key = f"{start}/eps{epsilon!r}/{end}"
            # Not by the number of ε, so that one more moves no batch to another job.
            releases = len(block) * (len(groups[group]) if mechanism.uses_workload else 1)
            job = f"{start}/all/{end}" if releases * seconds <= _QUICK_BATCH_SECONDS else key
            yield Batch(dataset, name, epsilon, groups[group], block, key, job)


def workload_key(dataset: str, label: str) -> str:
    return f"{slug(dataset)}/{slug(label)}"


def _label(parts: Parts) -> str:
    """A part whose own name has a plus is bracketed, so that labels stay apart."""
    names = [part.label for part in parts]
    return " + ".join(f"({name})" if "+" in name and names[1:] else name for name in names)
