import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drafts import init, people

import popbench
from popbench.cli import main
from popbench.datasets.codebooks import read_codebook

PLAIN = """column,value,label
region,n,North
,s,South
,e,East
,w,West
sex,1,Male
sex,2,Female
age,0,Under 1 year
age,1..99,
income,-5000..999999,
income,0,None
income,(blank),Not asked
PWGTP,1..9999,
"""
PUMS = """NAME,region,C,1,"Region"
VAL,region,C,1,"n","n","North"
VAL,region,C,1,"s","s","South"
VAL,region,C,1,"e","e","East"
VAL,region,C,1,"w","w","West"
NAME,SEX,C,1,"Sex"
VAL,SEX,C,1,"1","1","Male"
VAL,SEX,C,1,"2","2","Female"
NAME,AGE,N,2,"Age"
VAL,AGE,N,2,0,0,"Under 1 year"
VAL,AGE,N,2,1,99,"1 to 99 years (Top-coded)"
NAME,INCOME,N,6,"Income, past 12 months"
VAL,INCOME,N,6,bbbbbb,bbbbbb,"Not asked"
VAL,INCOME,N,6,0,0,"None"
VAL,INCOME,N,6,-5000,-1,"Loss"
VAL,INCOME,N,6,1,999999,"$1 to $999999"
NAME,PWGTP,N,5,"Person's weight"
VAL,PWGTP,N,5,1,9999,"Integer weight of person"
NAME,hh,C,13,"Serial number"
VAL,hh,C,13,"2023GQ0000001","2023GQ9999999","GQ Unique identifier"
"""
NIST = json.dumps(
    {
        "region": {"values": {"n": "North", "s": "South", "e": "East", "w": "West"}},
        "sex": {"description": "Sex", "values": {"1": "Male", "2": "Female"}},
        "age": {"values": {"min": 0, "max": 99}},
        "income": {"values": {"": "Not asked", "min": -5000, "max": 999999}},
        "PWGTP": {"values": {"min": 1, "max": 9999}},
        "note": {"description": "Listed elsewhere"},
    }
)


def survey(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    income = np.where(rng.random(rows) < 0.2, np.nan, rng.integers(-500, 90_000, rows))
    return people(
        rows,
        seed,
        age=rng.integers(0, 100, rows),
        income=income,
        PWGTP=rng.integers(1, 300, rows),
        hh=np.arange(rows),
        note=rng.choice(["a", "b"], rows),
    )


def with_codebook(frame, text=PLAIN, *flags):
    Path("codebook").write_text(text, encoding="utf-8", newline="")
    return init(frame, "--codebook", "codebook", *flags)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PUMS,
        NIST,
        "\ufeffsep=,\n" + PUMS.replace("\n", "\r\n"),
        PLAIN.replace(",", ";").title(),
    ],
    ids=["plain", "pums", "nist", "pums from Windows", "plain from a spreadsheet"],
)
def test_each_form_gives_the_same_public_domains(text):
    result = with_codebook(survey(), text)
    dataset = result.dataset
    assert dataset.domains == "public" and list(dataset.features) == ["sex", "age", "income"]
    assert [region.lower() for region in dataset.hierarchy[0].values] == ["n", "s", "e", "w"]
    assert dataset.features["sex"].labels == {"1": "Male", "2": "Female"}
    assert dataset.features["age"].bins == [0, 5, 18, 25, 35, 45, 55, 65, 75, 100]
    income = dataset.features["income"]
    assert (income.bins[:2], income.bins[-1], income.values) == ([-5000, 0], 1e6, ["0"])
    assert (dataset.weight.bins[0], dataset.weight.bins[-1]) == (1, 9999)
    assert result.population().schema.features[2].titles[-1].lower() == "not asked"


@pytest.mark.parametrize(
    ("description", "title"),
    [("Person's gender", "Gender"), ("Mother's gender", "Mother's gender"), ("Long " * 30, None)],
)
def test_a_short_description_becomes_the_title(description, title):
    result = with_codebook(survey(), NIST.replace('"Sex"', json.dumps(description)))
    assert result.dataset.features["sex"].title == title


