"""An earlier release as the prior."""

import json
import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from offices import make_people, release, stated, write_study

import popbench
from popbench.config.loading import load_config
from popbench.datasets.origins import input_files
from popbench.io.files import sha256_of
from popbench.mechanisms.baselines import Independent

TABLES = ["age by sex"]


class FromPrior(Independent):
    uses_prior: ClassVar[bool] = True


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(TABLES)


def load(prior):
    write_study(TABLES, make_people(500), prior=prior)
    return popbench.load_population(load_config("study.yaml"), "mine")


def guarantee_with(prior, mechanism=FromPrior):
    """By way of a file, as in a study."""
    load(prior).save("people.npz")
    people = popbench.Population.load("people.npz")
    asked = popbench.Workload(people.schema, ((),))
    return popbench.make_release(mechanism(), people, asked, popbench.Budget(1, 1e-9)).guarantee


def says(guarantee, words):
    return any(words in note for note in guarantee.unprotected)


@pytest.mark.parametrize("prior", ["first", "first/synthetic.csv"])
def test_a_published_release_is_a_prior_that_was_paid_for(prior):
    assert release("independent", epsilon=0.75, out="first") == 0
    guarantee = guarantee_with(prior)
    assert guarantee.for_publication and guarantee.epsilon == 1
    assert says(guarantee, "paid for") and says(guarantee, "ε = 0.75") and says(guarantee, "add up")
    assert not says(guarantee, "nobody in it is protected")
    assert str(Path("first/guarantee.json")) in input_files(load_config("study.yaml"), "mine")
    # The same records, away from their guarantee, are only public.
    shutil.copy("first/synthetic.csv", "synthetic.csv")
    assert says(guarantee_with("synthetic.csv"), "nobody in it is protected")
    assert np.array_equal(load(prior).prior.codes, load("synthetic.csv").prior.codes)


@pytest.mark.parametrize("made_by", [["independent", "--seed", "1"], ["truth"]])
def test_a_release_that_is_not_for_publication_taints_the_next(made_by):
    assert release(*made_by, out="first") == 0
    guarantee = guarantee_with("first")
    assert not guarantee.for_publication and not says(guarantee, "paid for")
    assert "The prior first" in guarantee.not_for_publication_because[0]
    assert guarantee_with("first", Independent).for_publication


def test_what_an_earlier_prior_gave_away_is_passed_on():
    make_people(50).to_csv("register.csv", index=False)
    for prior, out, epsilon in [("register.csv", "first", 0.5), ("first", "second", 0.25)]:
        write_study(TABLES, prior=prior)
        assert release("fusion", epsilon=epsilon, out=out) == 0
    guarantee = guarantee_with("second")
    assert all(says(guarantee, words) for words in ("ε = 0.25", "ε = 0.5", "register.csv"))


def test_equal_records_may_be_one_row_with_a_count():
    assert release("independent", out="first") == 0
    before = load("first").prior
    records = pd.read_csv("first/synthetic.csv", dtype=str, na_filter=False)
    counted = records.replace("'=1+1", "=1+1").value_counts().reset_index(name="count")
    counted.to_parquet(path := Path("first/synthetic.parquet"))
    files = {"files": {path.name: sha256_of(path)}}
    Path("first/guarantee.json").write_text(json.dumps(stated("first") | files))
    assert len(counted) < len(records)
    assert np.array_equal(load("first").prior.marginal(range(5)), before.marginal(range(5)))
    with pytest.raises(popbench.PopbenchError, match=r"has no synthetic\.csv that"):
        load("first/synthetic.csv")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda: make_people(9).to_csv("first/synthetic.csv"), "synthetic.csv has changed"),
        (lambda: Path("first/synthetic.csv").unlink(), "needs records"),
        (lambda: Path("first/guarantee.json").unlink(), "not a release"),
        (lambda: Path("first/guarantee.json").write_text("[]"), "not as popbench wrote it"),
    ],
)
def test_a_changed_folder_is_refused(harm, cause):
    assert release("independent", out="first") == 0
    harm()
    with pytest.raises(popbench.PopbenchError, match=cause):
        load("first")
