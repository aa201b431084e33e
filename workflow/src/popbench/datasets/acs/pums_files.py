"""Where the Census's person files live, in folktables' own cache layout."""

from pathlib import Path

from popbench.errors import PopbenchError

_CODES = (
    "AL01 AK02 AZ04 AR05 CA06 CO08 CT09 DE10 DC11 FL12 GA13 HI15 ID16 IL17 IN18 IA19 KS20 KY21 "
    "LA22 ME23 MD24 MA25 MI26 MN27 MS28 MO29 MT30 NE31 NV32 NH33 NJ34 NM35 NY36 NC37 ND38 OH39 "
    "OK40 OR41 PA42 RI44 SC45 SD46 TN47 TX48 UT49 VT50 VA51 WA53 WV54 WI55 WY56 PR72"
)
# Planning a study needs folktables' codes and layout, but must not wait for it to import pandas.
STATE_CODES = {entry[:2]: entry[2:] for entry in _CODES.split()}


def postal_code(state: str) -> str:
    """Accept a postal code in any case, or a FIPS code."""
    wanted = state.strip().upper().zfill(2)
    for postal, fips in STATE_CODES.items():
        if wanted in (postal, fips):
            return postal
    raise PopbenchError(f"'{state}' is not a state: give a postal code (NY) or a FIPS code (36).")


def person_file(cache_dir: str | Path, year: int, state: str) -> Path:
    name = f"psam_p{STATE_CODES[state]}.csv"
    if year < 2017:
        name = f"ss{year % 100}p{state.lower()}.csv"
    return Path(cache_dir) / str(year) / "1-Year" / name


def column_in_year(column: str, year: int) -> str:
    """The Census's name, in one year, for a column that recipes know by its present name."""
    old_name, renamed_in = RENAMED.get(column, (column, 0))
    return old_name if year < renamed_in else column


RENAMED = {"STATE": ("ST", 2023), "JWTRNS": ("JWTR", 2019), "RELSHIPP": ("RELP", 2019)}
