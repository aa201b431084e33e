import re
import socket
import sys
import tomllib
import zipfile

import pytest
import yaml
from studies import ROOT, call, run_here, write_study

from local_census import serving, zipped
from popbench import PopbenchError
from popbench.cli import main
from popbench.config.dataset import SimulatedSource
from popbench.datasets.acs.simulator import write_simulated_files
from popbench.reporting import load_results


def test_the_bare_command_plans_the_papers_grid(tmp_path):
    (tmp_path / "config.yaml").write_bytes((ROOT / "config.yaml").read_bytes())
    output = call(tmp_path, "snakemake", "-s", ROOT / "Snakefile", "--cores", 16, "-n")
    seeds = {}
    for key, first, last in set(re.findall(r"wildcards: (.+), seeds=seeds(\d+)-(\d+)", output)):
        seeds[key] = seeds.get(key, 0) + int(last) - int(first) + 1
    # TopDown, MST and zeros take all ε and workloads in one job. HPD takes one of each.
    assert len(seeds) == 2 * (2 + 1 + 6 * 2 * 3) and set(seeds.values()) == {20}
    assert re.search(r"^download +52$", output, re.MULTILINE)


def test_snakemakes_linter_finds_nothing(tmp_path):
    assert "good condition" in call(tmp_path, "snakemake", "-s", ROOT / "Snakefile", "--lint")


def test_each_rule_of_a_study_with_work_has_a_file_of_its_name():
    included = re.findall(r'^include: "(.+)"', (ROOT / "Snakefile").read_text(), re.MULTILINE)
    rules = "".join((ROOT / path).read_text() for path in included)
    stages = {path.stem for path in ROOT.glob("workflow/src/popbench/study/stages/[a-z]*.py")}
    assert set(re.findall(r"^rule (\w+):", rules, re.MULTILINE)) == stages | {"release"}


def acs_study(folder, base_url, datasets=("ny19", "us21"), states=("VT", "PR")):
    source = {"kind": "acs", "base_url": base_url}
    small = {"components": 8, "rounds": 2}
    grid = {"epsilons": [1], "seeds": 1, "workloads": [{"k": 3, "queries": 20}]}
    config = {
        "run": {"datasets": list(datasets), **grid},
        "datasets": {
            "ny19": {"source": source},
            "us21": {"source": {**source, "states": list(states)}},
        },
        "mechanisms": {"hpd_fixed": small, "hpd_gen": {**small, "width": 8, "inputs": 4}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return "snakemake", "-s", ROOT / "Snakefile", "--cores", 2


@pytest.fixture
def no_server():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_without_a_network_the_last_words_say_which_file_goes_where(tmp_path, no_server):
    ending = call(tmp_path, *acs_study(tmp_path, no_server), ok=False)[-1200:]
    assert re.search(r"resources/acs/20\d\d/1-Year", ending) and "popbench demo" in ending


def test_a_filled_cache_runs_to_the_figures_and_survives_a_forced_run(tmp_path, no_server):
    cache, command = tmp_path / "resources" / "acs", acs_study(tmp_path, no_server)
    write_simulated_files(SimulatedSource(people_per_state=500), cache)
    write_simulated_files(
        SimulatedSource(year=2021, states=["VT", "PR"], people_per_state=500), cache
    )
    output = call(tmp_path, *command, "--forceall")
    assert "(the paper has 197,512)" in output and len(list(cache.rglob("*.csv"))) == 3
    for number in range(1, 6):
        assert (tmp_path / f"results/figures/fig{number}.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "results/report.html").exists()


def test_the_censuss_own_file_goes_from_the_download_to_the_figures(
    tmp_path, real_data, monkeypatch
):
    if not (wyoming := real_data / "acs_raw/2021/1-Year/psam_p56.csv").exists():
        pytest.skip(f"{wyoming} is not here")
    address = "/pums/2021/1-Year/csv_pwy.zip"
    with serving(monkeypatch) as census:
        census.files[address] = zipped(wyoming.read_bytes(), wyoming.name)
        output = call(tmp_path, *acs_study(tmp_path, census.url, ["us21"], ["WY"]))
    assert census.asked == [address]
    assert (tmp_path / "resources/acs/2021/1-Year/psam_p56.csv").read_bytes() == (
        wyoming.read_bytes()
    )
    assert "US21: 1,813 rows" in output
    results = load_results(tmp_path / "results")
    assert set(results.errors["mechanism"]) == {"topdown", "mst", "hpd_fixed", "hpd_gen", "zeros"}
    assert len(results.study["datasets"]["us21"]["features"]) == 13  # the state is the 14th
    for number in range(1, 6):
        assert (tmp_path / f"results/figures/fig{number}.pdf").read_bytes().startswith(b"%PDF")


def test_the_workflow_runs_as_a_module(tmp_path):
    results = write_study(tmp_path, mechanisms=["topdown"])
    (tmp_path / "Snakefile").write_text(
        'configfile: "study.yaml"\n'
        f'module popbench:\n    snakefile: "{ROOT / "Snakefile"}"\n    config: config\n'
        "use rule * from popbench as popbench_*\n"
    )
    call(tmp_path, "snakemake", "--cores", 2, "popbench_release", "popbench_tables")
    assert (results / "tables" / "errors.csv").exists()


def test_the_wheel_holds_the_workflow(tmp_path):
    call(ROOT, "python", "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path)
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    bundled = [ROOT / "Snakefile", *ROOT.glob("workflow/rules/*"), *ROOT.glob("workflow/studies/*")]
    bundled += ROOT.glob("envs/rules.*")
    assert {f"popbench/bundled/{path.relative_to(ROOT)}" for path in bundled} <= names


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("run.epsilon=[1]", "Did you mean 'epsilons'"),
        ("run.mechanisms=[mts]", "Did you mean 'mst'"),
        ("mechanisms.mst.engin=native", "Did you mean 'engine'"),
        ("run.epsilons=[0]", "run.epsilons.0"),
        ("run.workloads=[{k: 9, queries: 5}]", "smaller k"),
    ],
)
def test_a_bad_setting_ends_with_its_cause(small_study, capsys, override, cause):
    assert main(["run", "study.yaml", "--config", override]) == 1
    assert cause in capsys.readouterr().err[-600:]


def test_a_package_that_the_demo_leaves_out_is_named(small_study, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "popbench.mechanisms.graphical.with_private_pgm", False)
    monkeypatch.delattr("popbench.mechanisms.graphical.with_private_pgm", raising=False)
    with pytest.raises(PopbenchError, match=r"jax.*`make setup`"):
        run_here("run.mechanisms=[mst]", "mechanisms.mst.engine=private-pgm")


def test_the_demos_lock_is_a_part_of_the_full_one():
    core, full = (
        {line.split()[0] for line in (ROOT / "envs" / name).read_text().splitlines()}
        for name in ("core.lock", "requirements.lock")
    )
    assert core < full
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {re.match(r"[\w-]+", entry)[0] for entry in project["dependencies"]}
    left_out = set((ROOT / "envs" / "not_in_core.txt").read_text().splitlines())
    assert needed - left_out <= {pin.partition("==")[0] for pin in core}
