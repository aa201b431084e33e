"""No mechanism that erases small groups is recommended without a word of it."""

import pandas as pd
import pytest
from made_up_office import write_office

from popbench.reporting.findings import recommendation
from popbench.reporting.findings.decision import decisions
from popbench.reporting.findings.standings import in_words, standings
from popbench.reporting.html.sections.small_groups import coverage_blocks, coverage_in_words
from popbench.reporting.jobs import write_decision
from popbench.reporting.view import StudyView

ERASED = {"bias": -34.5, "majorities_kept": 0}


def decide(tables):
    view = StudyView.of(tables, for_page=True)
    return view, decisions(view)[0]


def erased_by_fusion(columns, at=(0.125, 1, 3)):
    return lambda mechanism, epsilon: columns if mechanism == "fusion" and epsilon in at else {}


def test_an_erasure_is_in_the_headline_with_its_figures(tmp_path, capsys):
    tables = write_office(tmp_path, tables=["work"], groups=erased_by_fusion(ERASED, at=(0.125, 1)))
    write_decision(StudyView.of(tables), tables / "decision.csv")
    said = capsys.readouterr().out
    for text in [
        "Use fusion at ε = 1. It shrinks small groups.",
        "By county, the 40 enclaves of minorities come out 69% too small.",
        "By county, “language: Welsh” keeps 0 of the 48 regions in which it is the majority.",
        "At this ε they are kept by mst.",
        "fusion keeps them from ε = 3.",
    ]:
        assert text in said
    view, decision = decide(tables)
    words = in_words(view, decision.case, standings(view, decision.case, "in"))
    assert "fusion shrinks small groups at ε = 0.125 and 1." in words


@pytest.mark.parametrize(
    ("columns", "erases"),
    [
        ({}, False),
        ({"bias": -10}, True),
        ({"bias": -9.9}, False),
        ({"bias": -40, "enclaves": 2}, False),
        ({"majorities_kept": 31}, True),
        ({"majorities_kept": 32}, False),
        ({"majorities_kept": 25, "overall_share": 0.49}, False),
    ],
)
def test_what_counts_as_erasing(tmp_path, columns, erases):
    tables = write_office(tmp_path, ["fusion"], epsilons=[3.0], groups=erased_by_fusion(columns))
    assert ("shrinks" in recommendation.headline(decide(tables)[1])) == erases


def test_one_erased_group_is_not_hidden_by_others_that_are_kept(tmp_path):
    tables = write_office(tmp_path, ["fusion"], epsilons=[3.0], groups=erased_by_fusion(ERASED))
    rows = pd.read_csv(tables / "small_groups.csv")
    kept = rows.assign(group="Irish", enclaves=900, bias=0, majorities=700, majorities_kept=700)
    pd.concat([rows, kept]).to_csv(tables / "small_groups.csv", index=False)
    said = recommendation.erasure(decide(tables)[1])
    assert len(said) == 2 and all("Welsh" in sentence for sentence in said)


def test_without_tables_the_bias_by_true_size_tells(tmp_path):
    tables = write_office(tmp_path, ["fusion"], epsilons=[3.0])
    (tables / "small_groups.csv").unlink()
    rows = pd.read_csv(tables / "by_true_size.csv")
    rows.replace({"bias": {-1.5: -9}}).to_csv(tables / "by_true_size.csv", index=False)
    assert recommendation.erasure(decide(tables)[1]) == [
        "By county, true counts of 10 to 24 come out 9 people too small on average."
    ]


def test_of_two_that_meet_the_target_the_one_that_keeps_small_groups_is_chosen(tmp_path):
    office = {"scores": lambda *place: {"share": 1}, "groups": erased_by_fusion(ERASED)}
    _, decision = decide(write_office(tmp_path, epsilons=[1.0], **office))
    assert decision.chosen.entrant.name == "mst"


def test_coverage_is_never_one_share_of_mostly_zeros(tmp_path):
    groups = erased_by_fusion({"coverage": 0.43})
    tables = write_office(tmp_path, ["fusion"], epsilons=[3.0], groups=groups)
    assert coverage_in_words(decide(tables)[1].chosen.small) == [
        "The 90% margins of error held only 43% of enclaves by county."
    ]
    for name in ("by_true_size", "small_groups"):
        (tables / f"{name}.csv").unlink()
    view, decision = decide(tables)
    assert not view.results.coverage.empty
    assert coverage_in_words(decision.chosen.small) == coverage_blocks(view, decision) == []
