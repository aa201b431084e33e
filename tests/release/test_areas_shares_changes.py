"""`query --areas`, `--share` and `--since`, against pandas on simulated people."""

import numpy as np
import pandas as pd
import pytest

import popbench
from popbench.cli import main

BLOCKS = pd.DataFrame({"tract": np.arange(600) // 20, "block": np.arange(600)}).astype(str)
BLOCKS["district"] = [f"d{n}" if n < 60 else "" for n in (np.arange(600) + 5) // 9 % 61]
DATASET = {
    "hierarchy": [
        {"column": "tract", "values": list(BLOCKS.tract.unique())},
        {"column": "block", "values": BLOCKS.groupby("tract").block.agg(list).to_dict()},
    ],
    "features": {"job": {"values": list("xyz")}, "sex": {"values": list("fm")}},
    "tables": ["job by sex"],
}
AREAS = "--areas", "areas.csv", "--area", "district"


def simulated(seed, shares):
    rng = np.random.default_rng(seed)
    people = BLOCKS.sample(40_000, replace=True, random_state=rng).reset_index(drop=True)
    return people.assign(
        job=rng.choice(list("xyz"), 40_000, p=shares), sex=rng.choice(list("fm"), 40_000)
    )


NOW, BEFORE = simulated(0, [0.7, 0.25, 0.05]), simulated(1, [0.8, 0.19, 0.01])


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for seed, (name, people) in enumerate({"now": NOW, "before": BEFORE}.items()):
        options = {"epsilon": 2, "mechanism": "fusion", "seed": seed, "margins": name == "now"}
        popbench.publish(people, DATASET, **options).save(folder / name)
    return folder


@pytest.fixture
def query(releases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BLOCKS.to_csv("areas.csv", index=False)

    def ask(*flags, release="now", table="job by sex"):
        code = main(
            ["query", str(releases / release), "--table", table, "--out", "t.csv", *map(str, flags)]
        )
        return None if code else pd.read_csv("t.csv", dtype=dict.fromkeys(BLOCKS, str))

    return ask


def cells(table, place):
    own = table.query("job != 'Total' and sex != 'Total'").dropna(subset=place)
    return own.set_index([place, "job", "sex"])


def counted(people, index):
    return people.groupby(index.names).size().reindex(index, fill_value=0)


def test_an_area_is_the_sum_of_its_blocks_and_has_a_narrow_true_interval(query, capsys):
    table = query(*AREAS)
    assert list(table) == ["district", "job", "sex", "count", "low", "high"]
    assert "No 'district' holds 9 finest regions" in capsys.readouterr().out
    ours, blocks = cells(table, "district"), cells(query(), "block").reset_index()
    summed = blocks.merge(BLOCKS).groupby(ours.index.names)[["count", "low", "high"]].sum()
    summed = summed.loc[ours.index]
    assert ours["count"].tolist() == summed["count"].tolist()
    assert 0.86 < counted(NOW, ours.index).between(ours.low, ours.high).mean() < 0.96
    assert (ours.high - ours.low).mean() < 0.4 * (summed.high - summed.low).mean()
    assert "low" not in query(*AREAS, release="before")


@pytest.mark.parametrize(("place", "flags"), [("block", ()), ("district", AREAS)])
def test_shares_and_changes_cover_the_truth(query, releases, place, flags):
    table = query("--share", "--since", releases / "before", *flags)
    ours = cells(table, place)
    now, before = counted(NOW, ours.index), counted(BEFORE, ours.index)
    totals = ours["count"].groupby(place).transform("sum")
    assert ours.share.tolist() == pytest.approx((ours["count"] / totals).tolist(), abs=1e-6)
    true = now / now.groupby(place).transform("sum")
    assert 0.86 < true.between(ours.share_low, ours.share_high).mean() < 0.96
    assert 0.86 < (now - before).between(ours.change_low, ours.change_high).mean() < 0.94
    assert (table.query("job == 'Total' and sex == 'Total'").share_low > 0.999).all()


def test_a_change_in_a_rare_group_is_not_shrunk(query, releases):
    ours = cells(query("--since", releases / "before", "--unbiased"), "block").xs(
        "z", level="job", drop_level=False
    )
    true = counted(NOW, ours.index) - counted(BEFORE, ours.index)
    assert np.polyfit(true, ours.change, 1)[0] == pytest.approx(1, abs=0.25)
    assert ours.change.sum() == pytest.approx(true.sum(), rel=0.03)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (AREAS[:2], "Give both"),
        ((*AREAS, "--down-to", "tract"), "stops above the finest regions"),
        (("--areas", "twice.csv", "--area", "district"), "'0/0' is in more than one 'district'"),
        (("--areas", "areas.csv", "--area", "ward"), "ward"),
    ],
)
def test_a_refusal_names_its_cause(query, flags, reason, capsys):
    pd.concat([BLOCKS, BLOCKS[:1].assign(district="d9")]).to_csv("twice.csv", index=False)
    assert query(*flags) is None and reason in capsys.readouterr().err


def test_releases_of_other_regions_have_no_change(query, capsys):
    dataset = {**DATASET, "hierarchy": DATASET["hierarchy"][:1]}
    popbench.publish(BEFORE, dataset, epsilon=1, mechanism="topdown_tables", seed=0).save("coarse")
    assert query("--since", "coarse") is None and "different regions" in capsys.readouterr().err
