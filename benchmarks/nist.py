"""NIST's k-marginal score on its national 2019 excerpt, computed by `sdnist` 2.4.

Run as `python -m benchmarks.nist DATA PYTHON`, where PYTHON is that of an environment of its own
with `sdnist` installed. Nothing is downloaded. The bins of age, income and poverty come from the
public 2018 file, and a record gets that file's middle value in its bin.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from popbench.config.study import WorkloadConfig
from popbench.config.tables import TableConfig
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.mst import MST
from popbench.seeding import generator

LEFT_OUT = ["INDP", "PWGTP", "WGTP"]
BINNED = ("AGEP", "PINCP", "POVPIP")
DELTA = 1e-5
SCORER = """
import json, sys
import pandas as pd
from sdnist.report.dataset import binning
from sdnist.metrics.kmarginal import KMarginal

dictionary, target, *others = sys.argv[1:]
numeric = ["AGEP", "POVPIP", "PINCP"]

def read(path):
    frame = pd.read_csv(path, dtype=str).astype({"DENSITY": float})
    frame["PINCP"] = frame["PINCP"].str.replace(r"\\..*", "", regex=True)
    return binning.bin_density(frame, json.load(open(dictionary))).astype(str)

truth = read(target)
binned = binning.add_bin_for_NA(binning.percentile_rank_target(truth, numeric), truth, numeric)
for path in others:
    made = read(path)
    ours = binning.percentile_rank_synthetic(made, truth, binned, numeric)
    ours = binning.add_bin_for_NA(ours, made, numeric)
    print(KMarginal(binned.astype(str), ours.astype(str), ["PUMA"]).compute_score())
"""


class Excerpts:
    def __init__(self, data: Path) -> None:
        self.dictionary = data / "nist" / "data_dictionary.json"
        self.public, self.private = (
            pd.read_csv(data / "nist" / f"national{year}.csv", dtype=str).drop(columns=LEFT_OUT)
            for year in (2018, 2019)
        )
        listed = json.loads(self.dictionary.read_text())
        self.values: dict[str, list[str]] = {}
        self.edges: dict[str, np.ndarray] = {}
        for column in self.public.columns.drop("PUMA"):
            numbers = pd.to_numeric(self.public[column], errors="coerce")
            if column in BINNED:
                amounts = (
                    numbers[numbers != 501].dropna() if column == "POVPIP" else numbers.dropna()
                )
                edges = np.unique(amounts.quantile(np.arange(1, 20) / 20)) + 0.5
                self.edges[column] = np.append(edges, [500.5] * (column == "POVPIP"))
                middles = numbers.groupby(np.digitize(numbers, self.edges[column])).median()
                self.values[column] = [*(str(int(x)) for x in middles), "N"]
            elif column == "DENSITY":
                top = listed[column]["values"]["max"] + 500
                edges = np.append([0, 150], np.geomspace(10, top, 21)[8:])  # as the score bins it
                self.edges[column] = edges[1:-1]
                self.values[column] = [f"{x:.1f}" for x in (edges[1:] + edges[:-1]) / 2]
            else:
                given = listed[column]["values"]
                codes = range(given.get("min", 0), given.get("max", -1) + 1)
                self.values[column] = [*map(str, codes), *(given.keys() - {"min", "max"})]
                self.values[column].sort()
        features = tuple(Feature(name, tuple(values)) for name, values in self.values.items())
        pumas = [(puma,) for puma in sorted(set(self.public["PUMA"]))]
        self.schema = Schema(features, Hierarchy.from_leaves(["PUMA"], pumas))

    def encode(self, frame: pd.DataFrame) -> popbench.Population:
        codes = []
        for column, values in self.values.items():
            found = pd.Index(values).get_indexer(frame[column])
            if column in self.edges:
                numbers = pd.to_numeric(frame[column], errors="coerce")
                found = np.where(numbers.isna(), found, np.digitize(numbers, self.edges[column]))
            codes.append(found)
        pumas = pd.Index([leaf[0] for leaf in self.schema.hierarchy.leaves])
        return popbench.Population(self.schema, np.array(codes), pumas.get_indexer(frame["PUMA"]))

    def decode(self, records: popbench.Population) -> pd.DataFrame:
        columns = {
            c: np.array(v)[k] for (c, v), k in zip(self.values.items(), records.codes, strict=True)
        }
        pumas = np.array(self.schema.hierarchy.leaves)[records.region, 0]
        return pd.DataFrame({"PUMA": pumas, **columns})

    def score(self, python: str, frame: pd.DataFrame) -> float:
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/{name}.csv" for name in ("target", "made")]
            self.private.to_csv(files[0], index=False)
            frame.to_csv(files[1], index=False)
            return float(subprocess.check_output([python, "-c", SCORER, self.dictionary, *files]))


def main() -> None:
    files, python = Excerpts(Path(sys.argv[1])), sys.argv[2]
    people, prior = files.encode(files.private), files.encode(files.public)
    nothing = popbench.Workload(files.schema, ())
    print("| records | ε | score |\n|---|--:|--:|")
    print(f"| the 2018 file | | {files.score(python, files.public):.0f} |")
    sample = files.private.sample(frac=0.4, random_state=0)
    print(f"| a 40% sample | | {files.score(python, sample):.0f} |")
    names = itertools.combinations(files.values, 2)
    tables = [TableConfig(by=list(pair), margins=False) for pair in names]
    pairs = own_workload(files.schema, WorkloadConfig(tables=tables))
    runs = [
        ("mst", MST(), people, nothing),
        ("fusion", Fusion(), people, nothing),
        ("fusion with the prior", Fusion(), replace(people, prior=prior), nothing),
        ("fusion, asked for all pairs", Fusion(), people, pairs),
    ]
    for (name, mechanism, population, asked), epsilon in itertools.product(runs, (1, 10)):
        budget, rng = popbench.Budget(epsilon, DELTA), generator(name, epsilon)
        records = popbench.make_release(mechanism, population, asked, budget, rng).records
        score = files.score(python, files.decode(records))
        print(f"| {name} | {epsilon} | {score:.0f} |", flush=True)


if __name__ == "__main__":
    main()
