import itertools

import numpy as np
import pandas as pd
import pytest
from drafts import init, people

RNG = np.random.default_rng(2)


def panel(key, wave):
    first = people(200, **{key: RNG.permutation(200) * 7 + 1001})
    waves = [first.assign(**{wave: n}, works=RNG.integers(0, 2, 200)) for n in (1, 2, 3)]
    return pd.concat(waves).iloc[:-30]


def cells(count):
    grid = itertools.product("abcde", "fm", ["0-17", "18-64", "65+"], ["yes", "no"])
    frame = pd.DataFrame(grid, columns=["region", "sex", "age", "works"])
    return frame.assign(**{count: RNG.integers(100, 4000, len(frame))})


@pytest.mark.parametrize(
    ("key", "wave"), [("person_id", "year"), ("pidp", "v2"), ("folio", "ola"), ("v1", "v2")]
)
def test_a_panel_is_noticed(key, wave):
    result = init(panel(key, wave))
    assert "repeat" in result.warnings
    assert f"--household {key} --unit household" in result.warnings
    assert key not in result.dataset.features and "WARNING" in result.text


def test_the_advice_for_a_panel_protects_all_of_a_persons_rows():
    frame = panel("person_id", "year")
    assert "repeat" in init(frame, "--household", "person_id").warnings
    result = init(frame, "--household", "person_id", "--unit", "household")
    assert "repeat" not in result.warnings
    assert (result.dataset.unit, result.dataset.household.max_size) == ("household", 3)


def test_people_who_move_are_given_one_region_first():
    frame = panel("person_id", "year")
    assert "change region" not in init(frame).warnings
    assert "change region" in init(frame.assign(region=frame.year)).warnings


def test_households_are_pointed_out_and_are_no_panel():
    homes = people(400, hhid=np.arange(400))
    frame = pd.concat([homes.assign(pid=member) for member in (1, 2, 3)])
    assert "give `--household hhid`" in init(frame).printed
    assert init(frame, "--household", "hhid").warnings == ""


@pytest.mark.parametrize("count", ["count", "Freq", "OBS_VALUE", "Anzahl", "x9"])
def test_a_table_of_cells_is_noticed_and_read_with_its_count(count):
    frame = cells(count)
    noticed = init(frame)
    assert f"--count {count}" in noticed.warnings and count not in noticed.dataset.features
    result = init(frame, "--count", count)
    assert result.warnings == "" and f"{frame[count].sum():,} people" in result.printed
    assert np.array_equal(result.population().marginal([0]), frame.groupby("sex")[count].sum())


def test_empty_cells_give_their_regions_and_other_figures_are_no_features():
    frame = cells("n")
    frame.loc[frame.region == "e", "n"] = 0
    frame["share"] = (frame.n / frame.n.sum()).round(6)
    assert "--count n" in init(frame).warnings
    dataset = init(frame, "--count", "n").dataset
    assert dataset.hierarchy[0].values == list("abcde")
    assert list(dataset.features) == ["sex", "age", "works"]


@pytest.mark.parametrize("word", ["Total", "Yhteensä"])
def test_rows_of_totals_among_the_cells_are_pointed_out(word):
    frame = cells("n")
    totals = frame.groupby(["region", "age", "works"], as_index=False).n.sum().assign(sex=word)
    frame = pd.concat([frame, totals]).sort_values(["region", "age", "works"])
    assert f"'{word}' in sex" in init(frame, "--count", "n").warnings


@pytest.mark.parametrize("seed", range(2))
def test_ordinary_people_raise_no_warning(seed):
    rng = np.random.default_rng(seed)
    frame = people(
        900,
        seed,
        id=np.arange(900),
        n=rng.integers(0, 5, 900),
        year=rng.integers(2020, 2023, 900),
        age=rng.integers(0, 90, 900),
        income=rng.integers(0, 300, 900) * 100,
    )
    result = init(frame)
    assert result.warnings == ""
    assert list(result.dataset.features) == ["sex", "n", "year", "age", "income"]


def test_a_file_that_noise_will_swamp_gets_a_warning():
    frame = people(60, **{f"q{n}": RNG.integers(1, 6, 60) for n in range(29)})
    assert "60 rows are too few for 30 features" in init(frame).warnings


def test_regions_that_differ_in_case_are_one_and_others_get_a_warning():
    spellings = ["Kings", "Kings", "KINGS", "St. Louis", "St Louis", "Doña Ana", "Dona Ana", "Erie"]
    result = init(people(region=spellings * 75))
    population = result.population()
    counts = dict(zip(population.schema.hierarchy.leaves, population.marginal([1]), strict=True))
    assert counts["Kings",] == 225 and len(counts) == 6
    assert "'KINGS' as 'Kings'" in result.printed
    assert "'Dona Ana' and 'Doña Ana' count as two regions, as does 1 more" in result.warnings


def test_codes_that_need_quotes_are_listed_on_one_line():
    assert 'values: ["01", "02"]' in init(people(region=["01", "02"] * 300)).text
