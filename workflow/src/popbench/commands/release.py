"""`popbench release`: make one release for publication."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--dataset", metavar="D", help="needed if the study has more than one")
    parser.add_argument("--mechanism", required=True, metavar="M")
    parser.add_argument("--epsilon", required=True, type=float, metavar="E")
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
        "--allow-no-guarantee",
        action="store_true",
        help="accept a mechanism that has no differential privacy guarantee",
    )


def main(arguments: argparse.Namespace) -> None:
    from popbench.config.loading import load_config
    from popbench.release.request import Request, publish

    request = Request(
        dataset=arguments.dataset,
        mechanism=arguments.mechanism,
        epsilon=arguments.epsilon,
        seed=arguments.seed,
        workloads=tuple(arguments.workload or ()),
        counts=arguments.counts,
        allow_no_guarantee=arguments.allow_no_guarantee,
    )
    guarantee, files = publish(load_config(arguments.config), request, arguments.out)
    print(f"Wrote {', '.join(files)} in {arguments.out}")
    print(guarantee.statement)
    for note in guarantee.unprotected:
        print(f"  {note}")
    if guarantee.holds:
        print("Each further release from the same people adds to the privacy loss.")
