"""Read a state's P.L. 94-171 zip: its geographic header, and tables P1 to P4 for each block.

The header of 2010 has fixed widths and that of 2020 has pipes. The first two segments have the
same columns in both years. The third of 2020, on group quarters, is not crossed with race or age.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from scipy import sparse

from popbench.datasets.redistricting_files import BadZip, members_of, opened_zip
from popbench.errors import PopbenchError
from popbench.io.text import open_input

N_RACES = 63


class _Field(NamedTuple):
    start: int  # in 2010, counted from 1 as in the Census's documentation
    width: int
    place: int  # in 2020, likewise
    nowhere: str = ""  # the code of blocks that are in no such area


_IDENTITY = {
    "level": _Field(9, 3, 3),
    "record": _Field(19, 7, 8),
    "state": _Field(28, 2, 13),
    "county": _Field(30, 3, 15),
    "tract": _Field(55, 6, 33),
    "block": _Field(62, 4, 35),
}
# The header's counts of people and homes are never read. Water that lies in no town or district
# keeps the Census's code for it, 00000 or ZZZ, so that these geographies add up to the state.
GEOGRAPHIES = {
    "town": _Field(37, 5, 18),
    "place": _Field(46, 5, 30, "99999"),
    "house": _Field(159, 3, 73),
    "senate": _Field(156, 3, 68),
    "congress": _Field(154, 2, 63),
    "voting_district": _Field(162, 6, 78),
    "school_district": _Field(194, 5, 83, "99999"),
    "elementary_district": _Field(184, 5, 81, "99999"),
    "secondary_district": _Field(189, 5, 82, "99999"),
    "tribal_area": _Field(77, 4, 36, "9999"),
    "zip": _Field(172, 5, 80, "99999"),
}
_FIELDS = _IDENTITY | GEOGRAPHIES
_BLOCK_LEVEL = b"750"

# A segment's line has five fields of identity, then P1 and P2 for everyone, or P3 and P4 for
# adults. P1 lists the combinations of one race, of two and so on, each after its subtotal.
_RECORD, _TOTAL, _NOT_HISPANIC = 4, 5, 78
_RACES = np.setdiff1d(np.arange(71), [0, 1, 8, 9, 25, 46, 62, 69])
_COLUMNS = [_RECORD, _TOTAL, _NOT_HISPANIC, *(_TOTAL + _RACES), *(_NOT_HISPANIC + _RACES)]


@dataclass(frozen=True, eq=False)
class Header:
    """Public geography."""

    state: str
    year: int
    # By line number: GEOID, the logical `record`, and each geography that any block lies in.
    blocks: pd.DataFrame
    records: np.ndarray  # the numbers of all logical records, of any summary level


def read_header(path: str | Path) -> Header:
    with _opened(path) as archive:
        return _header(archive)


def read_redistricting(path: str | Path) -> tuple[Header, sparse.csr_array]:
    """The header, and people by block and by (hispanic, adult, race), flattened."""
    with _opened(path) as archive:
        header = _header(archive)
        everyone, adults = (_segment(archive, name, header) for name in members_of(archive)[2][1:])
        children = everyone - adults
        if (children.data < 0).any():
            raise BadZip("a block has more adults than people of some race")
    halves = slice(None, N_RACES), slice(N_RACES, None)
    parts = [ages[:, half] for half in halves for ages in (children, adults)]
    return header, sparse.hstack(parts, format="csr")


@contextmanager
def _opened(path: str | Path) -> Iterator[zipfile.ZipFile]:
    try:
        with open_input(path) as handle, opened_zip(handle, "it is") as archive:
            yield archive
    except BadZip as error:
        raise PopbenchError(
            f"Cannot read {path}: {error}. Delete it, and download the state's zip from the "
            "Census again. It has a name such as ri2010.pl.zip."
        ) from None


def _header(archive: zipfile.ZipFile) -> Header:
    state, year, (name, *_) = members_of(archive)
    by_width = itemgetter(*(slice(f.start - 1, f.start - 1 + f.width) for f in _FIELDS.values()))
    by_place = itemgetter(*(field.place - 1 for field in _FIELDS.values()))
    rows, records = {}, []
    with archive.open(name) as lines:
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            try:
                row = by_place(line.split(b"|")) if b"|" in line[:12] else by_width(line)
                records.append(np.int32(row[1]))
            except (IndexError, ValueError, OverflowError):
                raise BadZip(f"line {number} of {name} has no layout of 2010 or 2020") from None
            if row[0] == _BLOCK_LEVEL:
                rows[number] = b"|".join(row)
    if not rows:
        raise BadZip(f"{name} lists no blocks")
    fields = _split(list(rows.values()), name).set_axis(pd.Index(rows, name="line"))
    geoids = fields["state"] + fields["county"] + fields["tract"] + fields["block"]
    if (wrong := ~geoids.str.fullmatch("[0-9]{15}") | geoids.duplicated()).any():
        raise BadZip(f"the block in line {wrong.idxmax()} of {name} has no code of its own")
    blocks = pd.DataFrame({"GEOID": geoids, "record": fields["record"].astype("int64")})
    for column, field in GEOGRAPHIES.items():
        codes = fields[column]
        is_inside = ~codes.isin(["", field.nowhere])
        if (is_inside & (codes != "Z" * field.width)).any():
            # Each county numbers its own voting districts.
            codes = fields["county"] + codes if column == "voting_district" else codes
            blocks[column] = codes.where(is_inside, "")
    return Header(state, year, blocks, np.sort(records))


def _split(rows: list[bytes], name: str) -> pd.DataFrame:
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(b"\n".join(rows) + b"\n"),
            arrow_csv.ReadOptions(column_names=list(_FIELDS)),
            arrow_csv.ParseOptions(delimiter="|", quote_char=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(_FIELDS, pa.string())),
        )
    except pa.ArrowInvalid:
        raise BadZip(f"{name} has a block that is cut off, or has codes that are no text") from None
    return table.to_pandas().apply(lambda column: column.str.strip())


def _segment(archive: zipfile.ZipFile, name: str, header: Header) -> sparse.csr_array:
    """People by block and by (hispanic, race), flattened."""
    parts, found = [], []
    for numbers in _batches(archive, name):
        record, total, others_total = numbers[:, :3].T
        everyone, others = np.split(numbers[:, 3:], 2, axis=1)
        cells = np.hstack([others, everyone - others])
        wrong = (everyone.sum(axis=1) != total) | (others.sum(axis=1) != others_total)
        if (wrong := wrong | (cells < 0).any(axis=1)).any():
            raise BadZip(f"the counts of record {record[wrong.argmax()]} in {name} do not add up")
        parts.append(sparse.csr_array(cells))
        found.append(record.copy())
    records = np.concatenate(found or [[]])
    order = np.argsort(records)
    if not np.array_equal(records[order], header.records) or not np.diff(header.records).all():
        raise BadZip(f"{name} and the geographic header do not have the same records, once each")
    rows = order[np.searchsorted(header.records, header.blocks["record"])]
    return sparse.vstack(parts, format="csr")[rows]


def _batches(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    """(lines, `_COLUMNS`), a few megabytes at a time."""
    types = {f"f{column}": pa.int32() for column in _COLUMNS}
    with archive.open(name) as member:
        # Whole lines are handed over, so that only this thread reads the zip and meets its faults.
        while text := member.read(1 << 22) + member.readline():
            try:
                table = arrow_csv.read_csv(
                    pa.BufferReader(text),
                    arrow_csv.ReadOptions(autogenerate_column_names=True, use_threads=False),
                    arrow_csv.ParseOptions(delimiter="|" if b"|" in text[:12] else ","),
                    arrow_csv.ConvertOptions(
                        column_types=types, include_columns=list(types), null_values=[]
                    ),
                )
            except (pa.ArrowInvalid, pa.ArrowKeyError):
                raise BadZip(f"{name} has a line that is cut off or is not all counts") from None
            yield np.column_stack([column.to_numpy() for column in table.columns])
