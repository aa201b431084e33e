"""What programs and stored files may rely on. Add to these; never take away."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import popbench
from popbench import heatmaps
from popbench.common.result_tables import RESULT_TABLES
from popbench.reporting import load_results

STORED = Path(__file__).parent / "stored_v1"


def test_the_public_names_exist():
    promised = {"Budget", "Ledger", "Mechanism", "NoisyTables", "PopbenchError", "Population"}
    promised |= {"SyntheticRecords", "Workload", "consistent_counts", "count", "load_config"}
    promised |= {"load_population", "make_release", "publish", "random_workloads"}
    assert promised <= set(popbench.__all__)
    assert all(callable(getattr(popbench, name)) for name in popbench.__all__)
    assert {"adjacency_of", "heatmap_utility", "score_map"} <= set(heatmaps.__all__)


def test_planning_a_study_loads_no_heavy_library():
    program = (
        "import sys, popbench.cli, popbench.study.launch as launch;"
        "config = {'run': {'mechanisms': ['aim', 'fusion', 'topdown']}};"
        "launch.Graph(launch.parse_config(config, ''));"
        "print(sorted({'jax', 'numba', 'matplotlib', 'pandas', 'snakemake'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_version_1_config_and_its_results_open_whole():
    assert popbench.load_config(STORED / "study.yaml").run.mechanisms == ["topdown_zcdp", "mst"]
    results = load_results(STORED)
    tables = sorted((STORED / "tables").glob("*.csv"))
    assert len(tables) == 9
    for path in tables:
        assert getattr(results, path.stem).shape == pd.read_csv(path).shape


def test_version_1_results_open_after_a_table_and_a_column_are_added(monkeypatch):
    errors = RESULT_TABLES["errors"]
    wider = replace(errors, columns={**errors.columns, "new": int}, optional_columns=("new",))
    monkeypatch.setitem(RESULT_TABLES, "errors", wider)
    results = load_results(STORED)
    assert len(results.errors) == 12 and results.errors["new"].isna().all()
    assert results.checks.empty and list(results.checks) == list(RESULT_TABLES["checks"].columns)