def test_a_public_draft_is_the_same_whatever_the_rows():
    usual = survey()
    others = [
        survey(3, seed=1),
        usual.assign(sex=1, income=np.nan, region="w", PWGTP=9999),
        usual.assign(age=usual.region.map({"n": 1, "s": 2, "e": 99}), note=range(600)),
        pd.concat([usual] * 3),
    ]
    texts = {with_codebook(frame, PLAIN, "--household", "hh").text for frame in [usual, *others]}
    assert len(texts) == 1 and "domains: public" in texts.pop()


@pytest.mark.parametrize(
    ("change", "text", "flags", "cause"),
    [
        ({"sex": [9, *[1] * 599]}, PLAIN, "", "lacks values of sex, such as '9'"),
        ({"age": [None, *[1] * 599]}, PLAIN, "", "lacks values of age, such as blank"),
        ({"age": [999, *[1] * 599]}, PLAIN, "", "lacks values of age, such as '999'"),
        ({"region": "x"}, PLAIN, "", "does not list every region"),
        ({}, PLAIN.replace("PWGTP", "other"), "", "no range for the weight"),
        ({}, PLAIN, "--region region --region note", "which note lies in which region"),
        ({"region": "n", "hh": np.arange(600) // 30}, PLAIN, "--household hh", "`max_size`"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_anything_taken_from_the_rows_keeps_the_draft_private(change, text, flags, cause):
    result = with_codebook(survey().assign(**change), text, *flags.split())
    assert result.dataset.domains == "from_data" and cause in result.printed


def test_a_public_list_gives_nested_regions_and_the_private_file_is_no_such_list(capsys):
    Path("list.csv").write_text("region,note\n" + "".join(f"{r},a\n{r},b\n" for r in "nsew"))
    levels = ["--region", "region", "--region", "note", "--region-list"]
    result = with_codebook(survey(), PLAIN, *levels, "list.csv")
    assert result.dataset.domains == "public"
    assert result.population().schema.hierarchy.n_leaves == 8
    command = ["init", "people.csv", "--codebook", "codebook", "--out", "b.yaml", *levels]
    assert main([*command, "people.csv"]) == 1
    assert "is the private" in capsys.readouterr().err


def test_bins_and_top_codes_of_a_plain_codebook():
    text = (
        PLAIN + 'hours,1..98,\nhours,99,99 or more\nq,1..98,\nq,99,Refused\nrent,"[0, 500)",Low\n'
    )
    text += 'rent,"[500, inf)",High\n'
    features = with_codebook(survey().assign(hours=99, q=99, rent=700), text).dataset.features
    assert features["hours"].bins[-2:] == [99, 100] and not features["hours"].values
    assert features["q"].labels == {"99": "Refused"}
    assert features["rent"].labels == {"[0, 500)": "Low", "[500, inf)": "High"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "no column 'column'"),
        ("column,value,label\n", "describes no column"),
        ("column,value\nage,9..1\n", "line 2: the range from 9 to 1 is empty"),
        ("column,value,label\nsex,1,a\nsex,1,b\n", "line 3: '1' is given a second label"),
        (NIST[:-20], "not valid JSON"),
        ("[1]", "not a mapping"),
        ('{"age": {"values": {"min": "low", "max": 3}}}', "under 'age'"),
        (PUMS[:60], "line 3: it is not a whole NAME or VAL row"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_codebook_is_named(text, cause):
    Path("codebook").write_text(text)
    with pytest.raises(popbench.PopbenchError, match=f"codebook.*{cause}"):
        read_codebook("codebook")


def test_the_nist_excerpt_goes_to_a_weighted_release_for_publication(real_data):
    data, codebook = (real_data / "nist" / n for n in ("national2019.csv", "data_dictionary.json"))
    init(None, "--region", "PUMA", "--codebook", str(codebook), path=data)
    release = "release study.yaml --workload tables --mechanism topdown_tables --epsilon 10 --out r"
    assert main(release.split()) == 0
    assert json.loads(Path("r/guarantee.json").read_text())["for_publication"] is True
    table = pd.read_csv("r/tables/AGEP_by_SEX.csv").query("level == 0 and AGEP == 'Total'")
    truth = pd.read_csv(data).groupby("SEX").PWGTP.sum()
    released = table.set_index("SEX")["count"][["Male", "Female"]]
    assert np.allclose(released, truth, rtol=0.1)
