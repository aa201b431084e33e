"""Public facts about the Census's person files: their names, their columns and New York's PUMAs."""

from pathlib import Path

from popbench.datasets.states import STATE_CODES


def person_file(cache_dir: str | Path, year: int, state: str) -> Path:
    name = f"psam_p{STATE_CODES[state]}.csv"
    if year < 2017:
        name = f"ss{year % 100}p{state.lower()}.csv"
    return Path(cache_dir) / str(year) / "1-Year" / name


def zip_url(base_url: str, year: int, state: str) -> str:
    return f"{base_url.rstrip('/')}/{year}/1-Year/csv_p{state.lower()}.zip"


def column_in_year(column: str, year: int) -> str:
    """The Census's name, in one year, for a column that recipes know by its present name."""
    old_name, renamed_in = RENAMED.get(column, (column, 0))
    return old_name if year < renamed_in else column


RENAMED = {"STATE": ("ST", 2023), "JWTRNS": ("JWTR", 2019), "RELSHIPP": ("RELP", 2019)}


# A person file has no county. By county FIPS code: the first and last 2010 PUMA wholly inside it.
NY_COUNTY_PUMAS_2010 = {
    1: (2001, 2002),  # Albany
    5: (3701, 3710),  # Bronx
    13: (2600, 2600),  # Chautauqua
    27: (2801, 2802),  # Dutchess
    29: (1201, 1207),  # Erie
    47: (4001, 4018),  # Kings
    55: (901, 906),  # Monroe
    59: (3201, 3212),  # Nassau
    61: (3801, 3810),  # New York
    63: (1101, 1102),  # Niagara
    71: (2901, 2903),  # Orange
    75: (600, 600),  # Oswego
    79: (3101, 3101),  # Putnam
    81: (4101, 4114),  # Queens
    83: (1900, 1900),  # Rensselaer
    85: (3901, 3903),  # Richmond
    87: (3001, 3003),  # Rockland
    89: (100, 100),  # St Lawrence
    91: (1801, 1802),  # Saratoga
    93: (1700, 1700),  # Schenectady
    103: (3301, 3313),  # Suffolk
    109: (2300, 2300),  # Tompkins
    119: (3102, 3107),  # Westchester
}
UNKNOWN_COUNTY = 0
NY_COUNTY_OF_PUMA_2010 = {
    puma: county
    for county, (first, last) in NY_COUNTY_PUMAS_2010.items()
    for puma in range(first, last + 1)
}

# The first three of a 2020 PUMA's five digits name a county or a group of counties.
NY_PUMA_GROUPS_2020 = (*range(1, 14), *range(15, 34), *range(41, 46))
# New York City was numbered anew.
NY_GROUPS_ONLY_IN_2010 = frozenset(range(37, 41))
NY_GROUPS_ONLY_IN_2020 = frozenset(range(42, 46))
FIRST_YEAR_OF_2020_PUMAS = 2022
