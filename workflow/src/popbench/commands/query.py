"""`popbench query`: make a further table from a release's folder."""

import argparse
from pathlib import Path

from popbench.errors import PopbenchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("release", metavar="DIR", help="a folder that `popbench release` wrote")
    parser.add_argument(
        "--table",
        required=True,
        metavar="TABLE",
        help='features, as in "age by sex"; `total`; or the name of a table of the release',
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file to write")
    parser.add_argument(
        "--universe",
        nargs=2,
        action="append",
        default=[],
        metavar=("FEATURE", "CONDITION"),
        help='count only these people, as in --universe age ">=16"; may be repeated',
    )
    parser.add_argument(
        "--group",
        nargs=3,
        action="append",
        default=[],
        metavar=("FEATURE", "LABEL", "CONDITION"),
        help='one group of a feature, as in --group age younger "<35"; give one for each group',
    )
    parser.add_argument("--down-to", metavar="LEVEL", help="the finest region column, or `all`")
    parser.add_argument("--mean", metavar="FEATURE", help="add the mean of a binned feature")
    parser.add_argument("--median", metavar="FEATURE", help="add the median of a binned feature")
    parser.add_argument(
        "--unbiased",
        action="store_true",
        help="give estimates from the noisy measurements, with standard errors, in place of counts",
    )
    parser.add_argument(
        "--region",
        action="append",
        default=[],
        metavar="COL",
        help="a region column, coarse to fine, for a release of records that has no schema.json",
    )


def main(arguments: argparse.Namespace) -> None:
    from popbench.release.query import write_further_table

    universe: dict[str, str] = {}
    for feature, condition in arguments.universe:
        if universe.setdefault(feature, condition) != condition:
            raise PopbenchError(
                f"--universe names '{feature}' twice. Give one condition, such as \">=18 & <65\"."
            )
    groups: dict[str, dict[str, list[str]]] = {}
    for feature, label, condition in arguments.group:
        groups.setdefault(feature, {}).setdefault(label, []).append(condition)
    options = {key: getattr(arguments, key) for key in ("down_to", "mean", "median")}
    options |= {"universe": universe, "groups": groups}
    notes = write_further_table(
        Path(arguments.release),
        arguments.table,
        options,
        arguments.out,
        arguments.region,
        arguments.unbiased,
    )
    print(f"Wrote {arguments.out}. It comes from the release alone, so no budget was spent.")
    for note in notes:
        print(f"  {note}")
