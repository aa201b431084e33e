"""Every job of a study, all that its results depend on, and whether they are up to date."""

import hashlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from popbench.common.result_tables import METRICS, VERDICTS
from popbench.config.dataset import BlocksSource, CensusSource
from popbench.config.study import StudyConfig
from popbench.datasets import origins
from popbench.datasets.acs.pums_files import person_file
from popbench.io.files import sha256_of, slug, write_text
from popbench.mechanisms.base import Mechanism
from popbench.reporting.figures.names import FIGURES
from popbench.study.fingerprint import class_hash, fingerprint
from popbench.study.plan import TABLES, Batch, StudyPlan, workload_key

# A dataset's keys count unless they are listed here, so a new one cannot be forgotten.
_NOT_SCORED = {"label", "total_budget"}
_NOT_READ = {*_NOT_SCORED, "size", "delta", "map_query"}
_LARGE_BYTES = 2**22
# A file may change again within one tick of a coarse clock, and so keep its dates.
_SETTLED_SECONDS = 3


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
    mechanism: type[Mechanism] | None = None
    batches: Sequence[Batch] = ()  # of a score job, whose `run` takes one at a time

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
        self.study, self.plan = study, StudyPlan(study)
        plan = self.plan
        self.tables = [str(plan.tables / name) for name in TABLES]
        self.figures = [str(plan.figures / f"{n}.{end}") for n in FIGURES for end in ("pdf", "png")]
        self.verdicts = [str(plan.tables / f"{name}.csv") for name in VERDICTS]
        self.targets = [str(plan.heatmaps / slug(name)) for name in study.heatmaps]
        if study.run.datasets:
            self.targets += [*self.tables, *self.figures, *self.verdicts, str(plan.release_maps)]
        self.jobs: dict[tuple[str, str], Job] = {}
        scoring = itertools.starmap(self._score, plan.score_jobs.items())
        for jobs in (self._preparation(), scoring, self._results()):
            for job in jobs:
                self.jobs[job.rule, job.key] = job

    def of_rule(self, *rules: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule in rules]

    @cached_property
    def compile_first(self) -> set[Job]:
        """A score job for each module that runs mechanisms. The engine's presets share one.

        With these ahead, the others find its numba code in the cache and do not compile it too.
        """
        jobs = self.of_rule("score")[::-1]
        return set({job.mechanism.run.__module__: job for job in jobs if job.mechanism}.values())

    def _preparation(self) -> Iterator[Job]:
        study, plan = self.study, self.plan
        for name in study.run.datasets:
            dataset, memory = study.dataset(name), self._memory(name)
            source = dataset.source
            for state, path in origins.person_files(study, name).items():
                assert isinstance(source, CensusSource)
                if path == person_file(study.cache_dir, source.year, state):
                    yield self._download(path, source, state)
            if archive := origins.block_download(study, name):
                assert isinstance(source, BlocksSource)
                yield self._download(archive, source, origins.block_state(source))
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

    def _download(self, path: Path, source: CensusSource | BlocksSource, state: str) -> Job:
        key = path.relative_to(self.study.cache_dir).as_posix()
        return Job("download", key, (path, source, state), path, seconds=600, mem_mb=500)

    def _score(self, key: str, batches: list[Batch]) -> Job:
        study, plan, run = self.study, self.plan, self.study.run
        batch = batches[0]  # the others differ only in ε
        dataset, mechanism = study.dataset(batch.dataset), plan.mechanisms[batch.mechanism]
        rule = "bound" if mechanism.uses_sensitivity else "workload"
        attack = run.risk and run.risk.model_dump(exclude={"epsilons", "strengths"})
        return Job(
            "score",
            key,
            (),
            plan.score_list(key),
            after=[self.jobs[rule, workload_key(batch.dataset, w)] for w in batch.workloads],
            files=mechanism.input_files(),
            settings=[
                [study.mechanism_kind(batch.mechanism), mechanism],
                dataset.model_dump(exclude=_NOT_SCORED),
                [run.seed, run.target.within, run.target.min_count, batch.workloads],
                [batch.mechanism in run.paired, plan.with_margins(batch.dataset, batch.mechanism)],
                *([attack, [*study.sweep(batch.mechanism)]] if batch.attacked else ()),
            ],
            mechanism=type(mechanism),
            batches=batches,
            seconds=sum(map(plan.seconds_for, batches)) * max(plan.relative_size(batch.dataset), 1),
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


class Receipts:
    """What each finished job was made from, kept in the results folder.

    Snakemake goes by dates, and keeps its notes in the working directory. So it would miss a file
    that was replaced by an older one, and results that a run from elsewhere has overwritten.
    """

    def __init__(self, plan: StudyPlan, state: Path) -> None:
        """`state` is a folder in which the hashes of large files are remembered."""
        self._plan, self._folder = plan, plan.state / "receipts"
        self._hash = cache(lambda file: content_hash(Path(file), state)[:16])

    def file(self, job: Job, batch: Batch | None = None) -> Path:
        """Each batch of a job has its own, so that one more ε repeats no finished release."""
        return self._folder / job.rule / f"{(batch or job).key or job.rule}.txt"

    def text(self, job: Job, fingerprint: str) -> str:
        return " ".join([fingerprint, *map(self._hash, job.sources)]) + "\n"

    def is_stale(self, job: Job) -> bool:
        """Whether the job's outputs came from other code, settings or files than today's."""
        if job.batches:
            return bool(self.stale_batches(job, job.fingerprint))
        return self._differs(self.file(job), job, job.fingerprint)

    def stale_batches(self, job: Job, fingerprint: str) -> list[Batch]:
        return [
            batch
            for batch in job.batches
            if not self._plan.scores(batch).exists()
            or self._differs(self.file(job, batch), job, fingerprint)
        ]

    def _differs(self, receipt: Path, job: Job, fingerprint: str) -> bool:
        if not receipt.exists():
            return True
        made_with, *hashes = receipt.read_text().split()
        # A download that was deleted to free the disk has not changed.
        return made_with != fingerprint or any(
            Path(file).exists() and self._hash(file) != before
            for file, before in zip(job.sources, hashes, strict=True)
        )


def content_hash(path: Path, state: Path) -> str:
    """Of a file, or of all that is in a folder."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [(str(file.relative_to(path)), content_hash(file, state)) for file in files]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()
    facts = path.stat()
    if facts.st_size < _LARGE_BYTES or time.time() - facts.st_ctime < _SETTLED_SECONDS:
        return sha256_of(path)
    # Neither a copy, a move nor a restored date keeps a file's time of last change.
    name = (facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    remembered = state / "hashes" / "-".join(map(str, name))
    with suppress(FileNotFoundError):
        return remembered.read_text()
    write_text(remembered, digest := sha256_of(path))
    return digest
