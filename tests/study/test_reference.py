"""The paper's study still gives the results in results/reference."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from studies import run_here

ROOT = Path(__file__).parents[2]
# HPD-Gen takes half a minute, so only `make reference-slice` repeats it.
SLICE = """
data_dir: {data}
run:
  datasets: [us24]
  mechanisms: [topdown, mst, hpd_fixed]
  epsilons: [1]
  seeds: 2
  workloads: [{{k: 3, queries: 3196}}]
"""


def compare(results):
    command = [sys.executable, "-m", "benchmarks.reference", results]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_slice_reproduces_the_reference_and_a_changed_score_is_noticed(
    real_data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text(SLICE.format(data=real_data))
    run_here()
    done = compare(tmp_path / "results")
    assert done.returncode == 0 and "hpd_fixed" in done.stdout, done.stdout + done.stderr

    path = tmp_path / "results/tables/errors.csv"
    errors = pd.read_csv(path)
    errors.loc[errors["mechanism"] == "topdown", "mean_abs_error"] *= 1.001
    errors.to_csv(path, index=False)
    assert "does NOT reproduce" in compare(tmp_path / "results").stdout


@pytest.mark.parametrize("mechanism", ["topdown", "mst", "hpd_fixed", "hpd_gen"])
def test_the_reference_has_the_papers_whole_grid(mechanism):
    errors = pd.read_csv(ROOT / "results/reference/errors.csv")
    own = errors[
        (errors["mechanism"] == mechanism) & (errors["k"] == 3) & (errors["split"] == "in")
    ]
    assert own.groupby(["dataset", "epsilon"])["seed"].nunique().tolist() == [20] * 12
