"""The page on changing the code describes the code as it is, and its recipes work."""

import re
import tomllib

import numpy as np
from manual_pages import DOCS, ROOT, blocks

import popbench
from builders import make_population, make_schema
from popbench.metrics.comparison import Comparison, Truth
from popbench.reporting.view import StudyView

PACKAGE = ROOT / "workflow" / "src" / "popbench"


def example(name):
    (code,) = [text for _, text in blocks("developing.md") if f"def {name}(" in text]
    exec(code, defined := {})
    return defined[name]


def test_the_tree_has_the_layers_in_their_order():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = " ".join(settings["tool"]["importlinter"]["contracts"][0]["layers"])
    (tree,) = [text for _, text in blocks("developing.md") if text.startswith("cli.py")]
    assert ["__main__", *re.findall(r"(?m)^\w+", tree)] == re.findall(r"\w+", layers)


def test_each_name_is_in_the_file_that_the_recipes_say():
    text = " ".join((DOCS / "developing.md").read_text().split())
    places = re.findall(r"`(\w+)` (?:in|from) `([\w/]+\.\w+)`", text)
    assert len(places) >= 8
    for name, path in places:
        assert name in (PACKAGE / path).read_text(), path


def test_the_example_metric_finds_the_largest_error():
    population, rng = make_population(make_schema()), np.random.default_rng(0)
    known, _ = popbench.random_workloads(population.schema, 1, 4, rng)
    answers = popbench.count(population, known).copy()
    answers[2, 1] -= 7
    output = popbench.NoisyTables(known, answers)
    rows = example("rows")(Comparison(Truth(population, {"in": known}), output))
    assert list(rows) == [{"table": "", "error": 7}]


def test_the_example_figure_has_a_line_for_each_mechanism():
    view = StudyView.of(ROOT / "tests" / "promises" / "stored_v1" / "tables")
    (panel, *_) = example("exact_answers")(view).panels
    assert [series.entrant for series in panel.series] == view.entrants
