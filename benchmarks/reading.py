"""CPU seconds to read simulated tables, beside pandas. Run: python benchmarks/reading.py"""

import csv
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from popbench.config.dataset import DatasetConfig
from popbench.datasets.people import columns_of, encode
from popbench.datasets.schemas import build_schema
from popbench.io.pins import Pins
from popbench.io.tables import read_table, write_table


def timed(what, work, *arguments, **named):
    start = time.process_time()
    result = work(*arguments, **named)
    print(f"  {what}: {time.process_time() - start:.2f} s")
    return result


def beside_pandas(path, columns):
    timed("pandas", pd.read_csv, path, usecols=columns, dtype="category", keep_default_na=False)
    return timed("read_table", read_table, path, columns, pins=Pins())


def wide(folder, rng):
    print("200,000 rows, 22 of 290 columns")
    frame = pd.DataFrame(rng.integers(0, 99, (200_000, 290), dtype=np.int8)).add_prefix("c")
    write_table(frame, folder / "wide.csv")
    beside_pandas(folder / "wide.csv", list(frame)[:110:5])


def long(folder, rng):
    print("2,000,000 rows, 10 features, 1,000,000 regions")
    people, regions = folder / "people.csv", folder / "regions.csv"
    blocks = pd.DataFrame({"tract": np.arange(1_000_000) // 100, "block": np.arange(1_000_000)})
    write_table(blocks, regions)
    features = {f"f{i}": rng.integers(0, 9, 2_000_000) for i in range(10)}
    write_table(blocks.iloc[rng.integers(0, len(blocks), 2_000_000)].assign(**features), people)
    dataset = DatasetConfig(
        source=str(people),
        hierarchy=[{"column": column, "file": str(regions)} for column in blocks],
        features={name: {"values": list(range(9))} for name in features},
    )
    schema = timed("build_schema", build_schema, dataset)
    timed("encode", encode, beside_pandas(people, columns_of(schema)), dataset, schema, people)


def formats(folder, rng):
    print("200,000 rows, 10 columns, in other formats (a workbook of 50,000)")
    frame = pd.DataFrame(rng.integers(0, 99, (200_000, 10))).add_prefix("c")
    frame.to_stata(folder / "a.dta", write_index=False)
    pyreadstat.write_sav(frame, folder / "a.sav")
    frame.to_parquet(folder / "parts", partition_cols=["c0"])
    frame.to_csv(folder / "a.txt", sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    frame.head(50_000).to_excel(folder / "a.xlsx", index=False)
    peers = {
        "a.dta": pd.read_stata,
        "a.sav": pd.read_spss,
        "parts": pd.read_parquet,
        "a.txt": partial(pd.read_csv, sep=" "),
        "a.xlsx": partial(pd.read_excel, engine="calamine"),
    }
    for name, peer in peers.items():
        timed(f"{name}, pandas", peer, folder / name)
        timed(f"{name}, read_table", read_table, folder / name, list(frame), pins=Pins())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in (wide, long, formats):
            case(Path(scratch), np.random.default_rng(0))
