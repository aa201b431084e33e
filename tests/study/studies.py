"""Run studies as a user would."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from popbench.config.loading import read_config_file
from popbench.config.overrides import with_overrides
from popbench.mechanisms.topdown import ZcdpTopDown
from popbench.reporting import load_results
from popbench.study.job import run_job
from popbench.study.launch import Launch

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent


class OnlyTables(ZcdpTopDown):
    needs_tables = True


ONLY_TABLES = "mechanisms.tabular.kind=studies:OnlyTables"


def write_study(folder, **run):
    """A small study of a CSV file whose names need quoting everywhere."""
    rng = np.random.default_rng(0)
    people = {"area": rng.choice(["01", "02", "NA"], 600), "sex": rng.integers(1, 3, 600)}
    people |= {"age": rng.integers(0, 90, 600), "job": rng.choice(["=x", "y", ""], 600)}
    pd.DataFrame(people).to_csv(folder / "my $(people).csv", index=False)
    dataset = {
        "source": {"kind": "table", "path": "my $(people).csv"},
        "hierarchy": [{"column": "area", "values": ["01", "02", "NA"]}],
        "features": {
            "sex": {"values": [1, 2]},
            "age": {"bins": [0, 18, 65, 200]},
            "job": {"values": ["=x", "y"], "missing": True},
        },
    }
    grid = {"datasets": ["<b>it's</b>"], "mechanisms": ["topdown", "mst"], "baselines": []}
    grid |= {"epsilons": [1], "seeds": 2, "workloads": [{"k": 2, "queries": 8}], **run}
    config = {"results_dir": "out put", "run": grid, "datasets": {"<b>it's</b>": dataset}}
    (folder / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "out put"


def call(folder, program, *arguments, ok=True):
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok and "Traceback" not in output, output
    return output


def tables_in(results):
    return {path.name: path.read_bytes() for path in (results / "tables").iterdir()}


def launched(*overrides, file="study.yaml"):
    return Launch(with_overrides(read_config_file(file), overrides), file)


def stale_jobs(*overrides):
    """Of the study in the working directory, the jobs up to its tables that would run."""
    study = launched(*overrides)
    jobs = study.of_rule("population", "workload", "score", "tables")
    return [job for job in jobs if study.receipts.is_stale(job)]


def run_here(*overrides):
    """The same jobs as Snakemake's, in this process, which is many times quicker."""
    study = launched(*overrides)
    for job in study.of_rule("population", "workload", "bound", "score", "tables"):
        if study.receipts.is_stale(job):
            run_job(study.config_file, job.rule, job.key, job.fingerprint, None)
    return load_results(study.plan.results)
