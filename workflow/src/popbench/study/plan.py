"""Which releases a study makes, how they are batched, and where each file goes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from popbench.common.result_tables import RESULT_TABLES
from popbench.config.study import StudyConfig, Subgrid, WorkloadConfig
from popbench.io.files import slug
from popbench.mechanisms.base import Mechanism

# A job pays about a second to start, so quick releases share one.
_SECONDS_PER_JOB = 60
_MOST_SEEDS_PER_JOB = 20
_QUICK_SECONDS = 0.5

TABLES = (*(f"{name}.csv" for name in RESULT_TABLES), "guarantees.json", "study.json")


@dataclass(frozen=True)
class Batch:
    """The releases of one job."""

    dataset: str
    mechanism: str
    epsilon: float
    workloads: tuple[str, ...]
    seeds: range
    key: str


class Plan:
    def __init__(self, study: StudyConfig) -> None:
        self.study = study
        self.results = Path(study.results_dir)
        self.work = self.results / "work"
        self.tables = self.results / "tables"
        self.figures = self.results / "figures"
        self.heatmaps = self.results / "heatmaps"
        self.report = self.results / "report.html"
        self.workloads = {workload.label: workload for workload in study.run.workloads}

    @cached_property
    def mechanisms(self) -> dict[str, Mechanism]:
        return {name: self.study.mechanism(name) for name in self.study.run.all_mechanisms}

    @cached_property
    def batches(self) -> dict[str, Batch]:
        pairs = itertools.product(self.study.run.datasets, self.mechanisms)
        return {batch.key: batch for pair in pairs for batch in self._batches_of(*pair)}

    def workloads_of(self, dataset: str) -> list[WorkloadConfig]:
        return [w for w in self.workloads.values() if w.datasets is None or dataset in w.datasets]

    def releases_in(self, batch: Batch) -> int:
        each = len(batch.workloads) if self.mechanisms[batch.mechanism].uses_workload else 1
        return each * len(batch.seeds)

    def seconds_for(self, batch: Batch) -> float:
        """A rough guess, for time limits and progress."""
        return 1 + self.releases_in(batch) * self.mechanisms[batch.mechanism].seconds_per_release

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

    def _batches_of(self, dataset: str, name: str) -> Iterator[Batch]:
        run, mechanism = self.study.run, self.mechanisms[name]
        subgrid = run.subgrids.get(name, Subgrid())
        epsilons = [e for e in run.epsilons if subgrid.epsilons is None or e in subgrid.epsilons]
        seeds = range(min(subgrid.seeds or run.seeds, run.seeds))
        labels = tuple(
            workload.label
            for workload in self.workloads_of(dataset)
            if (workload.mechanisms is None or name in workload.mechanisms)
            and (subgrid.workloads is None or workload.label in subgrid.workloads)
        )
        groups: dict[str, tuple[str, ...]] = {slug(label): (label,) for label in labels}
        seconds = mechanism.seconds_per_release
        if labels and (seconds < _QUICK_SECONDS or not mechanism.uses_workload):
            groups = {"all": labels}
        size = max(int(min(_SECONDS_PER_JOB / max(seconds, 1), _MOST_SEEDS_PER_JOB)), 1)
        for epsilon, group, first in itertools.product(epsilons, groups, seeds[::size]):
            block = seeds[first : first + size]
            key = f"{slug(dataset)}/{slug(name)}/eps{epsilon!r}/{group}/seeds{first}-{block[-1]}"
            yield Batch(dataset, name, epsilon, groups[group], block, key)


def workload_key(dataset: str, label: str) -> str:
    return f"{slug(dataset)}/{slug(label)}"
