"""`popbench run`: any study, from any directory."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from popbench.progress import Progress, duration

if TYPE_CHECKING:
    from popbench.study.graph import Graph

NO_WORK = {"-n", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--summary", "--unlock", "-l"}
NO_WORK |= {"--lint", "--filegraph"}
_SECONDS_BETWEEN_NOTES = 9
_ELSEWHERE = {"--profile", "--executor", "-e"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a YAML file, or the name of a ready study such as acs2024")
    add_run_options(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", "-c", default="all", help="cores to use (default: all)")
    parser.add_argument(
        "--config",
        dest="overrides",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, such as data_dir=FOLDER or run.seeds=3",
    )


def main(arguments: argparse.Namespace) -> int:
    ready = workflow_root() / "workflow" / "studies" / f"{arguments.config}.yaml"
    path = ready if ready.is_file() and not Path(arguments.config).is_file() else arguments.config
    return run_study(Path(path), arguments.cores, arguments.overrides, arguments.snakemake)


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed wheel, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[2]


def snakemake_command(
    snakefile: Path, cores: str, flags: Sequence[str], own: Sequence[str] = ()
) -> list[str]:
    """`flags` are the user's."""
    command = [
        *(sys.executable, "-P", "-m", "snakemake"),
        *("--snakefile", str(snakefile), *own, "--cores", cores),
        # The default scheduler solves an integer program each time that a job ends.
        *("--scheduler", "greedy", "--rerun-incomplete"),
    ]
    # On a cluster, Snakemake's notes on each rule say where a failed job's log is.
    if not (NO_WORK | _ELSEWHERE) & {flag.partition("=")[0] for flag in flags}:
        command += ["--quiet", "rules", "host", "reason"]
    # A dead run's lock would block a resume; ours dies with the processes that hold it.
    return [*command, "--nolock", *flags]


def run_study(path: Path, cores: str, overrides: Sequence[str], flags: Sequence[str]) -> int:
    from popbench.config.loading import read_config_file
    from popbench.config.overrides import with_overrides
    from popbench.study.launch import SUPERVISED, Launch, check_study

    study = Launch(with_overrides(read_config_file(path), overrides), str(path))
    check_study(study)
    config = ["--configfile", str(study.config_file)]
    command = snakemake_command(workflow_root() / "Snakefile", cores, flags, config)
    works = not NO_WORK & {flag.partition("=")[0] for flag in flags}
    environment = {**os.environ, SUPERVISED: "1"}
    if not works:
        return subprocess.call(command, env=environment)
    with study.lock() as held:
        code = _wait_for(
            subprocess.Popen(command, env=environment, pass_fds=[held.fileno()]), study
        )
    report = study.jobs["report", ""]
    # Flags may name a target short of the report. Telling takes a hash of all the code.
    if code == 0 and study.plan.report.exists() and not (flags and study.receipts.is_stale(report)):
        print(f"Open {study.plan.report} for the results.")
    return code


def _wait_for(snakemake: "subprocess.Popen[bytes]", study: "Graph") -> int:
    plan = study.plan
    waiting = {plan.scores(batch): plan.seconds_for(batch) for batch in plan.batches.values()}
    waiting = {path: seconds for path, seconds in waiting.items() if not path.exists()}
    progress, began, before = Progress("Releases", every_seconds=0), time.monotonic(), 0.0
    try:
        while True:
            try:
                return snakemake.wait(timeout=_SECONDS_BETWEEN_NOTES)
            except subprocess.TimeoutExpired:
                done = sum(seconds for path, seconds in waiting.items() if path.exists())
                # Between two finished batches an estimate would only grow.
                if before < done < sum(waiting.values()):
                    progress.update(done / sum(waiting.values()))
                else:
                    print(f"Running for {duration(time.monotonic() - began)}", file=sys.stderr)
                before = done
    except KeyboardInterrupt:
        # Ctrl-C reaches Snakemake by itself, but a signal sent to this process alone does not.
        time.sleep(1)
        if snakemake.poll() is None:
            os.kill(snakemake.pid, signal.SIGINT)
        snakemake.wait()
        raise
