import numpy as np
import pandas as pd
import pytest
from drafts import ROWS, init, people
from hypothesis import given, settings
from hypothesis import strategies as st

from popbench.datasets.drafting.columns import Column
from popbench.datasets.drafting.features import draft_feature

RNG = np.random.default_rng(1)
AGES, HOURS = RNG.integers(16, 90, ROWS), RNG.integers(1, 70, ROWS)
INCOMES = RNG.lognormal(10, 0.8, ROWS).round()
DAYS = pd.Timestamp("2023-11-01") + pd.to_timedelta(RNG.integers(0, 120, ROWS), "D")


def drafted(name, values):
    cells = pd.Categorical([str(value).removesuffix(".0") for value in values])
    return draft_feature(Column(pd.DataFrame({name: cells}), name))


def with_codes(values, codes, each=12):
    return [*np.repeat(codes, each), *values[len(codes) * each :]]


@pytest.mark.parametrize(
    ("name", "amounts", "codes", "each"),
    [
        ("age", AGES, [999], 18),
        ("edad", AGES, [98, 99], 2),
        ("age", AGES, [999], 1),
        ("Alter", AGES, [-9, -1], 12),
        ("age", RNG.integers(0, 99, ROWS), [99], 60),
        ("hours", HOURS, [-8, -1], 30),
        ("hours", [*HOURS[1:], 0], [-2, -1, 997, 998], 12),
        ("q7", HOURS, [77, 88, 99], 12),
        ("q7", HOURS, [500], 12),
        ("income", INCOMES, [9999998, 9999999], 12),
        ("income", INCOMES, [99999], 20),
        ("income", INCOMES - 9000, [-9999999, -1], 20),
        ("bmi", RNG.normal(26, 4, ROWS).round(1), [-99, 999.9], 3),
    ],
)
def test_codes_for_no_answer_are_values_of_their_own(name, amounts, codes, each):
    feature = drafted(name, with_codes(amounts, codes, each))
    assert [float(value) for value in feature.values] == codes
    assert len(feature.bins) > 5


@pytest.mark.parametrize(
    ("name", "amounts"),
    [
        ("age", RNG.integers(0, 100, ROWS)),
        ("income", INCOMES),
        ("profit", INCOMES - 20_000),
        ("score", RNG.integers(-50, 100, ROWS)),
        ("hours", with_codes(RNG.integers(1, 100, ROWS), [40, 55, 90], 60)),
        ("income", with_codes(INCOMES, [9900, 99000])),
        ("age", with_codes(AGES, [95])),
        ("points", RNG.integers(700, 1000, ROWS)),
    ],
)
def test_ordinary_amounts_are_not_taken_for_codes(name, amounts):
    assert drafted(name, amounts).values == []


