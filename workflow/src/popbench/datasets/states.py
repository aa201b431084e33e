"""The codes and names of the states, DC and Puerto Rico."""

from popbench.errors import PopbenchError

_CODES = (
    "AL01 AK02 AZ04 AR05 CA06 CO08 CT09 DE10 DC11 FL12 GA13 HI15 ID16 IL17 IN18 IA19 KS20 KY21 "
    "LA22 ME23 MD24 MA25 MI26 MN27 MS28 MO29 MT30 NE31 NV32 NH33 NJ34 NM35 NY36 NC37 ND38 OH39 "
    "OK40 OR41 PA42 RI44 SC45 SD46 TN47 TX48 UT49 VT50 VA51 WA53 WV54 WI55 WY56 PR72"
)
# Planning a study needs folktables' codes, but must not wait for it to import pandas.
STATE_CODES = {entry[:2]: entry[2:] for entry in _CODES.split()}
# In the order of their FIPS codes.
_NAMES = (
    "Alabama Alaska Arizona Arkansas California Colorado Connecticut Delaware District_of_Columbia "
    "Florida Georgia Hawaii Idaho Illinois Indiana Iowa Kansas Kentucky Louisiana Maine Maryland "
    "Massachusetts Michigan Minnesota Mississippi Missouri Montana Nebraska Nevada New_Hampshire "
    "New_Jersey New_Mexico New_York North_Carolina North_Dakota Ohio Oklahoma Oregon Pennsylvania "
    "Rhode_Island South_Carolina South_Dakota Tennessee Texas Utah Vermont Virginia Washington "
    "West_Virginia Wisconsin Wyoming Puerto_Rico"
)
STATE_NAMES = {
    code: name.replace("_", " ") for code, name in zip(STATE_CODES, _NAMES.split(), strict=True)
}


def postal_code(state: str) -> str:
    """Accept a postal code in any case, or a FIPS code."""
    wanted = state.strip().upper().zfill(2)
    for postal, fips in STATE_CODES.items():
        if wanted in (postal, fips):
            return postal
    raise PopbenchError(f"'{state}' is not a state: give a postal code (NY) or a FIPS code (36).")
