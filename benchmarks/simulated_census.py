"""Write a SIMULATED census with the 2,016 cells of the redistricting table, at any size.

python -m benchmarks.simulated_census DATA OUT [--blocks N] [--seed S] [--areas]

With --blocks, Rhode Island's tracts of 2010 are copied and perturbed into states and counties.
Without it, the blocks and their 252 cells are the real ones. Housing types are always simulated.
OUT gets cells.parquet, blocks.parquet, inhabitable.parquet and census.yaml.
"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from popbench.config.writing import yaml_text
from popbench.datasets.geoids import LEVELS

# Each type's chance among the blocks that have group quarters.
HOUSING = {
    "Household": 0,
    "Correctional facility": 0.2,
    "Juvenile facility": 0.03,
    "Nursing facility": 0.27,
    "Other institution": 0.03,
    "Student housing": 0.27,
    "Military quarters": 0.04,
    "Other group quarters": 0.16,
}
SIZES = {"hispanic": 2, "adult": 2, "cenrace": 63, "housing": len(HOUSING)}
_JUVENILE = list(HOUSING).index("Juvenile facility")
# As in the United States, where Los Angeles is the largest county.
_BLOCKS_PER_STATE, _BLOCKS_PER_COUNTY, _LARGEST_COUNTY = 157_000, 2_550, 100_000
_BLOCKS_AT_ONCE = 200_000
_SHARE_MOVED = 0.01


class Part(NamedTuple):
    """Some blocks, and their cells of (hispanic, adult, cenrace) that may hold people."""

    blocks: pa.Table
    original: np.ndarray  # (blocks,): the real block behind each
    block: np.ndarray  # (cells,), like the rest
    cell: np.ndarray
    n: np.ndarray


class RhodeIsland:
    def __init__(self, data: Path) -> None:
        areas = pd.read_csv(data / "blocks" / "ri_2010_areas.csv", dtype=str, na_filter=False)
        areas = areas.sort_values("GEOID", ignore_index=True)
        cells = pd.read_parquet(data / "blocks" / "ri_2010_cells.parquet").sort_values("GEOID")
        codes = {level: areas["GEOID"].str[digits] for level, digits in LEVELS.items()}
        self.blocks = pa.table({**codes, "district": areas["house"]})
        self.inhabitable = (areas["habitable"] == "1").to_numpy()
        self.tract = pd.factorize(areas["GEOID"].str[:11])[0]
        self.tract_starts = np.flatnonzero(np.diff(self.tract, prepend=-1))
        self.block = pd.Index(areas["GEOID"]).get_indexer(cells["GEOID"])
        self.cell = (
            cells["hispanic"] * 126 + cells["adult"] * 63 + cells["cenrace"] - 1
        ).to_numpy()
        self.n = cells["count"].to_numpy()
        self.cell_starts = np.searchsorted(self.block, np.arange(len(areas) + 1))
        # Group quarters go where a block has many more adults than its homes would hold.
        homes = areas["occupied_homes"].astype(int).to_numpy()
        adults = np.bincount(self.block, self.n * cells["adult"], len(areas))
        excess = np.where(adults - 2.2 * homes >= 15, adults - 1.8 * homes, 0)
        self.share_in_quarters = excess / np.maximum(adults, 1)
        self.has_no_household = homes == 0


def write_simulated_census(
    data: Path, out: Path, blocks: int | None = None, seed: int = 0, areas: bool = False
) -> Path:
    """Returns the config, whose dataset is `census`. With `areas`, it declares the districts."""
    if blocks is not None and blocks < 1:
        raise ValueError("a census needs at least one block")
    real, rng, out = RhodeIsland(Path(data)), np.random.default_rng(seed), Path(out).absolute()
    out.mkdir(parents=True, exist_ok=True)
    whole = Part(real.blocks, np.arange(len(real.blocks)), real.block, real.cell, real.n)
    people, writers = 0, {}
    with ExitStack() as files:
        for part in [whole] if blocks is None else _copies(real, blocks, rng):
            regions = part.blocks.select(list(LEVELS))
            tables = {
                "cells": _with_housing(real, part, rng),
                "blocks": part.blocks,
                "inhabitable": regions.filter(real.inhabitable[part.original]),
            }
            people += int(tables["cells"]["n"].to_numpy().sum())
            for name, table in tables.items():
                if name not in writers:
                    schema = table.schema.with_metadata({"origin": "simulated"})
                    writer = pq.ParquetWriter(out / f"{name}.parquet", schema, compression="zstd")
                    writers[name] = files.enter_context(writer)
                writers[name].write_table(table)
    config = yaml_text(_config(out, blocks, people, areas), width=2**30)
    (path := out / "census.yaml").write_text(f"# SIMULATED data.\n{config}", encoding="utf-8")
    return path


def _county_sizes(blocks: int, rng: np.random.Generator) -> np.ndarray:
    largest = [_LARGEST_COUNTY] * (blocks >= 2 * _LARGEST_COUNTY)
    rest = blocks - sum(largest)
    weights = np.minimum(rng.lognormal(0, 1, max(rest // _BLOCKS_PER_COUNTY, 1)), 30)
    sizes = 1 + rng.multinomial(rest - len(weights), weights / weights.sum())
    return rng.permutation([*largest, *sizes])


def _counties(blocks: int, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Each county's state, its number in that state, and its number of blocks."""
    sizes = _county_sizes(blocks, rng)
    weights = np.clip(rng.lognormal(0, 0.8, -(-blocks // _BLOCKS_PER_STATE)), 0.1, 5)
    states = np.sort(rng.choice(len(weights), len(sizes), p=weights / weights.sum()))
    numbers = np.arange(len(states)) - np.searchsorted(states, states)
    return zip(states + 1, numbers + 1, sizes, strict=True)


def _copies(real: RhodeIsland, blocks: int, rng: np.random.Generator) -> Iterator[Part]:
    waiting, counties = [], list(_counties(blocks, rng))
    for county in counties:
        waiting.append(county)
        if county is counties[-1] or sum(size for *_, size in waiting) >= _BLOCKS_AT_ONCE:
            yield _copied(real, *np.array(waiting).T, rng)
            waiting = []


def _copied(
    real: RhodeIsland,
    states: np.ndarray,
    numbers: np.ndarray,
    sizes: np.ndarray,
    rng: np.random.Generator,
) -> Part:
    """A county is a run of real tracts, which goes round the state as often as it needs to."""
    county, place = _runs(rng.choice(real.tract_starts, len(sizes)), sizes)
    lap, original = np.divmod(place, len(real.blocks))
    tract = lap * len(real.tract_starts) + real.tract[original]
    blocks = real.blocks.take(original)
    districts = ((states * 1000 + numbers)[county] * 10 + lap) * 1000
    districts += blocks["district"].cast(pa.int64()).to_numpy()
    codes = {
        "state": _digits(states[county], 2),
        "county": _digits(numbers[county], 3),
        "tract": _digits(tract * 100 + 100, 6),
        "block_group": blocks["block_group"],
        "block": blocks["block"],
        "district": _digits(districts, 9),
    }
    block, rows = _runs(real.cell_starts[original], np.diff(real.cell_starts)[original])
    cell = real.cell[rows]

    def factors(sigma: float, *shape: int) -> np.ndarray:
        return rng.lognormal(-(sigma**2) / 2, sigma, shape)

    # Each county has its own mix of minorities, and each block its own size.
    mix = factors(0.5, len(sizes), 2, 63)
    mix[:, 0, 0] = 1
    scale = mix[county[block], cell // 126, cell % 63] * factors(0.15, len(original))[block]
    n = (real.n[rows] * scale + rng.random(len(rows))).astype(np.int64)
    # A few people take the cell of a random real row, so that a copy has other rare cells.
    moved = rng.binomial(n, _SHARE_MOVED)
    movers = np.repeat(block, moved)
    return Part(
        pa.table(codes),
        original,
        np.append(block, movers),
        np.append(cell, rng.choice(real.cell, len(movers))),
        np.append(n - moved, np.ones_like(movers)),
    )


def _runs(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of whole numbers laid end to end, each number's run and the number."""
    run = np.repeat(np.arange(len(starts)), lengths)
    return run, np.arange(len(run)) + (starts + lengths - np.cumsum(lengths))[run]


def _digits(numbers: np.ndarray, width: int) -> pa.Array:
    places, distinct = pd.factorize(numbers)
    return pa.array([f"{number:0{width}}" for number in distinct]).take(places)


def _with_housing(real: RhodeIsland, part: Part, rng: np.random.Generator) -> pa.Table:
    """A block has at most one type of group quarters."""
    kind = rng.choice(len(HOUSING), len(part.original), p=list(HOUSING.values()))[part.block]
    original, is_adult = part.original[part.block], part.cell // 63 % 2 == 1
    share = real.share_in_quarters[original] * (is_adult != (kind == _JUVENILE))
    inside = rng.binomial(part.n, np.where(real.has_no_household[original], 1, share))
    shape = (len(part.original), *SIZES.values())
    keys = (part.block * 252 + part.cell) * len(HOUSING)
    keys, counts = np.append(keys, keys + kind), np.append(part.n - inside, inside)
    keys, row = np.unique(keys[counts > 0], return_inverse=True)
    block, hispanic, adult, race, housing = np.unravel_index(keys, shape)
    table = part.blocks.select(list(LEVELS)).take(block)
    for name, codes in zip(SIZES, (hispanic, adult, race + 1, housing), strict=True):
        table = table.append_column(name, pa.array(codes.astype(np.int8)))
    return table.append_column("n", pa.array(np.bincount(row, counts[counts > 0]).astype(np.int32)))


def _config(out: Path, blocks: int | None, people: int, areas: bool) -> dict:
    label = f"A simulated census of {blocks:,} blocks" if blocks else ""
    label = label or "Rhode Island 2010, with simulated housing types"
    listing = str(out / "blocks.parquet")
    # One state is the root, and not a level below it.
    states = pq.read_table(listing, columns=["state"])["state"].unique()
    features = {name: {"values": list(range(size))} for name, size in SIZES.items()}
    features["cenrace"]["values"] = list(range(1, 64))
    features["housing"]["labels"] = dict(enumerate(HOUSING))
    dataset = {
        "label": label,
        "source": {"path": str(out / "cells.parquet"), "count": "n"},
        "size": max(round(people, -3), 2),
        "delta": 1e-10,
        "hierarchy": [{"column": c, "file": listing} for c in list(LEVELS)[len(states) == 1 :]],
        "inhabited": str(out / "inhabitable.parquet"),
        "areas": [{"column": "district", "file": listing}] * areas,
        "features": features,
    }
    tables = [{"name": "total", "by": []}, "hispanic by cenrace", " by ".join(SIZES)]
    run = {
        "datasets": ["census"],
        "mechanisms": ["fusion", "topdown_tables"],
        "epsilons": [11.5],
        "seeds": 1,
        "workloads": [{"name": "redistricting", "tables": tables}],
    }
    return {"title": label, "datasets": {"census": dataset}, "run": run}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds blocks/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--blocks", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--areas", action="store_true", help="declare districts under `areas`")
    print(write_simulated_census(**vars(parser.parse_args())))
