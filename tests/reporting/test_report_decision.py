import argparse
import itertools
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from made_up_office import TABLES, write_office
from made_up_study import workload, write_study

from popbench.commands import release
from popbench.reporting.findings import recommendation, weak_spots
from popbench.reporting.findings.decision import Advice, decisions
from popbench.reporting.findings.weak_spots import untried_remedies, weak_tables
from popbench.reporting.jobs import write_decision
from popbench.reporting.view import StudyView


def decide(folder, *mechanisms, **office):
    view = StudyView.of(write_office(folder, *mechanisms, **office), for_page=True)
    (decision,) = decisions(view)
    return view, decision


def choice(decision):
    return decision.chosen.entrant.name, decision.chosen.epsilon, decision.advice


def test_the_choice_is_the_smallest_epsilon_that_meets_the_target_everywhere(tmp_path):
    # "language" by county has 88% at ε = 1. The unguaranteed topdown would pass at 0.125.
    assert choice(decide(tmp_path)[1]) == ("fusion", 3, Advice.MET)
    assert choice(decide(tmp_path, tables=["work"])[1]) == ("fusion", 1, Advice.MET)


@pytest.mark.parametrize("seed", range(4))
def test_the_stored_decision_matches_a_search_of_the_raw_rows(tmp_path, seed):
    rng, epsilons = np.random.default_rng(seed), (0.125, 1.0, 3.0)
    places = itertools.product(["fusion", "mst", "topdown", "zeros"], epsilons, TABLES, (0, 1))
    shares = {place: (rng.integers(84, 96, 3) / 100).tolist() for place in places}
    tables = write_office(tmp_path, scores=lambda *place: {"share": shares[place]})
    write_decision(StudyView.of(tables), tables / "decision.csv")
    stored = pd.read_csv(tables / "decision.csv").fillna({"smallest_epsilon": 0})
    assert len(stored) == 2 * 3 * 2 and set(stored["mechanism"]) == {"fusion", "mst"}
    assert stored["low"].between(0, 1).all() and stored["high"].between(0, 1).all()
    for row in stored.itertuples():
        totals = {e: sum(shares[row.mechanism, e, row.table, row.level]) for e in epsilons}
        enough = [epsilon for epsilon, total in totals.items() if round(100 * total) >= 270]
        assert row.smallest_epsilon == min(enough, default=0)


def test_a_table_that_never_passes_is_held_back_and_costs_no_privacy(tmp_path):
    def scores(mechanism, epsilon, table, level):
        return {"share": 0.5} if (table, level) == ("language", 1) else {}

    view, decision = decide(tmp_path, scores=scores)
    assert choice(decision) == ("fusion", 1, Advice.PARTLY_MET)
    assert "passes 5 of 6 checks" in recommendation.reason(decision)
    (weak,) = weak_tables(view, decision)
    assert weak.name == "language" and len(weak.remedies) == 1
    assert "only for the whole population (down_to: all)" in weak.remedies[0]
    ideas = [idea[:12] for idea in untried_remedies(decision)]
    assert ideas == ["Wider groups", "Fewer tables", "A larger ε t"]


def test_no_epsilon_beyond_reason_or_the_total_budget_is_chosen(tmp_path):
    view, decision = decide(tmp_path, epsilons=(1.0, 50.0))
    assert choice(decision) == ("fusion", 1, Advice.PARTLY_MET)
    assert "ε = 50, which protects people very little" in recommendation.cautions(view, decision)[0]
    assert "ε = 50 is enough" in weak_tables(view, decision)[0].remedies[1]
    config = {"datasets": {"town": {"total_budget": {"epsilon": 2}}}}
    view, decision = decide(tmp_path, study={"config": config})
    assert decision.chosen.epsilon == 1
    assert "more than the total budget allows" in recommendation.cautions(view, decision)[0]


FAILURES = {
    "no large count": ({"large_counts": 0, "mean_count": 2}, 3, Advice.TOO_SMALL),
    "small counts that miss at ε = 10": ({"share": 0.4, "mean_count": 90}, 10, Advice.TOO_SMALL),
    "noise that ε = 10 would not tame": ({"share": 0.4, "mean_count": 2}, 3, Advice.TOO_SMALL),
    "a larger ε is untried": ({"share": 0.4, "mean_count": 90}, 3, Advice.NOT_MET),
    "plenty of people, poor mechanisms": ({"share": 0.4, "mean_count": 1e5}, 10, Advice.NOT_MET),
}


@pytest.mark.parametrize(("scores", "largest", "advice"), FAILURES.values(), ids=FAILURES)
def test_too_little_data_is_told_apart_from_too_little_trying(tmp_path, scores, largest, advice):
    _, decision = decide(tmp_path, epsilons=(1.0, largest), scores=lambda *place: scores)
    assert decision.advice is advice and not decision.recommends
    assert recommendation.headline(decision).startswith("Do not publish")


