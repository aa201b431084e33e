"""The report says one thing of one release, and says what each verdict rests on."""

import re

import pandas as pd
import pytest
from made_up_office import write_office
from made_up_study import ERRORS, write_study

from popbench.io.files import read_json, write_json
from popbench.reporting.findings.decision import decisions
from popbench.reporting.findings.standings import standings
from popbench.reporting.html import report
from popbench.reporting.html.pictures import Drawing
from popbench.reporting.view import StudyView


@pytest.fixture
def text_of(monkeypatch):
    """The words of the first card and of the rest of the page, whose charts are left out."""
    monkeypatch.setattr(report.Draughtsman, "draw", lambda _, chart: Drawing(chart, [], [], "", ""))

    def rendered(tables, *maps):
        page = report.render(read_json(tables / "study.json"), tables, tables, list(maps))
        card, _, rest = page.partition("<article")[2].partition("</article>")
        return (" ".join(re.sub(r"<[^>]*>", " ", part).split()) for part in (card, rest))

    return rendered


def edit(path, rows, **values):
    table = pd.read_csv(path)
    table.loc[table.eval(rows), list(values)] = list(values.values())
    table.to_csv(path, index=False)


def test_the_card_and_the_comparison_give_one_error(tmp_path):
    def scores(mechanism, epsilon, table, level):
        return {"mean_abs_error": 16 if table == "a" else 4, "counts": 100 if level else 10}

    tables = write_office(tmp_path, ["fusion"], epsilons=[1.0], tables="ab", scores=scores)
    edit(tables / "table_errors.csv", "table == 'b' and level == 1", counts=300)
    view = StudyView.of(tables)
    (standing,), (decision,) = standings(view, view.cases[0], "in"), decisions(view)
    assert standing.by_level == decision.chosen.errors == {0: 10, 1: 7}
    assert standing.error.value == decision.chosen.error == (20 * 10 + 400 * 7) / 420


def test_a_level_that_no_table_is_published_at_has_no_error(tmp_path):
    tables = write_office(tmp_path, ["fusion"], epsilons=[1.0])
    rows = pd.read_csv(tables / "table_errors.csv")
    rows[rows["level"] == 0].to_csv(tables / "table_errors.csv", index=False)
    view = StudyView.of(tables)
    assert standings(view, view.cases[0], "in")[0].by_level == {0: 12}


def test_no_table_calls_best_a_mechanism_with_twice_the_error(tmp_path, text_of):
    def scores(mechanism, epsilon, table, level):
        if epsilon == 1:
            return {}
        return {"share": 1, "mean_abs_error": 60} if mechanism == "mst" and not level else {}

    def with_a_miss(*place):
        return scores(*place) | ({"share": 0.5} if place == ("fusion", 0.125, "work", 0) else {})

    tables = write_office(tmp_path, epsilons=(0.125, 1.0), tables=["work"], scores=with_a_miss)
    card, rest = text_of(tables)
    ladder = rest.partition("What each ε buys")[2].partition("The smallest ε")[0]
    assert "Use fusion at ε = 1" in card and "fusion has the least error at every ε" in rest
    assert "with fusion" in ladder and "mst" not in ladder


def test_the_card_says_why_the_least_error_is_passed_over(tmp_path, text_of):
    def scores(mechanism, epsilon, table, level):
        return {"share": 0.5 if mechanism == "fusion" and level else 1}

    card, _ = text_of(write_office(tmp_path, epsilons=[1.0], scores=scores))
    assert "Use mst" in card
    assert "fusion has less error over all counts, 12 against 32, but passes fewer checks." in card


def test_an_epsilon_that_is_enough_names_the_larger_ones_that_are_not(tmp_path, text_of):
    def scores(mechanism, epsilon, table, level):
        return {"share": 0.875 if epsilon == 1 and level else 0.95}

    _, rest = text_of(write_office(tmp_path, ["fusion"], scores=scores))
    assert "fusion 0.125 0.125 but not at ε = 1" in rest
    assert "work 0.125 0.125 but not at ε = 1" in rest


@pytest.mark.parametrize(("share", "said"), [(0.875, "88% of the"), (0.9, "the colours can be")])
def test_a_maps_colours_are_judged_at_the_recommended_epsilon(tmp_path, text_of, share, said):
    summary = {"format_version": 1, "title": "", "findings": [], "figures": [], "tables": []}
    write_json(tmp_path / "summary.json", summary)
    scores = {"dataset": "town", "workload": "own", "query": "Women", "mechanism": "fusion"}
    scores |= {"epsilon": [1, 3], "metric": "band", "mean": [0.99, share], "regions": 8, "bands": 4}
    pd.DataFrame(scores).to_csv(tmp_path / "utility.csv", index=False)
    _, rest = text_of(write_office(tmp_path, ["fusion"]), tmp_path)
    assert "“Women”: at the recommended ε = 3, fusion puts" in rest and said in rest
    assert ("the colours cannot be relied on" in rest) == (share < 0.9)


def test_one_count_passes_no_region(tmp_path, text_of):
    tables = write_office(tmp_path, ["fusion"], epsilons=[3.0])
    for region, large in {"Elm": 1, "Dale": 9, "Cedar": 10}.items():
        counts = {"large_counts": large, "large_within": large}
        edit(tables / "region_errors.csv", f"region == '{region}'", **counts)
    card, rest = text_of(tables)
    assert "2 of 3, namely" in card and "2 more could not be judged" in card
    assert "Elm 40,000 4,000 6.9 too few large counts only 1 large count" in rest
    assert "Cedar 900 90 6.9 ✓ 100% of 10 large counts" in rest


@pytest.mark.parametrize(
    "office",
    [
        {"seeds": 2, "scores": lambda *place: {"share": [0.89, 0.95]}},
        {"scores": lambda *place: {"large_counts": 0}},
        {"epsilons": [50.0]},
    ],
)
def test_the_card_leaves_the_config_to_whoever_runs_the_study(tmp_path, text_of, office):
    card, rest = text_of(write_office(tmp_path, ["fusion"], **office))
    assert not re.search(r"run\.\w|seeds|\w_\w", card.partition("To make this")[0])
    assert re.search(r"For whoever runs the study\. [^.]* run\.\w", rest)


def test_the_card_states_the_guarantee(tmp_path, text_of):
    assert "The promise of fusion." in next(text_of(write_office(tmp_path)))


@pytest.mark.parametrize("stated", [{"accounting": "none"}, {"spent": 0.0}])
def test_a_release_without_a_guarantee_rules_its_mechanism_out(tmp_path, text_of, stated):
    """It declares one, has no error, and lacks it in a single trial."""

    def scores(mechanism, *place):
        return {"mean_abs_error": 0, "share": 1} if mechanism == "copy" else {}

    tables = write_office(tmp_path, ["copy", "fusion"], kinds={"copy": "aim"}, scores=scores)
    edit(tables / "guarantees.csv", "mechanism == 'copy' and seed == 1 and epsilon == 1", **stated)
    card, rest = text_of(tables)
    assert "Use fusion" in card and "copy" not in card
    assert "That rules out copy." in rest and "only fusion answers them" in rest
    assert "copy † No guarantee" in rest and "The promise of aim." not in rest


def test_answering_zero_pays_nothing_and_keeps_its_guarantee(tmp_path):
    tables = write_study(tmp_path, list(ERRORS), epsilons=[1.0], seeds=1)
    edit(tables / "guarantees.csv", "mechanism == 'zeros'", spent=0.0)
    lacking = [e.name for e in StudyView.of(tables).entrants if not e.guaranteed]
    assert lacking == ["topdown", "sample"]
