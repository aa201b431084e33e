"""A map is charged to the account that tables are charged to."""

import json
from pathlib import Path

import pytest

from popbench.cli import main
from popbench.heatmaps import outputs, publishing

STUDY = """
run: {datasets: [d], workloads: [{tables: [year]}]}
datasets:
  d:
    source: people.csv
    hierarchy: [{column: cell, values: [a, b]}]
    features: {year: {values: [1, 2]}}
    total_budget: {epsilon: 2, file: spent.json}
"""
CHARGED = "--total-budget 2 spent.json"


@pytest.fixture
def draw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module, name in (outputs, "draw_scores"), (outputs, "draw_maps"), (publishing, "draw_maps"):
        monkeypatch.setattr(module, name, lambda *_: None)
    Path("people.csv").write_text("cell,who,year\na,p,1\nb,q,1\nb,r,2\n")
    Path("cells.csv").write_text("cell\na\nb\n")
    Path("study.yaml").write_text(STUDY)
    base = "heatmap people.csv --cell cell --cell-list cells.csv --epsilon 1 --draws 2 --no-sweeps"
    return lambda flags: main(f"{base} {flags}".split())


def release_tables(epsilon, out):
    return main(
        f"release study.yaml --mechanism topdown_strict --epsilon {epsilon} --out {out}".split()
    )


def charges():
    return [each["epsilon"] for each in json.loads(Path("spent.json").read_bytes())["releases"]]


def test_tables_and_maps_spend_one_budget_and_every_period_counts(draw, capsys):
    assert release_tables(0.5, "tables") == 0
    assert draw(f"--person who --period year --periods 1 2 --publish 0.5 {CHARGED} --out a") == 0
    assert "Spent so far: ε = 1.5 of 2" in capsys.readouterr().out
    assert draw(f"--counts-people --publish 0.6 {CHARGED} --out b") == 1
    assert "overspend" in capsys.readouterr().err and not Path("b").exists()
    assert draw(f"--counts-people --publish 0.5 {CHARGED} --out b") == 0
    assert json.loads(Path("b/release/guarantee.json").read_bytes())["unit"] == "person"
    assert release_tables(0.1, "more") == 1
    assert charges() == [0.5, 1, 0.5]


def test_a_map_is_charged_before_it_is_written_and_not_when_its_folder_is_taken(draw, monkeypatch):
    command = f"--person who --publish 0.5 {CHARGED} --out"
    assert (draw(f"{command} a"), draw(f"{command} a")) == (0, 1)
    assert charges() == [0.5]

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(publishing, "draw_maps", full_disk)
    assert draw(f"{command} b") == 1
    assert charges() == [0.5, 0.5] and not list(Path("b").iterdir())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"--publish 1 {CHARGED}", "protects one row. Name the column --person, or give --counts-"),
        (f"--person who {CHARGED}", "--total-budget needs --publish"),
        ("--person who --publish 1 --total-budget 2 o/release/spent.json", "place of its own"),
        ("--person who --publish 1 --total-budget 2 o/summary.json", "place of its own"),
        ("--person who --publish 1 --total-budget spent.json 2", "--total-budget.epsilon"),
        ("--person who --counts-people", "does not go with --person"),
    ],
)
def test_a_charge_that_would_mislead_is_refused(draw, capsys, flags, cause):
    assert draw(f"{flags} --out o") == 1
    assert cause in capsys.readouterr().err
    assert not Path("o").exists() and not Path("spent.json").exists()


def test_a_map_is_not_taken_for_a_release_of_counts(draw, capsys):
    assert draw("--person who --publish 1 --out a") == 0
    assert main(["query", "a/release", "--table", "year", "--out", "year.csv"]) == 1
    assert "a/release" in capsys.readouterr().err
