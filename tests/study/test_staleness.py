"""A result is kept only while the files, settings and code behind it are the same."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from studies import ROOT, call, launched, run_here, stale_jobs, write_study

from popbench import PopbenchError
from popbench.config.dataset import SimulatedSource
from popbench.datasets.acs.simulator import write_simulated_files
from popbench.study import fingerprint, graph
from popbench.study.job import run_job

DATA = "my $(people).csv"
OWN_FILES = (
    "datasets.<b>it's</b>={hierarchy: [{column: area, file: areas.csv}], inhabited: lived.csv, "
    "prior: prior.csv}",
    "run.workloads=[{file: queries.csv}]",
    "run.mechanisms=[topdown, theirs]",
    "mechanisms.theirs={kind: file, path: theirs.csv}",
)


def test_every_input_file_is_followed_by_content_and_not_by_date(small_study):
    lines = Path(DATA).read_text().splitlines(keepends=True)
    for name in ("prior.csv", "theirs.csv"):
        Path(name).write_text("".join(lines[:100]))
    for name in ("areas.csv", "lived.csv"):
        Path(name).write_text("area\n01\n02\nNA\n")
    Path("queries.csv").write_text("sex\n1\n2\n")
    run_here(*OWN_FILES)
    everything = ["population", "workload", "score", "score", "tables"]
    reruns = dict.fromkeys([DATA, "areas.csv", "lived.csv", "prior.csv"], everything)
    reruns |= {"queries.csv": everything[1:], "theirs.csv": everything[3:]}
    for name, rules in reruns.items():
        before = Path(name).read_bytes()
        Path(name).write_bytes(before.replace(b"1", b"2"))
        os.utime(name, (0, 0))
        assert [job.rule for job in stale_jobs(*OWN_FILES)] == rules, name
        Path(name).write_bytes(before)
        assert not stale_jobs(*OWN_FILES), name


def test_a_job_makes_what_is_missing_and_everything_when_it_is_forced(small_study):
    run_here("run.epsilons=[1, 2]")
    study = launched("run.epsilons=[1, 2]")
    (job,) = study.of_rule("score")
    files = [study.plan.scores(batch) for batch in job.batches]

    def remade():
        for file in filter(Path.exists, files):
            os.utime(file, (0, 0))
        run_job(study.config_file, job.rule, job.key, job.fingerprint, None)
        return [file.stat().st_mtime > 0 for file in files]

    files[1].unlink()
    assert remade() == [False, True]
    assert remade() == [True, True]


def test_deleting_the_downloads_reruns_nothing(small_study):
    write_simulated_files(SimulatedSource(people_per_state=200), "resources/acs")
    run_here("run.datasets=[ny19]")
    shutil.rmtree("resources")
    assert not stale_jobs("run.datasets=[ny19]")


def test_a_folder_is_hashed_by_its_names_and_contents(tmp_path):
    (folder := tmp_path / "last" / "inner").mkdir(parents=True)
    hashes = []
    for change in (
        lambda: (folder / "a").write_text("1"),
        lambda: (folder / "a").write_text("2"),
        lambda: (folder / "a").rename(folder / "b"),
    ):
        change()
        hashes.append(graph.content_hash(folder.parent, tmp_path))
    assert len(set(hashes)) == 3


def test_a_remembered_hash_is_not_used_for_a_file_of_the_same_size_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "_LARGE_BYTES", 0)
    monkeypatch.setattr(graph, "_SETTLED_SECONDS", -1)
    for name in "ab":
        (tmp_path / name).write_text(name)
        os.utime(tmp_path / name, (0, 0))
    before = graph.content_hash(tmp_path / "a", tmp_path)
    assert graph.content_hash(tmp_path / "a", tmp_path) == before
    (tmp_path / "b").replace(tmp_path / "a")
    assert graph.content_hash(tmp_path / "a", tmp_path) != before


def test_results_that_another_directory_overwrote_are_stale(small_study, monkeypatch):
    shared = f"results_dir={small_study / 'shared'}"
    run_here(shared)
    (other := small_study / "other").mkdir()
    write_study(other, mechanisms=["topdown"], seeds=1, seed=5)
    monkeypatch.chdir(other)
    run_here(shared)
    monkeypatch.chdir(small_study)
    assert [job.rule for job in stale_jobs(shared)] == ["workload", "score", "tables"]


def test_runs_from_two_directories_cannot_hold_one_results_folder(small_study):
    (other := small_study / "other").mkdir()
    write_study(other)
    elsewhere = ("--config", "results_dir=../out put")
    with launched().lock():
        with pytest.raises(PopbenchError, match="Another run"):
            launched().lock()
        bare = ("-s", ROOT / "Snakefile", "--cores", 1, "--configfile", "study.yaml")
        assert "Another run" in call(other, "snakemake", *bare, *elsewhere, ok=False)
    assert not (small_study / "out put" / "work").exists()
    launched().lock().close()


@pytest.fixture
def hashes_after(tmp_path, monkeypatch):
    """Edits a copy of the package, and tells which rules' code hashes that changes."""
    package = tmp_path / "popbench"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "workflow" / "src" / "popbench", package, ignore=skipped)
    monkeypatch.setattr(fingerprint, "_SOURCE", tmp_path)

    def hashes():
        for cached in (fingerprint.code_hash, fingerprint._file_of, fingerprint._read):
            cached.cache_clear()
        return {r: fingerprint.code_hash(f"popbench.study.stages.{r}") for r in ("score", "report")}

    known = hashes()

    def edit(name, change):
        file = package / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(change(file.read_text() if file.exists() else ""))
        before = known.copy()
        known.update(hashes())
        return {rule for rule in known if known[rule] != before[rule]}

    yield edit
    monkeypatch.undo()
    hashes()


def test_code_hashes_follow_meaning_and_not_comments(hashes_after):
    reworded = lambda text: "# A note.\n" + text.replace('"""', '"""Reworded. ', 1)  # noqa: E731
    assert hashes_after("privacy/ledger.py", reworded) == set()
    assert "score" in hashes_after("config/dataset.py", lambda text: text.replace("1e-9", "1e-8"))
    assert hashes_after("reporting/html/templates/more.css", lambda _: "p {}") == {"report"}


def test_code_hashes_follow_lazy_imports_and_stop_at_unrelated_code():
    behind = fingerprint.modules_behind
    assert not any("reporting" in n or "hpd" in n for n in behind("popbench.study.stages.score"))
    assert "popbench.mechanisms.hpd.native" in behind("popbench.mechanisms.hpd")
    assert "popbench.queries.sensitivity.russian_dolls" in behind("popbench.study.stages.bound")
    assert "popbench.datasets.acs.simulator" in behind("popbench.study.stages.population")


def test_fingerprints_are_the_same_in_another_process(small_study):
    program = "import studies; print(studies.launched().jobs['tables', ''].fingerprint)"
    paths = os.pathsep.join(sys.path)
    environment = {**os.environ, "PYTHONPATH": paths, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == launched().jobs["tables", ""].fingerprint
