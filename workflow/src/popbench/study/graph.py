"""Every job of a study, with all that its results depend on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from popbench.common.result_tables import METRICS, VERDICTS
from popbench.config.dataset import AcsSource
from popbench.config.study import StudyConfig
from popbench.datasets import origins
from popbench.io.files import slug
from popbench.reporting.figures.names import FIGURES
from popbench.study.fingerprint import class_hash, fingerprint
from popbench.study.plan import TABLES, Batch, Plan, workload_key

_REFERENCE_ROWS = 200_000
# A dataset's keys count unless they are listed here, so a new one cannot be forgotten.
_NOT_SCORED = {"label", "total_budget"}
_NOT_READ = {*_NOT_SCORED, "size", "delta", "map_query"}


@dataclass(frozen=True, eq=False)
class Job:
    """Its work is `run(plan, *arguments)` in the module of its rule's name under stages/."""

    rule: str
    key: str  # the rule's wildcards, joined by slashes
    arguments: tuple[Any, ...]
    output: str | Path  # the first of them
    after: Sequence["Job"] = ()
    files: Sequence[str] = ()  # the user's
    settings: Any = None  # the slice of the config that the job depends on
    seconds: float = 30
    mem_mb: int = 1500
    mechanism: type | None = None

    @property
    def module(self) -> str:
        return f"popbench.study.stages.{self.rule}"

    @cached_property
    def fingerprint(self) -> str:
        """Covers the code and settings of this job and of every job before it."""
        modules, earlier = [self.module], [job.fingerprint for job in self.after]
        if self.mechanism:
            modules += [f"popbench.metrics.{name}" for name in METRICS]
            earlier.append(class_hash(self.mechanism))
        return fingerprint(modules, self.settings, self.files, earlier)

    @cached_property
    def sources(self) -> list[str]:
        """The user's files behind this job, however indirectly."""
        return sorted({*self.files, *(file for job in self.after for file in job.sources)})

    @property
    def runtime(self) -> int:
        """Minutes, with room for compiling and for a slower node."""
        return 5 + math.ceil(3 * self.seconds / 60)


class Graph:
    def __init__(self, study: StudyConfig) -> None:
        self.study, self.plan = study, Plan(study)
        plan = self.plan
        self.tables = [str(plan.tables / name) for name in TABLES]
        self.figures = [str(plan.figures / f"{n}.{end}") for n in FIGURES for end in ("pdf", "png")]
        self.verdicts = [str(plan.tables / f"{name}.csv") for name in VERDICTS]
        self.targets = [str(plan.heatmaps / slug(name)) for name in study.heatmaps]
        if study.run.datasets:
            self.targets += [*self.tables, *self.figures, *self.verdicts, str(plan.release_maps)]
        self.jobs: dict[tuple[str, str], Job] = {}
        for jobs in (self._preparation(), map(self._score, plan.batches.values()), self._results()):
            for job in jobs:
                self.jobs[job.rule, job.key] = job

    def of_rule(self, *rules: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule in rules]

    def _preparation(self) -> Iterator[Job]:
        study, plan = self.study, self.plan
        for name in study.run.datasets:
            dataset, memory = study.dataset(name), self._memory(name)
            if isinstance(source := dataset.source, AcsSource):
                for state, path in origins.person_files(study, name).items():
                    key = f"{source.year}/{path.stem}"
                    yield Job("download", key, (path, source, state), path, seconds=600, mem_mb=500)
            files, reading = origins.input_files(study, name), dataset.model_dump(exclude=_NOT_READ)
            output = plan.population(name)
            people = Job("population", slug(name), (name,), output, (), files, reading, 120, memory)
            yield people
            for label in plan.labels_of(name):
                key, parts, arguments = (
                    workload_key(name, label),
                    plan.workloads[label],
                    (name, label),
                )
                files = [part.file for part in parts if part.file]
                drawing = [part.model_dump(exclude={"datasets", "mechanisms"}) for part in parts]
                output, settings = plan.workload(name, label), [drawing, study.run.seed]
                yield (job := Job("workload", key, arguments, output, [people], files, settings))
                yield Job("bound", key, arguments, plan.bound(name, label), [job], seconds=60)

    def _score(self, batch: Batch) -> Job:
        study, plan, run = self.study, self.plan, self.study.run
        dataset, mechanism = study.dataset(batch.dataset), plan.mechanisms[batch.mechanism]
        rule = "bound" if mechanism.uses_sensitivity else "workload"
        return Job(
            "score",
            batch.key,
            (batch,),
            plan.scores(batch),
            after=[self.jobs[rule, workload_key(batch.dataset, w)] for w in batch.workloads],
            files=mechanism.input_files(),
            settings=[
                [study.mechanism_kind(batch.mechanism), mechanism],
                dataset.model_dump(exclude=_NOT_SCORED),
                [run.seed, run.target.within, run.target.min_count, batch.workloads],
                [batch.mechanism in run.paired, plan.with_margins(batch.dataset, batch.mechanism)],
            ],
            mechanism=type(mechanism),
            seconds=plan.seconds_for(batch) * max((dataset.size or 0) / _REFERENCE_ROWS, 1),
            mem_mb=self._memory(batch.dataset),
        )

    def _results(self) -> Iterator[Job]:
        study, plan = self.study, self.plan
        scores = self.of_rule("population", "score")
        yield (tables := Job("tables", "", (), self.tables[0], scores, (), study, 120, 3000))
        drawn = {"figures": self.figures[0], "claims": self.verdicts[0]}
        for rule, output in {**drawn, "release_maps": str(plan.release_maps)}.items():
            yield Job(rule, "", (), output, [tables], seconds=120, mem_mb=2000)
        for name, heatmap in study.heatmaps.items():
            files, key = heatmap.input_files(study.data_dir), slug(name)
            files += filter(None, [heatmap.located(study.data_dir).previous])
            settings = [heatmap, study.run.seed]
            yield Job("heatmap", key, (name,), plan.heatmaps / key, (), files, settings, 600, 3000)
        shown = self.of_rule("heatmap", *([*drawn, "release_maps"] if study.run.datasets else ()))
        yield Job("report", "", (), plan.report, shown, settings=study)

    def _memory(self, dataset: str) -> int:
        """Megabytes, from the declared size, since the data is not read to plan."""
        return 2000 + (self.study.dataset(dataset).size or 1_000_000) // 1500
