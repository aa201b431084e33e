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
    parser.add_argument("--households", action="store_true", help="count households, not people")
    parser.add_argument(
        "--average-size",
        action="store_true",
        help="count households, and add the people in them and their average size",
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
        "--areas", metavar="FILE", help="a list of the finest regions and their areas"
    )
    parser.add_argument("--area", metavar="COL", help="its column of areas, to sum the table for")
    parser.add_argument("--share", action="store_true", help="add each count's share of the total")
    parser.add_argument("--since", metavar="DIR", help="add the change since an earlier release")
    parser.add_argument(
        "--region",
        action="append",
        default=[],
        metavar="COL",
        help="a region column, coarse to fine, for a release of records that has no schema.json",
    )


def main(arguments: argparse.Namespace) -> None:
    from popbench.release.query import Extras, write_further_table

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
    if arguments.households or arguments.average_size:
        options["counts"] = "households"
    if arguments.average_size and (arguments.unbiased or arguments.mean or arguments.median):
        raise PopbenchError("Give --average-size without --unbiased, --mean and --median.")
    if (arguments.areas is None) != (arguments.area is None):
        raise PopbenchError("Give both --areas FILE and --area COL, or neither.")
    areas = None if arguments.areas is None else (arguments.areas, arguments.area)
    since = None if arguments.since is None else Path(arguments.since)
    extras = Extras(arguments.unbiased, areas, arguments.share, since, arguments.average_size)
    folder, out = Path(arguments.release), arguments.out
    notes = write_further_table(folder, arguments.table, options, out, arguments.region, extras)
    print(f"Wrote {arguments.out}. It comes from the release alone, so no budget was spent.")
    for note in notes:
        print(f"  {note}")