@pytest.mark.parametrize(
    ("amounts", "share"), [(INCOMES // 50, 0.6), (INCOMES / 997, 0.9), (INCOMES - 15_000, 0.08)]
)
def test_a_common_zero_is_a_value_of_its_own(amounts, share):
    benefit = np.where(np.arange(ROWS) < share * ROWS, 0, amounts)
    labels = init(people(benefit=benefit)).labels("benefit")
    assert np.array_equal(labels == "0", benefit == 0)
    assert len(set(labels)) > 5


@pytest.mark.parametrize(
    "form",
    [
        *["%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%Y%m%d%H%M", "%Y-%m-%d", "%Y/%m/%d %H:%M"],
        *["%d.%m.%Y", "%m/%d/%y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%d de %B de %Y"],
        "%Y年%m月%d日",
    ],
)
def test_dates_are_known_as_dates(form):
    texts = with_codes([day.strftime(form).lstrip("0") for day in DAYS], ["99999999"])
    assert "dates" in drafted("v12", texts).reason


def test_dates_as_days_or_seconds_need_a_name_that_says_so():
    days, seconds = (DAYS - pd.Timestamp("1899-12-30")).days, DAYS.as_unit("s").astype("int64")
    assert "dates" in drafted("fecha_entrevista", days).reason
    assert "dates" in drafted("submitted_at", seconds).reason
    assert drafted("income", days).bins


def test_months_are_listed_and_not_binned():
    months = pd.period_range("2020-01", periods=40, freq="M").strftime("%Y%m").tolist()
    assert drafted("period", months * 15).values == months


@pytest.mark.parametrize(
    "ages", [np.log(AGES).round(4), AGES / 10, (AGES - 50) / 20, AGES * 12, AGES / 100]
)
def test_a_log_or_scaled_age_gets_bins_that_fit_it(ages):
    people_in_bins = np.histogram(ages, drafted("age", ages).bins)[0]
    assert people_in_bins.min() > 0 and people_in_bins.max() < ROWS / 4


def test_an_age_in_years_gets_the_usual_bands():
    assert drafted("Âge", AGES).bins == [0, 18, 25, 35, 45, 55, 65, 75, np.inf]


OWN_WORDS = ["back at college", "carer for Dad", "Elm Road bakery", "knee operation"]


@pytest.mark.parametrize(
    ("name", "rest"),
    [("why", ""), ("p12", "NA"), ("motivo_otro", "no aplica"), ("q5", "-1")],
)
def test_write_in_answers_are_never_listed(name, rest):
    answers = [*OWN_WORDS, *["ill"] * 9, *["retired"] * 7]
    result = init(people(**{name: answers + [rest] * (ROWS - len(answers))}))
    assert "write-in" in result.left_out[name]
    assert not any(words in result.text + result.printed for words in OWN_WORDS)


def test_a_question_that_few_are_asked_is_kept():
    answers = ["army"] * 20 + ["navy"] * 9 + ["air force"] * 6
    assert drafted("service", answers + [""] * 500).values == ["air force", "army", "navy"]


@pytest.mark.parametrize(
    "name", ["PWGTP", "perwt", "PONDERA", "WTSSALL", "FinalWeight", "factor_expansión", "phrf"]
)
def test_the_one_survey_weight_is_used(name):
    weights = RNG.lognormal(4, 0.6, ROWS).round()
    result = init(people(**{name: weights, "WGTP": weights + 1, "PWGTP7": weights - 50}))
    assert result.dataset.weight.column == name
    assert list(result.dataset.features) == ["sex"]
    assert result.dataset.weight.bins[-1] not in weights
    assert result.population().weight.sum() == weights.sum()


@pytest.mark.parametrize(
    "columns",
    [
        {"PONDERA": HOURS * 30, "WTSSALL": HOURS / 33},
        {"peso": HOURS * 30},
        {"xrwght": HOURS * 30},
        {"v17": HOURS / HOURS.mean()},
        {"perwt": ["", *HOURS[1:]]},
    ],
)
def test_a_doubtful_weight_is_named_and_is_no_feature(columns):
    result = init(people(**columns))
    assert result.dataset.weight is None and list(result.dataset.features) == ["sex"]
    assert all(name in result.warnings for name in columns) and "--weight" in result.warnings


def test_a_weight_of_any_name_is_pointed_out_and_can_be_chosen():
    frame = people(v1028=INCOMES / 100, income=INCOMES)
    assert "If v1028 is a survey weight" in init(frame).printed
    dataset = init(frame, "--weight", "V1028").dataset
    assert dataset.weight.column == "v1028" and list(dataset.features) == ["sex", "income"]


def test_a_bodys_weight_is_a_feature():
    frame = people(weight=AGES + 40, height=HOURS + 130, birth_weight=INCOMES // 10)
    assert list(init(frame).dataset.features) == ["sex", "weight", "height", "birth_weight"]


def test_named_features_are_kept_whatever_they_look_like():
    frame = people(weight=AGES + 40, county_code=np.arange(ROWS) % 150, age=AGES)
    dataset = init(frame, "--feature", "weight", "--feature", "county_code").dataset
    assert list(dataset.features) == ["weight", "county_code"]
    assert len(dataset.features["county_code"].values) == 150


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_missing_codes_come_from_the_file(suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = people(age=with_codes(AGES, [120]), job=np.arange(ROWS) % 30 + 1)
    labels = {
        "sex": {1: "Male", 2: "Female", 3: "Other"},
        "age": {89: "89 or older", 120: "Refused"},
        "job": {code: f"Job {code}" for code in range(1, 31)},
    }
    write = getattr(pyreadstat, f"write_{suffix}")
    write(frame, f"people.{suffix}", variable_value_labels=labels)
    features = init(None, path=f"people.{suffix}").dataset.features
    assert features["sex"].labels == {"1": "Male", "2": "Female", "3": "Other"}
    assert (features["age"].values, features["age"].labels) == (["120"], {"120": "Refused"})
    assert len(features["job"].values) == 30 and not features["job"].bins


def test_a_declared_missing_code_stands_apart_even_among_the_amounts():
    pyreadstat = pytest.importorskip("pyreadstat")
    pyreadstat.write_sav(people(hours=HOURS), "people.sav", missing_ranges={"hours": [33]})
    assert init(None, path="people.sav").dataset.features["hours"].values == ["33"]


def test_what_was_inferred_from_the_file_is_pinned():
    frame = people(rent=INCOMES / 100 + 0.5, town=np.tile(["Köln", "Bonn"], ROWS // 2))
    frame.to_csv("people.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    source = init(None).dataset.source
    assert (source.separator, source.decimal) == (";", ",")
    frame.assign(town=np.tile(["Łódź", "Płock"], ROWS // 2)).to_csv(
        "people.csv", index=False, encoding="cp1250"
    )
    dataset = init(None, "--encoding", "cp1250").dataset
    assert (dataset.source.encoding, dataset.features["town"].values[0]) == ("cp1250", "Płock")


@settings(max_examples=25)
@given(
    st.lists(st.floats(-1e12, 1e12) | st.integers(-9, 999), min_size=30, max_size=60, unique=True),
    st.sampled_from(["income", "age"]),
)
def test_drafted_bins_rise_and_hold_every_number(numbers, name):
    feature = drafted(name, numbers * 2)
    assert feature.bins == sorted(set(feature.bins))
    for number in set(numbers) - set(map(float, feature.values)):
        assert feature.bins[0] <= number < feature.bins[-1]
