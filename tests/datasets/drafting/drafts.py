"""Run `popbench init` on a frame, as a user would, and load what it drafts."""

import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import popbench
from popbench.cli import main

ROWS = 600


@dataclass
class Result:
    printed: str
    text: str
    study: object

    @property
    def dataset(self):
        return self.study.dataset("people")

    @property
    def left_out(self):
        lines = [line[8:] for line in self.text.splitlines() if line.startswith("    #   ")]
        return dict(line.split(": ", 1) for line in lines)

    @property
    def warnings(self):
        return self.printed.partition("WARNING:")[2].partition("To run init again")[0]

    def population(self):
        return popbench.load_population(self.study, "people")

    def labels(self, column):
        """The label that each row gets."""
        population = self.population()
        index = [feature.name for feature in population.schema.features].index(column)
        return np.array(population.schema.features[index].labels)[population.codes[index]]


def people(rows=ROWS, seed=0, **columns):
    rng = np.random.default_rng(seed)
    base = {"region": rng.choice(["n", "s", "e"], rows), "sex": rng.integers(1, 3, rows)}
    return pd.DataFrame(base | columns)


def init(frame, *flags, path="people.csv"):
    """Needs a scratch working directory. With no frame, the file is already there."""
    if frame is not None:
        frame.to_csv(path, index=False)
    Path("study.yaml").unlink(missing_ok=True)
    region = [] if "--region" in flags else ["--region", "region"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["init", str(path), "--out", "study.yaml", *region, *flags]) == 0
    text = Path("study.yaml").read_text(encoding="utf-8")
    return Result(" ".join(printed.getvalue().split()), text, popbench.load_config("study.yaml"))
