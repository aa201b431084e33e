"""`popbench release`: make one release for publication."""

import argparse
from collections.abc import Iterator
from typing import Any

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
        "--cores", type=int, default=1, metavar="N", help="draw the noise on N cores (default: 1)"
    )
    parser.add_argument(
        "--allow-no-guarantee",
        action="store_true",
        help="accept a mechanism that has no differential privacy guarantee",
    )


def main(arguments: argparse.Namespace) -> None:
    from popbench.config.loading import load_config
    from popbench.progress import never_silent
    from popbench.release.request import Request, write_release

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
    )
    with never_silent("Making the release"):
        stated = write_release(study, request, arguments.out, print)
    print("\n".join(_report(stated, arguments.out)))


def _report(stated: dict[str, Any], out: str) -> Iterator[str]:
    files = [name for name in stated["files"] if "/" not in name]
    tables = len(stated["files"]) - len(files)
    files += ["guarantee.json", *[f"{counted(tables, 'table')} under tables/"] * bool(tables)]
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
