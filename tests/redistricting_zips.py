"""Made-up P.L. 94-171 zips, laid out from the Census's documentation and not from the reader."""

import io
import zipfile

import numpy as np
import pandas as pd

NAMES_2020 = (  # noqa: SIM905
    "FILEID STUSAB SUMLEV GEOVAR GEOCOMP CHARITER CIFSN LOGRECNO GEOID GEOCODE REGION DIVISION "
    "STATE STATENS COUNTY COUNTYCC COUNTYNS COUSUB COUSUBCC COUSUBNS SUBMCD SUBMCDCC SUBMCDNS "
    "ESTATE ESTATECC ESTATENS CONCIT CONCITCC CONCITNS PLACE PLACECC PLACENS TRACT BLKGRP BLOCK "
    "AIANHH AIHHTLI AIANHHFP AIANHHCC AIANHHNS AITS AITSFP AITSCC AITSNS TTRACT TBLKGRP ANRC "
    "ANRCCC ANRCNS CBSA MEMI CSA METDIV NECTA NMEMI CNECTA NECTADIV CBSAPCI NECTAPCI UA UATYPE UR "
    "CD CD118 CD119 CD120 CD121 SLDU SLDU22 SLDU24 SLDU26 SLDU28 SLDL SLDL22 SLDL24 SLDL26 SLDL28 "
    "VTD VTDI ZCTA SDELM SDSEC SDUNI PUMA AREALAND AREAWATR BASENAME NAME FUNCSTAT GCUNI POP100 "
    "HU100 INTPTLAT INTPTLON LSADC PARTFLAG UGA"
).split()
WIDTHS_2010 = (  # noqa: SIM905
    "FILEID:6 STUSAB:2 SUMLEV:3 :7 LOGRECNO:7 :2 STATE:2 COUNTY:3 :4 COUSUB:5 :4 PLACE:5 :4 "
    "TRACT:6 BLKGRP:1 BLOCK:4 :88 CD:2 SLDU:3 SLDL:3 VTD:6 :59 NAME:90 :184"
).split()
# Not in the order of their codes, as in the Census's files.
BLOCKS = pd.DataFrame(
    [
        ("003", "000100", "2001", "20000", "99999", "002", "001", "000001"),
        ("001", "000100", "1000", "10000", "10000", "001", "001", "000001"),
        ("001", "000100", "1001", "10000", "99999", "002", "001", "000002"),
        ("001", "000200", "1000", "00000", "99999", "ZZZ", "ZZZ", "ZZZZZZ"),
    ],
    columns=["COUNTY", "TRACT", "BLOCK", "COUSUB", "PLACE", "SLDL", "SLDU", "VTD"],
)


def made_up_cells(seed=0):
    """People by (block, hispanic, adult, race). The last block is water."""
    cells = np.random.default_rng(seed).poisson(0.5, (len(BLOCKS), 2, 2, 63))
    cells[-1] = 0
    return cells


def members(cells, year=2010, state="VT"):
    """The text of each file, by name."""
    rows = [{"SUMLEV": "040"}, *({"SUMLEV": "750", **row} for row in BLOCKS.to_dict("records"))]
    shared = {"FILEID": "PLST", "STUSAB": state, "STATE": "50", "NAME": "Doña Ana"}
    mark, files = "," if year == 2010 else "|", {"geo": [], "00001": [], "00002": []}
    for record, (row, table) in enumerate(zip(rows, [cells.sum(0), *cells], strict=True), start=1):
        row = {**shared, **row, "LOGRECNO": f"{record:07}" if year == 2010 else str(record)}
        if year == 2010:
            fields = (entry.split(":") for entry in WIDTHS_2010)
            files["geo"].append("".join(row.get(name, "").ljust(int(n)) for name, n in fields))
        else:
            files["geo"].append("|".join(row.get(name, "") for name in NAMES_2020))
        for part, people, homes in (("00001", table.sum(1), []), ("00002", table[:, 1], [3, 2, 1])):
            counts = [*_by_race(people.sum(0)), people.sum(), people[1].sum(), *_by_race(people[0])]
            start = ["PLST", state, "000", part[-2:], row["LOGRECNO"]]
            files[part].append(mark.join(map(str, [*start, *counts, *homes])))
    if year == 2020:
        files["00003"] = [f"PLST|{state}|000|03|{n + 1}{'|0' * 10}" for n in range(len(rows))]
    return {f"{state.lower()}{part}{year}.pl": "\n".join(f) + "\n" for part, f in files.items()}


def _by_race(people):
    one, *more = np.split(people, np.cumsum([6, 15, 20, 15, 6]))
    several = [count for part in more for count in (part.sum(), *part)]
    return [people.sum(), one.sum(), *one, people.sum() - one.sum(), *several]


def packed(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text.encode("latin-1"))
    return content.getvalue()
