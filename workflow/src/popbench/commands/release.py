"""`popbench release`: make one release for publication."""

import argparse
import os
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from popbench.commands.run import NO_WORK, snakemake_command, workflow_root
from popbench.common.wording import counted, listed
from popbench.errors import PopbenchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--dataset", metavar="D", help="needed if the study has more than one")
    parser.add_argument("--mechanism", required=True, metavar="M")
    parser.add_argument("--epsilon", type=float, metavar="E", help="needed if M uses one")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--seed", type=int, metavar="S", help="repeatable noise, which is not for publication"
    )
    parser.add_argument(
        "--workload",
        action="append",
        metavar="NAME",
        help="use this workload of the study; may be repeated (default: all of them)",
    )
    parser.add_argument(
        "--counts", action="store_true", help="write counts.csv beside synthetic records too"
    )
    parser.add_argument(
        "--margins", action="store_true", help="give each count a 90%% interval for the true count"
    )
    parser.add_argument(
        "--format",
        choices=("csv", "parquet"),
        default="csv",
        help="parquet leaves out the zeros, and lets a census be split into jobs (default: csv)",
    )
    parser.add_argument(
        "--cores", type=_cores, default=1, metavar="N", help="cores to use, or `all` (default: 1)"
    )
    parser.add_argument(
        "--part-size",
        type=int,
        metavar="COUNTS",
        help="split a Parquet release into jobs of about this many cells × regions",
    )
    parser.add_argument(
        "--allow-no-guarantee",
        action="store_true",
        help="accept a mechanism that has no differential privacy guarantee",
    )


def _cores(text: str) -> int:
    return (os.cpu_count() or 1) if text == "all" else int(text)


def main(arguments: argparse.Namespace) -> None:
    from popbench.config.loading import load_config
    from popbench.progress import never_silent
    from popbench.release import resuming
    from popbench.release.in_parts.work import Work
    from popbench.release.publication import check_free
    from popbench.release.request import Request, get_ready, write_release

    study = load_config(arguments.config)
    if arguments.epsilon is None and study.mechanism(arguments.mechanism).uses_epsilon:
        raise PopbenchError(f"'{arguments.mechanism}' needs --epsilon, such as --epsilon 1.")
    request = Request(
        dataset=arguments.dataset,
        mechanism=arguments.mechanism,
        epsilon=1.0 if arguments.epsilon is None else arguments.epsilon,
        seed=arguments.seed,
        workloads=tuple(arguments.workload or ()),
        counts=arguments.counts,
        allow_no_guarantee=arguments.allow_no_guarantee,
        margins=arguments.margins,
        cores=arguments.cores,
        file_format=arguments.format,
        part_size=arguments.part_size,
    )
    flags, out, say = arguments.snakemake, arguments.out, partial(print, flush=True)
    only_looks = bool(flags) and _only_looks(flags)

    def run_jobs(work: Work) -> None:
        if len(work.order.parts) == 1 and not flags:
            resuming.run_here(work)
        else:
            _run_snakemake(work.folder, request.cores, flags)

    check_free(out)
    work = resuming.work_for(study, request, out)
    with never_silent("Making the release"), TemporaryDirectory() as scratch:
        if work.exists():
            say(f"Going on with the unfinished release in {work.folder}.")
        else:
            ready = get_ready(study, request, out)
            say(ready.size())
            if ready.is_in_parts:
                work = Work(Path(scratch, "trial")) if only_looks else work
                resuming.prepare(work, study, ready)
                del ready  # the jobs need its memory
            elif flags:
                say("This release is a single step, so it runs here and not through Snakemake.")
        if only_looks:
            if work.exists():
                run_jobs(work)
            return say("Nothing was released or charged.")
        if work.exists():
            stated = resuming.finish(work, study, out, run_jobs, say)
        else:
            stated = write_release(ready, out, say)
    print("\n".join(_report(stated, out)))


def _only_looks(flags: Sequence[str]) -> bool:
    """A mistyped flag is refused here, before it can cost any budget."""
    from snakemake.cli import get_argument_parser

    parser = get_argument_parser()
    parser.allow_abbrev = False
    known, unknown = parser.parse_known_args(flags)
    if wrong := [*unknown, *known.targets]:
        raise PopbenchError(
            f"Neither popbench nor Snakemake knows '{wrong[0]}'. See `popbench release --help`."
        )
    return bool(NO_WORK & {flag.partition("=")[0] for flag in flags}) or known.dryrun


def _run_snakemake(folder: Path, cores: int, flags: Sequence[str]) -> None:
    rules = workflow_root() / "workflow" / "rules" / "release_in_parts.smk"
    command = snakemake_command(rules, str(cores), flags, ["--directory", str(folder)])
    if subprocess.call(command):
        raise PopbenchError(f"Snakemake did not finish. The jobs' logs are in {folder / 'logs'}.")


def _report(stated: dict[str, Any], out: str) -> Iterator[str]:
    folders = Counter(name.partition("/")[0] for name in stated["files"] if "/" in name)
    files = [*(name for name in stated["files"] if "/" not in name), "guarantee.json"]
    for folder, n in folders.items():
        files.append(
            f"{counted(n, 'file' if folder == 'measurements' else 'table')} under {folder}/"
        )
    yield f"Wrote {listed(files)} in {out}"
    if stated["adds_up"]:
        yield "Everything adds up."
    elif stated["does_not_add_up"]:
        yield "Not everything adds up:"
        yield from (f"  {fault}" for fault in stated["does_not_add_up"])
    yield from stated["notes"]
    yield stated["statement"]
    obstacles = stated["not_for_publication_because"]
    yield from (f"  {note}" for note in stated["unprotected"] if note not in obstacles)
    if obstacles:
        yield "This release must not be published:"
        yield from (f"  {reason}" for reason in obstacles)
    if stated["accounting"] != "none":
        yield "Each further release from the same people adds to the privacy loss."
