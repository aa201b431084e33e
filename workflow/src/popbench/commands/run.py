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

from popbench.progress import Progress

if TYPE_CHECKING:
    from popbench.study.graph import Graph

_NO_WORK = {"-n", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--summary", "--unlock", "-l"}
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


def run_study(path: Path, cores: str, overrides: Sequence[str], flags: Sequence[str]) -> int:
    from popbench.config.loading import read_config_file
    from popbench.config.overrides import with_overrides
    from popbench.study.launch import Launch, stored_config

    config = with_overrides(read_config_file(path), overrides)
    study = Launch(config, str(path))
    command = [
        *(
            sys.executable,
            "-P",
            "-m",
            "snakemake",
            "--snakefile",
            str(workflow_root() / "Snakefile"),
        ),
        *("--configfile", str(stored_config(config)), "--cores", cores),
        # The default scheduler solves an integer program each time that a job ends.
        *("--scheduler", "greedy", "--rerun-incomplete"),
    ]
    works = not _NO_WORK & set(flags)
    # On a cluster, Snakemake's notes on each rule say where a failed job's log is.
    if works and not _ELSEWHERE & {flag.partition("=")[0] for flag in flags}:
        command += ["--quiet", "rules", "host", "reason"]
    with study.sole_run():
        # A dead run's lock would block a resume; the lock just taken dies with its process.
        code = _wait_for(subprocess.Popen([*command, "--nolock", *flags]), study)
    if code == 0 and works and study.plan.report.exists():
        print(f"Open {study.plan.report} for the results.")
    return code


def _wait_for(snakemake: "subprocess.Popen[bytes]", study: "Graph") -> int:
    plan = study.plan
    waiting = {plan.scores(batch): plan.seconds_for(batch) for batch in plan.batches.values()}
    waiting = {path: seconds for path, seconds in waiting.items() if not path.exists()}
    progress = Progress("Releases", every_seconds=30)
    try:
        while True:
            try:
                return snakemake.wait(timeout=5)
            except subprocess.TimeoutExpired:
                done = sum(seconds for path, seconds in waiting.items() if path.exists())
                progress.update(done / max(sum(waiting.values()), 1))
    except KeyboardInterrupt:
        # Ctrl-C reaches Snakemake by itself, but a signal sent to this process alone does not.
        time.sleep(1)
        if snakemake.poll() is None:
            os.kill(snakemake.pid, signal.SIGINT)
        snakemake.wait()
        raise
