"""A release says no more, and no less, than is true."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from offices import (
    DATASET,
    as_printed,
    make_people,
    query,
    read,
    recount,
    release,
    stated,
    write_study,
)

import popbench
from popbench.cli import main
from popbench.privacy.budget import epsilon_for, rho_for
from popbench.release import publication

ACCOUNT = {"total_budget": {"epsilon": 3, "file": "spent.json"}}
PLUG_INS = """
import numpy as np
import popbench

class Copy(popbench.Mechanism):
    def run(self, population, workload, ledger, rng):
        return popbench.SyntheticRecords(population)

class Token(Copy):
    def run(self, population, workload, ledger, rng):
        ledger.gaussian(np.array([len(population)]), ledger.total, "a token")
        return super().run(population, workload, ledger, rng)

class Honest(popbench.Mechanism):
    def counts(self, exact, ledger, rng):
        return ledger.gaussian(exact, ledger.total, "sex by region").counts

    def run(self, population, workload, ledger, rng):
        schema = population.schema
        noisy = self.counts(population.marginal([0, schema.region_column]), ledger, rng).clip(0)
        sex, region = (part.ravel().repeat(noisy.ravel()) for part in np.indices(noisy.shape))
        others = [rng.integers(0, size, len(sex)) for size in schema.sizes[1:]]
        made = popbench.SyntheticRecords(type(population)(schema, np.array([sex, *others]), region))
        made.cautions = ("Ages rest wholly on a model.",)
        return made

class OwnNoise(Honest):
    def counts(self, exact, ledger, rng):
        return exact + rng.integers(-3, 4, exact.shape)

class Both(Honest):
    def counts(self, exact, ledger, rng):
        super().counts(exact, ledger, rng)
        return exact + rng.integers(-3, 4, exact.shape)
