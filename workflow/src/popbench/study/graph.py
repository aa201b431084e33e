"""Every job of a study, as plain values that the Snakemake rules look up by key."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from popbench.config.dataset import AcsSource
from popbench.config.study import StudyConfig
from popbench.datasets import origins
from popbench.errors import PopbenchError
from popbench.io.files import slug
from popbench.reporting.figures.names import FIGURES
from popbench.study.fingerprint import class_hash, fingerprint
from popbench.study.plan import TABLES, Batch, Plan, workload_key

# Each stage's work is `function(plan, *job.arguments)`.
STAGES = {
    "download": "popbench.study.stages.download:download",
    "population": "popbench.study.stages.preparing:make_population",
    "workload": "popbench.study.stages.preparing:make_workload",
    "bound": "popbench.study.stages.bound:prove_bound",
    "release": "popbench.study.stages.score:score_batch",
    "tables": "popbench.study.stages.tables:write_tables",
    "figures": "popbench.study.stages.presenting:figures",
    "claims": "popbench.study.stages.presenting:claims",
    "report": "popbench.study.stages.presenting:report",
    "heatmap": "popbench.study.stages.mapping:heatmap",
    "release_maps": "popbench.study.stages.mapping:release_maps",
}
ONLY = "study"  # the key of a stage that has one job
_REFERENCE_ROWS = 200_000


@dataclass(frozen=True)
class Job:
    stage: str
    key: str
    arguments: tuple[Any, ...]
    paths: Sequence[str | Path]
    settings: Any  # the slice of the config that the job depends on
    seconds: float = 30
    mem_mb: int = 1500

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.paths)))

    @property
    def fingerprint(self) -> str:
        return fingerprint([STAGES[self.stage].partition(":")[0]], self.settings)

    @property
    def runtime(self) -> int:
        """Minutes, with room for compiling and for a slower node."""
        return 5 + math.ceil(3 * self.seconds / 60)


class Graph:
    def __init__(self, study: StudyConfig) -> None:
        self.study, self.plan = study, Plan(study)
        plan, has_datasets = self.plan, bool(study.run.datasets)
        self.tables = [str(plan.tables / name) for name in TABLES]
        self.figures = [str(plan.figures / f"{n}.{end}") for n in FIGURES for end in ("pdf", "png")]
        self.claims = str(plan.tables / "claims.csv")
        self.release_maps = str(plan.results / "release_maps")
        self.map_folders = [str(plan.heatmaps / slug(name)) for name in study.heatmaps]
        self.targets = [*self.map_folders]
        if has_datasets:
            self.targets += [*self.tables, *self.figures, self.claims, self.release_maps]
        self._class_hashes = {name: class_hash(type(m)) for name, m in plan.mechanisms.items()}
        jobs = [job for name in study.run.datasets for job in self._preparation(name)]
        jobs += [*map(self._release, plan.batches.values()), *self._results()]
        self.jobs = {(job.stage, job.key): job for job in jobs}

    def check_inputs(self) -> None:
        """Name a missing file of the user's before any work starts."""
        study, plan = self.study, self.plan
        needed = [w.file for w in plan.workloads.values() if w.file and study.run.datasets]
        needed += [f for m in plan.mechanisms.values() for f in m.input_files()]
        needed += [f for h in study.heatmaps.values() for f in h.input_files(study.data_dir)]
        downloads = {str(job.arguments[0]) for job in self.jobs.values() if job.stage == "download"}
        for name in study.run.datasets:
            needed += [path for path in origins.input_files(study, name) if path not in downloads]
        for path in needed:
            if not Path(path).is_file():
                raise PopbenchError(
                    f"{path}: no such file. Paths in a config are relative to the working "
                    f"directory, {Path.cwd()}. For the ready studies, name the data's folder with "
                    "`--config data_dir=FOLDER`."
                )

    def _preparation(self, name: str) -> Iterator[Job]:
        study, plan = self.study, self.plan
        dataset = study.dataset(name)
        if isinstance(source := dataset.source, AcsSource):
            for state, path in origins.person_files(study, name).items():
                key = path.relative_to(study.cache_dir).as_posix()
                yield Job("download", key, (path, source, state), [], None, 600, 500)
        reading = dataset.model_dump_json(include={"source", "hierarchy", "household", "features"})
        files = origins.input_files(study, name)
        yield Job("population", slug(name), (name,), files, reading, 120, self._memory(name))
        for workload in plan.workloads_of(name):
            key, label = workload_key(name, workload.label), workload.label
            files = [str(plan.population(name)), *([workload.file] if workload.file else [])]
            drawing = workload.model_dump_json(exclude={"datasets", "mechanisms"})
            yield Job("workload", key, (name, label), files, [drawing, study.run.seed])
            inputs = [plan.population(name), plan.workload(name, label)]
            yield Job("bound", key, (name, label), inputs, None, 60)

    def _release(self, batch: Batch) -> Job:
        study, plan = self.study, self.plan
        dataset, mechanism = study.dataset(batch.dataset), plan.mechanisms[batch.mechanism]
        inputs = [
            plan.population(batch.dataset),
            *(plan.workload(batch.dataset, label) for label in batch.workloads),
            *plan.bounds_for(batch),
            *map(Path, mechanism.input_files()),
        ]
        settings = [
            self._class_hashes[batch.mechanism],
            study.mechanism_kind(batch.mechanism),
            mechanism,
            [dataset.size, dataset.delta, dataset.unit, dataset.map_query],
            [study.run.seed, batch.workloads, batch.mechanism in study.run.paired],
        ]
        seconds = plan.seconds_for(batch) * max((dataset.size or 0) / _REFERENCE_ROWS, 1)
        memory = self._memory(batch.dataset)
        return Job("release", batch.key, (batch,), inputs, settings, seconds, memory)

    def _results(self) -> Iterator[Job]:
        study, plan = self.study, self.plan
        inputs = [plan.dataset_facts(name) for name in study.run.datasets]
        for batch in plan.batches.values():
            inputs += [plan.scores(batch), *plan.bounds_for(batch)]
        yield Job("tables", ONLY, (), inputs, study, 120, 3000)
        for stage in ("figures", "claims", "release_maps"):
            yield Job(stage, ONLY, (), self.tables, None, 120, 2000)
        for name, heatmap in study.heatmaps.items():
            files, settings = heatmap.input_files(study.data_dir), [heatmap, study.run.seed]
            yield Job("heatmap", slug(name), (name,), files, settings, 600, 3000)
        yield Job("report", ONLY, (), self.targets, study)

    def _memory(self, dataset: str) -> int:
        """Megabytes, from the declared size, since the data is not read to plan."""
        return 2000 + (self.study.dataset(dataset).size or 1_000_000) // 1500
