"""`popbench demo`: a small study that needs no data and no network."""

import argparse

from popbench.commands.run import add_run_options, run_study, workflow_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)


def main(arguments: argparse.Namespace) -> int:
    config = workflow_root() / "workflow" / "studies" / "demo.yaml"
    return run_study(config, arguments.cores, arguments.overrides, arguments.snakemake)
