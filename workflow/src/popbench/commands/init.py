"""`popbench init`: draft a config from a table of people."""

import argparse
import os

from popbench.errors import PopbenchError

_PINS = ("sheet", "encoding", "separator", "decimal", "header_line")
_OF_HOUSEHOLDS = ("household_file", "head", "group_quarters")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        metavar="DATA",
        help="CSV, Parquet, Excel, Stata, SPSS or SAS; a row is a person. "
        "Or the Census's P.L. 94-171 zip, which needs only --out",
    )
    add(
        "--region",
        action="append",
        metavar="COL",
        help="a column of regions; repeat it for each level, from coarse to fine",
    )
    add("--out", required=True, metavar="CONFIG", help="the new YAML file")
    add(
        "--household",
        action="append",
        default=[],
        metavar="COL",
        help="the column that identifies households; repeat it if several do together",
    )
    add("--household-file", metavar="FILE", help="a second file, with a row for each household")
    add(
        "--head",
        nargs="+",
        metavar=("COL", "VALUE"),
        help="the column and the value that mark a household's head (default: guessed)",
    )
    add(
        "--group-quarters",
        nargs="+",
        metavar=("COL", "VALUE"),
        help="the column and the values that mark people who are in no household",
    )
    add(
        "--unit",
        choices=["person", "household"],
        default="person",
        help="household: protect all rows that share --household, such as a person's in a panel",
    )
    add("--count", metavar="COL", help="in a table of cells, the column that counts the people")
    add("--weight", metavar="COL", help="the survey weight")
    add(
        "--feature",
        action="append",
        default=[],
        metavar="COL",
        help="keep this column; repeat it for each (default: all that seem suitable)",
    )
    add("--codebook", metavar="FILE", help="a public dictionary of the columns' values and labels")
    add("--region-list", metavar="FILE", help="a public table that has the --region columns")
    add = parser.add_argument_group("how the file is read, where init guesses wrongly").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1250")
    add("--separator", metavar="MARK", help="such as ';', or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, '.' or ','")
    add("--header-line", type=int, metavar="N", help="the line that names the columns")


def main(arguments: argparse.Namespace) -> None:
    from popbench.datasets.codebooks import read_codebook
    from popbench.datasets.drafting.draft import Choices
    from popbench.datasets.drafting.writing import write_draft
    from popbench.datasets.redistricting_files import is_redistricting_zip

    out = arguments.out
    if not out or os.path.lexists(out):
        raise PopbenchError(f"'{out}' exists, and init never overwrites. Give --out a new name.")
    if is_redistricting_zip(arguments.data) or (
        not arguments.region and arguments.data.lower().endswith(".zip")
    ):
        print(_draft_census(arguments))
        return
    if not arguments.region:
        raise PopbenchError("Give --region COL for each level of regions, from coarse to fine.")
    if arguments.unit == "household" and not arguments.household:
        raise PopbenchError("`--unit household` needs `--household COL`.")
    for key in _OF_HOUSEHOLDS:
        flag, given = f"--{key.replace('_', '-')}", getattr(arguments, key)
        if given and not arguments.household:
            raise PopbenchError(f"`{flag}` needs `--household COL`.")
        if isinstance(given, list) and len(given) < 2:
            raise PopbenchError(
                f"`{flag}` needs a column and then a value, as in `{flag} relation 1`."
            )
    head, outside = (m and (m[0], m[1:]) for m in (arguments.head, arguments.group_quarters))
    choices = Choices(
        regions=arguments.region,
        household=arguments.household,
        unit=arguments.unit,
        count=arguments.count,
        weight=arguments.weight,
        features=arguments.feature,
        codebook=None if arguments.codebook is None else read_codebook(arguments.codebook),
        region_list=arguments.region_list,
        household_file={"path": arguments.household_file} if arguments.household_file else None,
        head=head,
        group_quarters=outside,
    )
    pins = {key: getattr(arguments, key) for key in _PINS}
    print(write_draft(arguments.data, choices, pins, out))


def _draft_census(arguments: argparse.Namespace) -> str:
    from popbench.datasets.redistricting_draft import write_redistricting_draft

    roles = ("region", "household", "count", "weight", "feature", "codebook", "region_list")
    for key in (key for key in (*roles, *_OF_HOUSEHOLDS, *_PINS) if getattr(arguments, key)):
        flag = f"--{key.replace('_', '-')}"
        raise PopbenchError(f"The Census's zip has its own layout and columns. Drop {flag}.")
    return write_redistricting_draft(arguments.data, arguments.out)
