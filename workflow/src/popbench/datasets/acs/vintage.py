"""Check from a person file itself that its year and PUMAs are those that the config expects."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from popbench.config.dataset import AcsParquetSource, PumsSource
from popbench.datasets.acs import new_york
from popbench.errors import PopbenchError

# Since 2017 a serial number has 13 characters and starts with its year.
_SERIAL_WITH_YEAR = r"20\d\d(?:GQ|HU|\d\d)\d{7}"


def years_in(table: pd.DataFrame) -> set[int]:
    """Empty where the serial numbers do not tell."""
    if "SERIALNO" not in table:
        return set()
    serials = table["SERIALNO"].array.categories.astype("str")
    return set(map(int, serials[serials.str.fullmatch(_SERIAL_WITH_YEAR)].str[:4].unique()))


def check_year(years: set[int], source: PumsSource, path: Path) -> None:
    # A folder of Parquet files is not named by its year, so the year may be left open.
    is_open = isinstance(source, AcsParquetSource) and "year" not in source.model_fields_set
    if years - {source.year} and not is_open:
        raise PopbenchError(
            f"{path} holds records of {', '.join(map(str, sorted(years)))}, but `source.year` is "
            f"{source.year}. Correct the year, or replace the file with that year's 1-year file."
        )


def check_pumas(
    pumas: Collection[int], years: set[int], levels: list[str], source: PumsSource, path: Path
) -> None:
    """For a New York file. Many codes exist in both vintages, but for different areas."""
    groups = {puma // 100 for puma in pumas}
    year = max(years, default=source.year)
    is_2020 = bool(groups & new_york.GROUPS_ONLY_IN_2020) or (
        year >= new_york.FIRST_YEAR_OF_2020_PUMAS and not groups & new_york.GROUPS_ONLY_IN_2010
    )
    expects_2020 = source.year >= new_york.FIRST_YEAR_OF_2020_PUMAS
    if is_2020 != expects_2020 and {"COUNTY", "PUMA_GROUP"} & set(levels):
        raise PopbenchError(
            f"{path} has {2020 if is_2020 else 2010} PUMAs, which the files of {source.year} do "
            f"not. Set `source.year` to the file's year{f', {year}' * bool(years)}."
        )
    if is_2020 and "COUNTY" in levels:
        raise PopbenchError(
            f"{path} has 2020 PUMAs, and popbench knows the counties of 2010 PUMAs only. "
            "Use PUMA_GROUP or PUMA in the hierarchy in place of COUNTY."
        )
