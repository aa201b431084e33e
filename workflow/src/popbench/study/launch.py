"""Start a study: refuse from public facts alone one that could not finish, then serve Snakemake."""

import hashlib
import json
import os
import shlex
import sys
from pathlib import Path
from typing import IO, Any

from popbench.config.dataset import (
    AcsParquetSource,
    BlocksSource,
    DatasetConfig,
    LevelConfig,
    PumsSource,
    TableSource,
)
from popbench.config.loading import parse_config
from popbench.data.schema import Schema
from popbench.datasets.acs import recipes
from popbench.datasets.origins import block_download
from popbench.errors import PopbenchError
from popbench.io.files import write_text
from popbench.mechanisms.base import check_release
from popbench.study.faults import faults_file, noted_faults
from popbench.study.graph import Graph, Job, Receipts
from popbench.study.plan import StudyPlan

_STATE = Path(".snakemake") / "popbench"
# Set by `popbench run`, which has checked the study and holds the lock for its Snakemake.
SUPERVISED = "POPBENCH_SUPERVISED"


class Launch(Graph):
    """A study about to run."""

    def __init__(self, config: dict[str, Any], origin: str) -> None:
        super().__init__(parse_config(config, origin))
        # Named by its contents, so that a running study's never changes.
        text = json.dumps(config, default=str)
        self.config_file = _STATE / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
        if not self.config_file.exists():
            write_text(self.config_file, text)
        self.receipts = Receipts(self.plan, _STATE)

    def command(self, job: Job, threads: int, python: str = sys.executable) -> str:
        options = {"key": job.key, "config": self.config_file, "fingerprint": job.fingerprint}
        words = [f"--{name}={value}" for name, value in {**options, "threads": threads}.items()]
        return shlex.join([python, "-P", "-u", "-m", "popbench.study.job", job.rule, *words])

    def lock(self) -> IO[str]:
        """Hold the results folder against other runs, until all who share the file close it."""
        from filelock import lock_descriptor

        self.plan.state.mkdir(parents=True, exist_ok=True)
        # Opened to append, since a shared file system locks only what is open for writing.
        held = open(self.plan.state / "lock", "a")  # noqa: SIM115
        if not lock_descriptor(held.fileno(), blocking=False):
            held.close()
            raise PopbenchError(
                f"Another run is writing to {self.plan.results}. Wait for it to end, or "
                "choose another folder with `--config results_dir=FOLDER`."
            )
        return held

    def start(self) -> None:
        if SUPERVISED not in os.environ:
            try:
                self._held = self.lock()
            except PopbenchError as error:
                sys.exit(f"popbench: {error}")
        faults_file(self.config_file).unlink(missing_ok=True)

    def repeat_faults(self) -> None:
        """Snakemake buries a failed job's message under its own, so say it again, last."""
        for fault in noted_faults(self.config_file)[-1:]:
            print(f"\npopbench: {fault}\n", file=sys.stderr)

    def finish(self) -> None:
        """A run in which a mechanism failed has results, but it is no success."""
        if faults := noted_faults(self.config_file)[:5]:
            sys.exit(
                "".join(f"\npopbench: {fault}" for fault in faults)
                + f"\nThe other results are in {self.plan.results}, marked as incomplete. "
                "Running again repeats only what failed."
            )


def launch(config: dict[str, Any], origin: str, check: bool = True) -> Launch:
    """Ends the process with a plain message where the config is at fault."""
    try:
        study = Launch(config, origin)
        if check and SUPERVISED not in os.environ:
            check_study(study)
        return study
    except PopbenchError as error:
        sys.exit(f"popbench: {error}")


def check_study(graph: Graph) -> None:
    _check_files(graph)
    plan = graph.plan
    for name in graph.study.run.mechanisms if graph.study.run.datasets else ():
        idle = not any(plan.scored[dataset, name] for dataset in graph.study.run.datasets)
        if idle and plan.mechanisms[name].needs_tables:
            print(f"popbench: '{name}' is skipped, since none of its workloads is made of tables.")
    for batch in plan.batches.values():
        for seed in batch.seeds:
            plan.mechanism_of(batch, seed).check_epsilon(batch.epsilon)
    for dataset in graph.study.run.datasets:
        if not plan.labels_of(dataset):
            raise PopbenchError(
                f"No mechanism has a workload on '{dataset}'. Check `datasets` and `mechanisms` "
                "under run.workloads, or list `tables` there."
            )
        _check_limits(plan, dataset)


def _check_files(graph: Graph) -> None:
    downloads = {str(job.output) for job in graph.of_rule("download")}
    for path in dict.fromkeys(file for job in graph.jobs.values() for file in job.files):
        if path not in downloads and not (Path(path).is_file() or Path(path).is_dir()):
            raise PopbenchError(
                f"{path}: no such file. Paths in a config are relative to the working "
                f"directory, {Path.cwd()}. For the ready studies, name the data's folder with "
                "`--config data_dir=FOLDER`."
            )
    # A mistyped `data_dir` would otherwise start a large download without a word.
    missing = [job for job in graph.of_rule("download") if not Path(job.output).exists()]
    if count := sum(
        isinstance(job.arguments[1], AcsParquetSource | BlocksSource) for job in missing
    ):
        print(
            f"popbench: {graph.study.data_dir} lacks {count} of the states' files, so the Census's "
            f"go into {graph.study.cache_dir}. If you have them, use `--config data_dir=FOLDER`.",
            file=sys.stderr,
        )


def _check_limits(plan: StudyPlan, dataset: str) -> None:
    from popbench.metrics.map_answers import map_query
    from popbench.metrics.risk.attacks import attacked_features
    from popbench.study.stages.workload import splits_of

    schema = _public_schema(plan, dataset)
    map_query(plan.study.dataset(dataset).map_query, schema)
    if risk := plan.study.run.risk:
        attacked_features(schema, risk.known, risk.secret)
    known = {label: splits_of(plan, dataset, label, schema)[0] for label in plan.labels_of(dataset)}
    for name, mechanism in plan.mechanisms.items():
        margins = plan.with_margins(dataset, name)
        for label in plan.scored[dataset, name]:
            try:
                check_release(mechanism, schema, known[label], margins=margins)
            except PopbenchError as error:
                raise PopbenchError(
                    f"'{name}' cannot run on '{dataset}' with the workload '{label}'. {error} "
                    "Or take it out of run.mechanisms."
                ) from None


def _public_schema(plan: StudyPlan, name: str) -> Schema:
    from popbench.datasets.blocks import schema_of_one_block
    from popbench.datasets.schemas import build_schema
    from popbench.datasets.sources import load_population

    dataset = plan.study.dataset(name)
    if isinstance(source := dataset.source, PumsSource):
        dataset = recipes.with_recipe(dataset, source)
        return build_schema(dataset if dataset.hierarchy else _fewest_pumas(dataset, source))
    if isinstance(source, TableSource):
        return build_schema(dataset)
    if (archive := block_download(plan.study, name)) and not archive.exists():
        return schema_of_one_block(dataset, archive)
    # A file of blocks is its own list of regions.
    return load_population(plan.study, name).schema


def _fewest_pumas(dataset: DatasetConfig, source: PumsSource) -> DatasetConfig:
    """The PUMAs will come from files that may not be here yet, but each state has one."""
    states = recipes.states_of(source)
    levels = [LevelConfig(column="STATE", values=states)] if states[1:] else []
    levels.append(LevelConfig(column="PUMA", values=["00100"]))
    return dataset.model_copy(update={"hierarchy": levels, "inhabited": None, "areas": []})
