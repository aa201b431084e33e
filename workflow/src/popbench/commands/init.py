"""`popbench init`: draft a config from a table of people."""

import argparse
import os
import shlex

from popbench.errors import PopbenchError
from popbench.io.files import atomic_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="CSV or Parquet, one row for each person")
    parser.add_argument(
        "--region",
        action="append",
        required=True,
        metavar="COL",
        help="a column of regions; repeat it for each level, from coarse to fine",
    )
    parser.add_argument("--household", metavar="COL", help="the column that identifies households")
    parser.add_argument("--out", required=True, metavar="CONFIG", help="the new YAML file")


def main(arguments: argparse.Namespace) -> None:
    from popbench.config.dataset import DatasetConfig
    from popbench.config.loading import read_config_file
    from popbench.config.messages import validated
    from popbench.datasets.drafting.config_text import config_text
    from popbench.datasets.drafting.dataset import draft_dataset
    from popbench.datasets.people import encode
    from popbench.datasets.schemas import build_schema
    from popbench.io.tables import read_table

    path, out = arguments.data, arguments.out
    if not out or os.path.lexists(out):
        raise PopbenchError(f"'{out}' exists, and init never overwrites. Give --out a new name.")
    table = read_table(path, optional=arguments.region)
    draft = draft_dataset(table, path, arguments.region, arguments.household)
    with atomic_path(out) as scratch:
        scratch.write_text(config_text(draft), encoding="utf-8", newline="\n")
        # Faults that would stop the run, such as a household in two regions, show now.
        dataset = validated(DatasetConfig, read_config_file(scratch)["datasets"][draft.name])
        encode(table, dataset, build_schema(dataset), path)

    print(f"Wrote {out}, with the dataset '{draft.name}'.")
    print(f"  Features: {len(draft.features)}. Regions at the finest level: {draft.n_leaves:,}.")
    for name, reason in list(draft.left_out.items())[:20]:
        print(f"  Left out {name}: {reason}.")
    if len(draft.left_out) > 20:
        print(f"  Left out {len(draft.left_out) - 20} more, listed in the config.")
    print("Its values, bins and regions come from the private data: check them before a release.")
    print(f"Next: popbench run {shlex.quote(out)} --cores 2")
