"""The `popbench` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from popbench import __version__
from popbench.exits import guarded

# Each module in popbench.commands has `add_arguments(parser)` and `main(arguments)`.
COMMANDS = {
    "demo": "run a small study on simulated data",
    "init": "draft a config from a data file",
    "run": "run a study; unknown flags go to Snakemake",
    "release": "make one release for publication; unknown flags go to Snakemake",
    "query": "make a further table from a release, at no cost in privacy",
    "heatmap": "score and draw a private map",
    "audit": "test a mechanism's privacy claim by experiment",
}
_PASS_ON_FLAGS = {"demo", "run", "release"}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="popbench", description="Compare differentially private releases of counts."
    )
    parser.add_argument("--version", action="version", version=f"popbench {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if words[:1] == [name]:
            import_module(f"popbench.commands.{name}").add_arguments(subparser)
    if words and words[0] in _PASS_ON_FLAGS:
        arguments, others = parser.parse_known_args(words)
        arguments.snakemake = others
    else:
        arguments = parser.parse_args(words)
    command = import_module(f"popbench.commands.{arguments.command}")
    return guarded(lambda: command.main(arguments))
