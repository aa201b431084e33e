# Each rule's work is in the file of its name under workflow/src/popbench/study/stages.
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod, RerunTrigger

PLAN = STUDY.plan
RESULTS, WORK = PLAN.results, PLAN.work
LOGS, BENCHMARKS = RESULTS / "logs", RESULTS / "benchmarks"
# For envs/rules.post-deploy.sh.
os.environ.update(POPBENCH_ROOT=str(Path(str(workflow.current_basedir)).parents[1]))


def job_of(name, wildcards):
    return STUDY.jobs[name, "/".join(wildcards)]


def user_files(name):
    """A job's files from outside the workflow. `changes` follows them by content, not by date."""
    # Snakemake would read braces in a name as wildcards.
    return lambda wildcards: [
        ancient(file) for file in job_of(name, wildcards).files if not {"{", "}"} & set(file)
    ]


def changes(name):
    """Adds no file, but reruns a job whose code, settings or user's files have changed."""

    def rerun_if_stale(wildcards):
        if workflow.is_main_process:
            job = job_of(name, wildcards)
            # Snakemake sees only a job's list of scores, and not that one of them is missing.
            rerun = not all(PLAN.scores(batch).exists() for batch in job.batches)
            if RerunTrigger.PARAMS in workflow.rerun_triggers:
                by_old_name = name == "score" and any(
                    forced.name == "release" for forced in workflow.dag.forcerules
                )
                rerun = by_old_name or STUDY.receipts.is_stale(job)
            if rerun:
                workflow.dag.forcefiles.add(str(job.output))
        return []

    return rerun_if_stale


def command(name):
    """It names the whole config. As it depends on `threads`, Snakemake reruns nothing for it."""
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    python = "python" if in_conda else sys.executable
    return lambda wildcards, threads: STUDY.command(job_of(name, wildcards), threads, python)


def megabytes(name):
    return lambda wildcards: job_of(name, wildcards).mem_mb


def minutes(name):
    return lambda wildcards: job_of(name, wildcards).runtime


# With every score job ready, those that compile can go ahead of the others.
BEFORE_SCORES = 2


def compilers_first(wildcards):
    return int(job_of("score", wildcards) in STUDY.compile_first)


def workloads_of_batch(wildcards):
    batch = job_of("score", wildcards).batches[0]
    return [PLAN.workload(batch.dataset, label) for label in batch.workloads]


def bounds_of_batch(wildcards):
    return PLAN.bounds_for(job_of("score", wildcards).batches[0])


def all_scores(wildcards):
    return [PLAN.score_list(job) for job in PLAN.score_jobs]


def all_bounds(wildcards):
    return sorted({path for batch in PLAN.batches.values() for path in PLAN.bounds_for(batch)})


def all_dataset_facts(wildcards):
    return [PLAN.dataset_facts(name) for name in STUDY.study.run.datasets]