def test_a_bad_loss_at_one_level_is_said(tmp_path):
    def scores(mechanism, epsilon, table, level):
        return {"mean_abs_error": 260} if (mechanism, level) == ("fusion", 0) else {}

    view, decision = decide(tmp_path, scores=scores)
    assert decision.chosen.entrant.name == "fusion"
    assert recommendation.cautions(view, decision) == [
        "mst has less error over all counts, 30.7 against 133, but passes fewer checks.",
        "mst does much better for the whole population: it is off by 31 people, against 260 "
        "people.",
    ]


def test_a_pass_that_other_seeds_could_overturn_is_said(tmp_path):
    view, decision = decide(tmp_path, seeds=2, scores=lambda *place: {"share": [0.89, 0.95]})
    assert recommendation.cautions(view, decision) == [
        "With 2 trials, 6 checks that passed could have passed by luck."
    ]
    assert recommendation.next_steps(decision) == ["Raise run.seeds to rule out luck."]


def test_the_worst_regions_come_first(tmp_path):
    view, decision = decide(tmp_path)
    scores = weak_spots.region_scores(view, decision)
    assert list(scores["region"]) == ["Birch", "Ash", "Cedar", "Dale", "Elm"]
    assert list(scores["verdict"][:3]) == ["misses", "mostly noise", "meets"]
    assert weak_spots.RegionTally.of(scores) == weak_spots.RegionTally(2, 5, 0, False)


def test_regions_named_only_for_being_unlucky_stay_out_of_averages(tmp_path):
    view, decision = decide(tmp_path)
    rows = view.results.region_errors
    rows["stands_for"] = np.where(rows["region"] == "Birch", 0, 50)
    scores = weak_spots.region_scores(view, decision)
    assert scores["region"].iloc[0] == "Birch"
    assert weak_spots.RegionTally.of(scores) == weak_spots.RegionTally(50, 200, 0, True)
    assert [each[:2] for each in weak_spots.by_size(scores)] == [
        *((30, 99), (300, 999), (1000, 2999), (30_000, 99_999))
    ]


@pytest.mark.parametrize("name", ["town", "-n", 'it\'s $(echo x) `a` "b"; *', "北京 市"])
def test_the_command_survives_a_shell_and_asks_for_what_was_scored(tmp_path, name):
    workloads = {"own": {"for_all_mechanisms": True, "parts": ["office", name]}}
    office = {"name": name, "epsilons": [3.1234567], "study": {"workloads": workloads}}
    view, decision = decide(tmp_path / name, **office)
    config = tmp_path / name / "tables/config.yaml"
    command = recommendation.command(view, decision, config)
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], encoding="utf-8")
    assert printed.splitlines() == shlex.split(command)
    release.add_arguments(parser := argparse.ArgumentParser())
    asked, extra = parser.parse_known_args(printed.splitlines()[2:])
    assert (asked.config, asked.dataset, asked.workload) == (str(config), name, ["office", name])
    assert (asked.mechanism, asked.epsilon, asked.seed) == ("fusion", 3.1234567, None)
    assert extra or asked.margins


def test_the_decision_is_about_own_queries_that_every_rival_ran(tmp_path):
    partial = ("more", workload(queries=900, draw="own", only=["mst"])[1])
    _, decision = decide(tmp_path, more_workloads=[workload(), partial])
    assert decision.case.workload == "own"


def test_results_without_a_target_name_a_mechanism_and_claim_no_more(tmp_path, capsys):
    tables = write_study(tmp_path, ["topdown", "mst", "fusion"])
    write_decision(StudyView.of(tables), tables / "decision.csv")
    assert "At ε = 1, use fusion" in capsys.readouterr().out
    assert pd.read_csv(tables / "decision.csv").empty


def test_a_table_of_small_counts_cannot_pass_by_having_nothing_to_check(tmp_path):
    def scores(mechanism, epsilon, table, level):
        return {"large_counts": 0, "mean_count": 3} if (table, level) == ("language", 1) else {}

    view, decision = decide(tmp_path, scores=scores)
    assert recommendation.headline(decision) == "Use fusion at ε = 1, and hold back the weak tables"
    assert [weak.name for weak in weak_tables(view, decision)] == ["language"]


@pytest.mark.parametrize(("error", "expected"), [(9, "fusion"), (7, "mst")])
def test_adding_up_is_worth_a_little_error(tmp_path, capsys, error, expected):
    def scores(mechanism, *place):
        return {"share": 1, "mean_abs_error": error if mechanism == "mst" else 10}

    tables = write_office(tmp_path, ["fusion", "mst"], epsilons=[1.0], scores=scores)
    checks = pd.read_csv(tables / "checks.csv")
    checks.loc[checks.eval("mechanism == 'mst' and check == 'within_tables'"), "failed"] = 5
    checks.to_csv(tables / "checks.csv", index=False)
    write_decision(StudyView.of(tables), tables / "decision.csv")
    said = capsys.readouterr().out
    assert f"Use {expected} at" in said
    assert ("fusion adds up, but is less accurate" in said) == (expected == "mst")
