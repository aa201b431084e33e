"""`query --unbiased`, and the measurements that it reads."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import popbench
from popbench.cli import main

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "town": RNG.choice(list("abcd"), 600),
        "job": RNG.choice(list("xyz"), 600, p=[0.9, 0.09, 0.01]),
        "sex": RNG.choice(list("fm"), 600),
        "car": RNG.choice(list("ny"), 600),
    }
)
DATASET = {
    "hierarchy": [{"column": "town", "values": list("abcd")}],
    "features": {name: {"values": sorted(set(PEOPLE[name]))} for name in ("job", "sex", "car")},
    "tables": ["job by sex", {"name": "cars", "by": ["car"], "down_to": "all"}],
}


def publish(mechanism="topdown_tables", seed=0, **options):
    return popbench.publish(PEOPLE, DATASET, epsilon=1, mechanism=mechanism, seed=seed, **options)


@pytest.fixture
def query(tmp_path):
    def ask(table, *flags):
        out = tmp_path / "asked.csv"
        code = main(["query", str(tmp_path / "out"), "--table", table, "--out", str(out), *flags])
        return None if code else pd.read_csv(out)

    return ask


def test_estimates_have_no_bias_and_the_stated_error_even_for_a_rare_group():
    tables = [publish(seed=seed).query("job", unbiased=True) for seed in range(60)]
    rare = pd.concat(tables).query("level == 1 and job == 'z'")
    truth = PEOPLE.query("job == 'z'").town.value_counts()
    scores = (rare.estimate - rare.town.astype(str).map(truth).fillna(0)) / rare.std_error
    assert abs(scores.mean()) < 0.2 and scores.std() == pytest.approx(1, abs=0.12)
    assert (rare.estimate < 0).any()


@pytest.mark.parametrize("mechanism", ["topdown_tables", "fusion"])
def test_the_folder_gives_the_same_estimates_and_intervals_as_the_run(mechanism, query, tmp_path):
    made = publish(mechanism, margins=True)
    made.save(tmp_path / "out")
    stored = query("sex by job", "--unbiased")
    assert list(stored) == ["level", "town", "sex", "job", "estimate", "std_error"]
    assert stored.estimate.tolist() == made.query("sex by job", unbiased=True).estimate.tolist()
    grouped = query("job", "--group", "job", "few", "y|z", "--group", "job", "many", "x")
    again = made.query("job", groups={"job": {"few": "y|z", "many": "x"}})
    assert np.array_equal(grouped[["low", "high"]], again[["low", "high"]])
    assert query("car", "--unbiased").level.max() == 0


def test_a_release_without_margins_has_estimates_but_no_intervals(query, tmp_path):
    publish().save(tmp_path / "out")
    assert "low" not in query("job") and "std_error" in query("job", "--unbiased")


@pytest.mark.parametrize(
    ("mechanism", "table", "reason"),
    [
        ("topdown_tables", "job by car", "not a sum of cells of one table that was measured"),
        ("topdown_zcdp", "job", "keeps no noisy measurements"),
    ],
)
def test_a_refusal_says_why(mechanism, table, reason, query, tmp_path, capsys):
    publish(mechanism).save(tmp_path / "out")
    assert query(table, "--unbiased") is None and reason in capsys.readouterr().err


def test_cut_off_measurements_are_a_plain_error(query, tmp_path, capsys):
    publish().save(tmp_path / "out")
    path, guarantee = tmp_path / "out/measurements.npz", tmp_path / "out/guarantee.json"
    path.write_bytes(path.read_bytes()[:-40])
    stated = json.loads(guarantee.read_text())
    stated["files"][path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    guarantee.write_text(json.dumps(stated))
    assert query("job", "--unbiased") is None
    assert "measurements.npz is not as popbench wrote it" in capsys.readouterr().err
