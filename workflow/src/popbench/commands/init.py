"""`popbench init`: draft a config from a table of people."""

import argparse
import os

from popbench.errors import PopbenchError

_PINS = ("sheet", "encoding", "separator", "decimal", "header_line")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="CSV, Parquet, Excel, Stata, SPSS or SAS; a row is a person")
    add(
        "--region",
        action="append",
        required=True,
        metavar="COL",
        help="a column of regions; repeat it for each level, from coarse to fine",
    )
    add("--out", required=True, metavar="CONFIG", help="the new YAML file")
    add("--household", metavar="COL", help="the column that identifies households")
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

    out = arguments.out
    if not out or os.path.lexists(out):
        raise PopbenchError(f"'{out}' exists, and init never overwrites. Give --out a new name.")
    if arguments.unit == "household" and not arguments.household:
        raise PopbenchError("`--unit household` needs `--household COL`.")
    choices = Choices(
        regions=arguments.region,
        household=arguments.household,
        unit=arguments.unit,
        count=arguments.count,
        weight=arguments.weight,
        features=arguments.feature,
        codebook=None if arguments.codebook is None else read_codebook(arguments.codebook),
        region_list=arguments.region_list,
    )
    pins = {key: getattr(arguments, key) for key in _PINS}
    print(write_draft(arguments.data, choices, pins, out))