"""
WEIGHT = {"weight": {"column": "w", "bins": [1, 5, 10]}}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_plug_in(name, tables=("sex",), **dataset):
    write_study(list(tables), make_people().assign(w=3), **dataset)
    Path("plug_ins.py").write_text(PLUG_INS)
    study = yaml.safe_load(Path("study.yaml").read_text())
    study["mechanisms"]["own"] = {"kind": f"plug_ins.py:{name}"}
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


def cover():
    rows = openpyxl.load_workbook("out/tables.xlsx")["About"].values
    return " ".join(str(cell) for row in rows for cell in row if cell)


def charges():
    return json.loads(Path("spent.json").read_bytes())["releases"]


@pytest.mark.parametrize("dataset", [{}, WEIGHT])
@pytest.mark.parametrize("name", ["Copy", "Token", "OwnNoise", "Both"])
def test_noise_that_is_not_the_ledgers_gives_no_guarantee(name, dataset, capsys):
    """What popbench itself pays for weights and means must not vouch for the mechanism."""
    with_plug_in(name, [{"by": ["sex"], "mean": "age"}], **dataset)
    assert release("own") == 1
    assert "a guarantee that it does not have" in capsys.readouterr().err
    assert release("own", "--allow-no-guarantee", "--seed", "1") == 0
    assert (stated()["accounting"], stated()["epsilon"]) == ("none", None)


@pytest.mark.parametrize("dataset", [{}, WEIGHT, {"exact_totals": "state"}])
def test_an_honest_plug_in_keeps_its_guarantee_and_its_word_reaches_the_cover(dataset):
    with_plug_in("Honest", **dataset)
    assert release("own") == 0
    assert stated()["for_publication"]
    assert "Ages rest wholly on a model." in stated()["notes"]
    assert "Ages rest wholly on a model." in cover() and "asked for 'sex'" in cover()


def test_the_cover_names_what_was_measured_and_warns_of_the_rest(capsys):
    write_study(["age by sex"])
    assert release("mst", "--seed", "1") == 0
    names = ["sex", "age", "job", "pay", "county"]
    pairs = [e["purpose"].split()[1::2] for e in stated()["ledger"] if " × " in e["purpose"]]
    assert len(pairs) == 4
    for text in (cover(), " ".join(stated()["notes"])):
        assert all(f"'{names[int(a)]} by {names[int(b)]}'" in text for a, b in pairs)
        assert "comes from a model" in text and "standard errors" in text
    capsys.readouterr()
    query("job by pay")
    assert "comes from a model" in capsys.readouterr().out


@pytest.mark.parametrize(
    "saved",
    [
        lambda people: people,
        lambda people: people.sample(frac=1, random_state=0)[["county", "sex", "state"]],
        lambda people: people[["state", "county"]],
    ],
)
def test_the_private_rows_are_no_list_of_regions(saved):
    people = make_people()
    levels = [{"column": name, "file": "regions.csv"} for name in ("state", "county")]
    config = {**DATASET, "hierarchy": levels, "tables": ["sex"]}
    saved(people).to_csv("regions.csv", index=False)
    with pytest.raises(popbench.PopbenchError, match="must be public"):
        popbench.publish(people, config, epsilon=1, mechanism="topdown_zcdp")
    people[["state", "county"]].drop_duplicates().to_csv("regions.csv", index=False)
    made = popbench.publish(people, config, epsilon=1, mechanism="topdown_zcdp")
    assert made.guarantee["for_publication"]


def test_the_account_prints_the_figure_that_holds_and_fixes_what_is_exact(capsys):
    write_study(["sex"], exact_totals="state", **ACCOUNT)
    assert [release("topdown_zcdp", out=name) for name in "ab"] == [0, 0]
    holds = epsilon_for(2 * 2 * rho_for(1, 1e-9), 1e-9)
    assert f"holds for all its releases is ε = {holds:.4g}" in capsys.readouterr().out
    write_study(["sex"], exact_totals="county", **ACCOUNT)
    assert release("topdown_zcdp") == 1 and "fixed what is exact" in capsys.readouterr().err
    people = make_people()
    finer = [{"column": "state", "values": ["01", "02", "03"]}]
    people["state"] = people.county
    write_study(["sex"], people, exact_totals="state", hierarchy=finer, **ACCOUNT)
    assert release("topdown_zcdp") == 1 and "other regions" in capsys.readouterr().err
    write_study(["sex"], **ACCOUNT)
    assert release("topdown_zcdp") == 0 and len(charges()) == 3


@pytest.mark.parametrize(
    ("mechanism", "factor"), [("topdown_zcdp", 2), ("topdown_tables", 2), ("mst", 4)]
)
def test_replacing_a_person_costs_twice_rho_only_where_counts_alone_are_measured(mechanism, factor):
    write_study(["sex"], exact_totals="state")
    assert release(mechanism) == 0
    assert stated()["exact_totals"]["rho"] == pytest.approx(factor * stated()["rho"])


def test_the_cover_owns_up_to_exact_weights_answers_and_the_unlucky_few(capsys):
    people = make_people().assign(w=3)
    people.loc[0, "w"] = 500
    write_study(["sex"], people, exact_totals="state", **WEIGHT)
    assert release("topdown_zcdp", epsilon=20) == 0
    assert "outside its bins" in capsys.readouterr().err
    assert "person's weight exactly" in cover()
    assert "person's answers" in cover() and "all but certain about an unlucky few" in cover()


@pytest.mark.parametrize("mechanism", ["independent", "topdown_zcdp"])
@pytest.mark.parametrize(("others", "printed"), [([], "(blank)"), (["(blank)"], "(blank)_")])
def test_a_region_without_a_code_can_be_told_from_its_parent(mechanism, others, printed):
    people = make_people()
    people.loc[people.state == "n", "county"] = ""
    counties = {"column": "county", "values": {"n": ["", *others], "s": ["01", "03"]}}
    write_study(["sex"], people, hierarchy=[DATASET["hierarchy"][0], counties])
    assert release(mechanism, epsilon=100) == 0
    table = read("out/tables/sex.csv")
    assert stated()["adds_up"] and not table.duplicated(["state", "county", "sex"]).any()
    found = table.set_index(["state", "county", "sex"])["count"]["n", printed, "Total"]
    assert found == pytest.approx((people.state == "n").sum(), abs=3)
    assert query("sex").equals(table)
    sheet = openpyxl.load_workbook("out/tables.xlsx")["sex"]
    assert ("n", printed) in [row[:2] for row in sheet.values]


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_release_that_is_not_written_is_not_charged(fault, monkeypatch, capsys):
    def fail(*_):
        assert len(charges()) == 2, "nothing may be on the disk uncharged"
        raise fault

    write_study(["sex"], **ACCOUNT)
    assert release("topdown_zcdp", out="first") == 0
    kept = charges()
    monkeypatch.setattr(publication, "write_workbook", fail)
    assert release("topdown_zcdp") != 0
    assert charges() == kept and "withdrawn" in capsys.readouterr().out
    assert not list(Path().glob("*out"))


def test_one_count_has_one_interval():
    old = {"name": "old", "by": ["age"], "universe": {"age": ">=65"}}
    median = {"name": "t", "by": ["sex"], "median": "age", "margins": False}
    write_study(["age", old, "age by sex", median], make_people(40))
    assert release("topdown_tables", "--margins", "--seed", "1") == 0
    keys, rows = ["state", "county", "age", "sex"], []
    for name in ("age", "old", "age_by_sex", "t"):
        table = read(f"out/tables/{name}.csv")
        assert query(name).equals(table) and table["count"].between(table.low, table.high).all()
        rows.append(table.replace({"age": {"Total": "[65, 100)"}}) if name == "old" else table)
    listed = read("out/counts.csv")
    listed = listed[listed["query"].str.startswith("age = ")]
    rows.append(listed.assign(age=listed["query"].str.removeprefix("age = ")))
    counts = pd.concat(rows).fillna({"age": "Total", "sex": "Total"}).groupby(keys)
    assert counts.size().max() == 5 and (counts[["low", "high"]].nunique() == 1).all(axis=None)


@pytest.mark.parametrize(
    "wrong", [{"epsilon": "abc"}, {"epsilon": None}, {"seed": "x"}, {"cores": "2"}]
)
def test_an_argument_of_the_wrong_kind_is_a_plain_error(wrong):
    arguments = {"epsilon": 1, "mechanism": "topdown_zcdp", **wrong}
    with pytest.raises(popbench.PopbenchError, match=next(iter(wrong))):
        popbench.publish(make_people(), {**DATASET, "tables": ["sex"]}, **arguments)


@pytest.mark.parametrize("keep", [0, 10, 500, -30, "other arrays"])
def test_cut_off_margins_are_a_plain_error_even_if_their_checksum_fits(keep, capsys):
    shutil.copytree(Path(__file__).parents[1] / "promises/stored_release_v1/with_tables", "out")
    margins, about = Path("out/margins.npz"), stated()
    if keep == "other arrays":
        np.savez(margins, other=np.zeros(2))
    else:
        margins.write_bytes(margins.read_bytes()[:keep])
    about["files"][margins.name] = hashlib.sha256(margins.read_bytes()).hexdigest()
    Path("out/guarantee.json").write_text(json.dumps(about))
    assert main(["query", "out", "--table", "pay by job", "--out", "asked.csv"]) == 1
    assert "margins.npz is not as popbench wrote it" in capsys.readouterr().err


@pytest.mark.parametrize("size", [300, 6000])
def test_the_rows_of_a_median_without_totals_have_intervals_that_cover(size):
    people, covered = make_people(size), []
    config = {**DATASET, "tables": [{"by": ["sex"], "median": "age", "margins": False}]}
    for seed in range(6):
        made = popbench.publish(
            people, config, epsilon=1, mechanism="topdown_tables", margins=True, seed=seed
        )
        (table,) = made.tables.values()
        truth = recount(table, as_printed(people), ["sex"])
        covered += list((table.low <= truth) & (truth <= table.high))
    assert np.mean(covered) >= 0.9
