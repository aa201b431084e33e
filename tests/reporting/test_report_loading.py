import json
import subprocess
import sys

import pytest
from made_up_study import dataset, write_study

from popbench.errors import PopbenchError
from popbench.reporting import load_results


def test_tables_come_back_typed(tmp_path):
    write_study(tmp_path, epsilons=[0.125], seeds=1)
    results = load_results(str(tmp_path))
    errors = results.errors.query("mechanism == 'topdown' and level == 'all'")
    assert errors[["epsilon", "seed", "mean_abs_error"]].iloc[0].tolist() == [0.125, 0, 8]
    assert errors["mean_abs_error"].isna().tolist() == [False, True]
    assert errors["seed"].dtype == "int64" and results.study["datasets"]["town"]["rows"] == 1234
    assert results.claims.empty and results.map_answers.empty


@pytest.mark.parametrize("name", ["=1+1", "NA", "007", "total", " padded ", 'a,"b"\nc', "e\u0301"])
def test_names_come_back_as_they_were_written(tmp_path, name):
    study = {"kinds": {name: "mst"}, "datasets": {name: dataset(name)}}
    write_study(tmp_path, [name], epsilons=[1.0], seeds=1, **study)
    results = load_results(tmp_path)
    assert set(results.errors["dataset"]) == set(results.quality["mechanism"]) == {name}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/study.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(PopbenchError, match=r"study\.json is in format 2.*Upgrade popbench"):
        load_results(tmp_path)


def test_missing_and_damaged_files_are_named(tmp_path):
    with pytest.raises(PopbenchError, match=r"study\.json is missing"):
        load_results(tmp_path)
    tables = write_study(tmp_path, ["mst"], epsilons=[1.0], seeds=1)
    (tables / "quality.csv").unlink()
    with pytest.raises(PopbenchError, match=r"quality\.csv is missing"):
        load_results(tmp_path)
    (tables / "study.json").write_text("{")
    with pytest.raises(PopbenchError, match=r"study\.json is damaged"):
        load_results(tmp_path)


def test_the_names_of_figures_load_without_heavy_libraries():
    code = "import sys, popbench.reporting.figures.names\n"
    code += "print({'pandas', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
