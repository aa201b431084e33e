"""A person file and a household file, from a config to people who live in households."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import popbench
from households import survey_study, write_survey
from popbench.config.loading import load_config
from popbench.data.households import invalid_households
from popbench.datasets.origins import caveats, input_files
from popbench.datasets.tables import build_table
from popbench.datasets.workloads import own_workload

KEY = ["dwelling", "number"]
PEOPLE = "dwelling,number,region,relation,age\n1,1,n,3,5\n1,1,n,1,40\n1,2,s,1,70\n"
HOMES = "dwelling,number,region,tenure\n1,2,s,own\n1,1,n,rent\n2,1,n,\n"
DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(people=PEOPLE, homes=HOMES, household=None, **keys):
    for name, text in {"people.csv": people, "homes.csv": homes}.items():
        if text is not None:
            Path(name).write_text(text)
    return popbench.load_population(survey_study("", household, **keys), "d")


def labels(population, name):
    (index,) = [f for f, own in enumerate(population.schema.features) if own.name == name]
    return [population.schema.features[index].labels[code] for code in population.codes[index]]


def test_derived_features_and_tables_are_those_that_pandas_finds():
    people, homes = write_survey("")
    population, rows = load(None, None), people.merge(homes, "left", on=[*KEY, "region"])
    members = rows[rows.relation != 9].groupby(KEY)
    rows["size"] = members.age.transform("size").clip(upper=4)
    rows["children"] = (members.age.transform("min") < 18).astype(int)
    for name in ("size", "children"):
        assert labels(population, name) == ["" if np.isnan(n) else f"{n:.0f}" for n in rows[name]]
    assert labels(population, "tenure") == rows.tenure.fillna("").tolist()
    assert len(np.unique(population.household)) == 300 + 20
    workload = own_workload(population.schema, survey_study("").run.workloads[0])
    counts = popbench.count(population, workload)[workload.cells_of(workload.tables[0]), 0]
    heads = rows[rows.relation == 1]
    assert counts.tolist() == pd.crosstab(heads.tenure, heads["size"]).to_numpy().ravel().tolist()


def test_regions_and_keys_may_be_written_in_either_files_way():
    people = PEOPLE.replace(",region", "").replace(",n,", ",").replace(",s,", ",")
    population = load(people, HOMES.replace("1,2,s", "1.0,2e+00,s"))
    assert population.region.tolist() == [0, 0, 1]
    assert labels(population, "head_age") == ["[40, 65)", "[40, 65)", "[65, 120)"]
    file = {"path": "homes.csv", "separator": ";", "ignore_leading_zeros": True}
    again = load(people, HOMES.replace("\n1,", "\n001,").replace(",", ";"), {"file": file})
    assert np.array_equal(again.codes, population.codes)


@pytest.mark.parametrize(
    ("people", "homes", "message"),
    [
        ("3,1,n,1,50\n", "", r"people.csv: .* no row in homes.csv \(1 row, at line 5: '3', '1'\)"),
        ("02,1,n,1,50\n", "", "line 5.* differ in leading zeros.*ignore_leading_zeros"),
        ("2,1,n,1,50\n", "", "homes.csv: column 'tenure' .* line 4: a blank"),
        (
            "4,1,n,3,50\n",
            "4,1,n,own\n",
            r"people.csv: .* 1 household with no head \(1 row, at line 5",
        ),
        ("1,1,n,1,50\n", "", r"people.csv: .* more than one head \(2 rows, the first at line 3"),
        (
            "1,1,s,2,50\n",
            "",
            r"people.csv: .* 'region' \(1 row, at line 5.* homes.csv \(1 row, at line 3",
        ),
        (
            "1,2,s,3,1\n" * 5,
            "",
            r"more than 5 people \(6 rows, the first at line 4.*`oversize: trim`",
        ),
        ("1,1,n,2,10\n", "", "people.csv: the rule .* is broken in 1 row, at line 5"),
        ("1,,n,2,30\n", "", "people.csv: the household column 'number' is blank .* line 5"),
        ("", "1,1,n,own\n", r"homes.csv: a household is listed again \(1 row, at line 5"),
        ("", ",1,n,own\n", "homes.csv: the household column 'dwelling' is blank .* line 5"),
    ],
)
def test_each_fault_names_its_file_and_line(people, homes, message):
    with pytest.raises(popbench.PopbenchError, match=message):
        load(PEOPLE + people, HOMES + homes)


def test_a_shared_feature_that_neither_file_has_names_both():
    with pytest.raises(
        popbench.PopbenchError, match=r"Neither homes.csv nor people.csv .* 'tenure'"
    ):
        load(homes=HOMES.replace("tenure", "owner"))


def test_members_must_agree_where_the_person_file_holds_a_shared_column():
    people = "dwelling,number,region,relation,age,tenure,w\n1,1,n,1,40,rent,5\n1,1,{},3,5,{},{}\n"
    weight = {"weight": {"column": "w", "bins": [0, 10]}}
    for values, household, message in [
        (("n", "own", 5), {}, "differs in 'tenure' .1 row, at line 3"),
        (("n", "own", 5), {"file": None}, "members who differ in 'tenure' .1 row, at line 3"),
        (("s", "rent", 5), {"file": None}, "members in two regions .1 row, at line 3"),
        (("n", "rent", 6), {"features": ["tenure", "w"]}, "differ in 'w' .1 row, at line 3"),
        (("n", "rent", 0), {}, "only some members have 0 in 'w' .1 row, at line 3"),
    ]:
        with pytest.raises(popbench.PopbenchError, match=message):
            load(people.format(*values), HOMES, household, **weight)


@pytest.mark.parametrize("key", ["7,1", ","])
@pytest.mark.parametrize("how", [{"relation": 9}, "no_row"])
def test_people_in_group_quarters_each_live_alone_with_blanks(key, how):
    population = load(PEOPLE + f"{key},n,9,80\n" * 6, household={"group_quarters": how})
    assert np.bincount(population.household).tolist() == [2, 1] + [1] * 6
    assert all(
        labels(population, name)[2:4] == [own, ""]
        for name, own in [("size", "1"), ("tenure", "own")]
    )
    assert not invalid_households(population).any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("oversize", ["trim", "drop"])
def test_a_large_household_is_cut_by_its_own_rows_and_the_guarantee_says_so(oversize, seed, capsys):
    people, _ = write_survey("", households=40, outside=0, seed=seed)
    people = people.sample(frac=1, random_state=seed)
    block = {"max_size": 3, "oversize": oversize}
    population = load(people.to_csv(index=False), None, block)
    others = (
        people[people.relation != 1].groupby(KEY).cumcount().reindex(people.index, fill_value=0)
    )
    kept = others < 2 if oversize == "trim" else people.groupby(KEY).age.transform("size") <= 3
    assert labels(population, "relation") == people.relation[kept].astype(str).tolist()
    assert not kept.all() and not invalid_households(population).any()
    assert f"leaves out {(~kept).sum()} of" in capsys.readouterr().err
    assert "any household of more than 3 people is" in caveats(survey_study("", block), "d")[0]


def test_the_household_file_is_private():
    load()
    assert "homes.csv" in input_files(survey_study(""), "d")
    shutil.copy("homes.csv", "copy.csv")
    pd.read_csv("homes.csv").iloc[::-1].to_parquet("saved.parquet")
    for file in ("homes.csv", "copy.csv", "saved.parquet"):
        with pytest.raises(popbench.PopbenchError, match=r"`inhabited`.*public"):
            load(inhabited=file)


def test_a_table_of_households_gives_them_heads_and_nothing_else_does():
    plain = dict.fromkeys(["file", "head", "derived", "group_quarters", "features"])
    features = {"features": {"age": {"bins": [0, 120]}}, "impossible": []}
    assert load(household=plain, tables=["age"], **features).schema.households is None
    population = load(household=plain, tables=[{"counts": "households"}], **features)
    assert population.codes[-1].tolist() == [1, 0, 1] and population.schema.features[-1].hidden


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"by": ["age"]}, r"'age' is a feature of people.*head_age: \{of_head: age\}"),
        ({"universe": {"relation": 2}}, "'relation' is a feature of people"),
        ({"by": ["size"], "universe": {"size": "(blank)"}}, "its universe holds none"),
        ({"mean": "size"}, "top value stands for 4 or more"),
    ],
)
def test_a_table_of_households_names_only_their_features(table, message):
    config = survey_study("", tables=[table | {"counts": "households"}]).run.workloads[0].tables[0]
    with pytest.raises(popbench.PopbenchError, match=message):
        build_table(load().schema, config)


@pytest.mark.parametrize(
    ("household", "message"),
    [
        ({"derived": {"n": {"at_most": 2}}}, "either `members` or `of_head`"),
        ({"derived": {"age": {"members": {}}}}, "'age' has two roles"),
        ({"derived": {"n": {"members": {}}, "m": {"of_head": "n"}}}, "derived too"),
        ({"derived": {"n": {"of_head": "agee"}}}, "Did you mean 'age'"),
        ({"head": {"relation": 9}}, "nobody can be a head"),
        ({"head": {"relation": "*"}}, "met by everyone"),
        ({"head": "relation"}, "give a condition"),
        ({"file": None, "group_quarters": "no_row"}, "needs a household `file`"),
        ({"features": []}, "list it under `household.features`"),
    ],
)
def test_a_wrong_definition_is_refused(household, message):
    with pytest.raises((popbench.PopbenchError, ValueError), match=message):
        load(household=household)


def test_a_prior_gets_its_derived_features_from_its_own_households():
    rows = "dwelling,number,relation,age,tenure\n5,1,1,30,own\n5,1,3,2,own\n5,1,9,70,\n"
    Path("prior.csv").write_text(rows)
    assert labels(load(prior="prior.csv").prior, "size") == ["2", "2", ""]
    Path("prior.csv").write_text(rows.replace("dwelling", "street"))
    with pytest.raises(popbench.PopbenchError, match=r"prior.csv has no column 'dwelling'"):
        load(prior="prior.csv")


@pytest.mark.skipif(not (DATA / "acs2024").is_dir(), reason="needs the ACS's files for 2024")
def test_the_ready_study_agrees_with_the_housing_files_own_counts():
    path = Path(__file__).parents[2] / "workflow" / "studies" / "households.yaml"
    study = load_config(path).model_copy(update={"data_dir": str(DATA)})
    population = popbench.load_population(study, "ny24_households")
    workload = own_workload(population.schema, study.run.workloads[0])
    counts = popbench.count(population, workload)[workload.cells_of(workload.tables[0]), 0]
    homes = pd.read_parquet(DATA / "acs2024" / "h_36.parquet").query("TYPEHUGQ == 1 and NP > 0")
    assert (
        counts.tolist()
        == pd.crosstab(homes.TEN, homes.NP.clip(upper=7)).to_numpy().ravel().tolist()
    )
