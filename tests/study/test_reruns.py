import os
import re
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest
from studies import BIN, call, tables_in, write_study

RUN = ("popbench", "run", "study.yaml", "tables")


def scores_in(results):
    return {path: path.stat().st_mtime_ns for path in results.glob("work/scores/**/seeds*.npz")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    results = write_study(folder, epsilons=[1, 2])
    call(folder, *RUN, "--cores", 1)
    return folder, results, tables_in(results)


def test_tables_have_the_documented_columns_and_rows(finished):
    errors = pd.read_csv(finished[1] / "tables" / "errors.csv")
    assert ",".join(errors) == (
        "dataset,mechanism,epsilon,seed,workload,k,split,level,mean_abs_error,accuracy"
    )
    assert len(errors) == 2 * 2 * 2 * 2 * 3 and set(errors["dataset"]) == {"<b>it's</b>"}
    tables = errors[errors["mechanism"] == "topdown"]
    unknown = tables[tables["split"] == "out"]
    assert (unknown["accuracy"] == 0).all() and unknown["mean_abs_error"].isna().all()
    assert (tables.query("split == 'in' and level == '0'")["accuracy"] == 1).all()
    quality = pd.read_csv(finished[1] / "tables" / "quality.csv")
    assert ",".join(quality) == "dataset,mechanism,epsilon,seed,workload,k,ind,pair,corr"
    assert set(quality["mechanism"]) == {"mst"}


def test_paired_differences_add_up_to_the_gap_between_the_means(finished):
    errors, paired = (
        pd.read_csv(finished[1] / "tables" / f"{name}.csv").query("epsilon == 2 and seed == 1")
        for name in ("errors", "paired_histogram")
    )
    topdown, mst = errors.query("split == 'in' and level == 'all'")["mean_abs_error"]
    assert paired["count"].sum() == 8 * 4
    # Bins are one wide up to 20, and 12% wide after that.
    mean = (paired["at_most"] * paired["count"]).sum() / 32
    assert mean == pytest.approx(topdown - mst, abs=0.3)


def test_a_second_run_does_nothing_and_one_more_epsilon_runs_only_itself(finished):
    folder, results, _ = finished
    before = scores_in(results)
    assert "Nothing to be done" in call(folder, *RUN, "--cores", 2)
    more = (*RUN, "--cores", 2, "--config", "run.epsilons=[0.5, 1, 2]")
    assert re.search(r"(?m)^score +2$", call(folder, *more, "-n", "--rerun-triggers", "mtime"))
    call(folder, *more)
    after = scores_in(results)
    assert before.items() <= after.items() and len(after) == len(before) + 2


def test_an_older_file_from_another_directory_is_not_taken_for_the_finished_one(finished, tmp_path):
    results = shutil.copytree(finished[1], tmp_path / "out put")
    write_study(tmp_path, epsilons=[1, 2])
    data = tmp_path / "my $(people).csv"
    data.write_text("".join(data.read_text().splitlines(keepends=True)[:301]))
    os.utime(data, (0, 0))
    call(tmp_path, *RUN[:-1], "--cores", 2, "--until", "population")
    assert '"rows": 300' in next(results.glob("work/populations/*.json")).read_text()


def test_a_killed_run_on_two_cores_resumes_to_the_tables_of_one_core(finished, tmp_path):
    results = write_study(tmp_path, epsilons=[1, 2])
    run = subprocess.Popen(
        [BIN / RUN[0], *RUN[1:], "--cores", "2"], cwd=tmp_path, start_new_session=True
    )
    while run.poll() is None and not scores_in(results):
        time.sleep(0.05)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    assert not (results / "tables" / "errors.csv").exists()
    call(tmp_path, *RUN, "--cores", 2)
    assert tables_in(results) == finished[2]
