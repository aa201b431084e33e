"""Simulated households in the Census's raw layout. No figure here describes real people."""

from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import SimulatedSource
from popbench.datasets.acs.pums_files import (
    FIRST_YEAR_OF_2020_PUMAS,
    NY_COUNTY_OF_PUMA_2010,
    NY_PUMA_GROUPS_2020,
    column_in_year,
    person_file,
)
from popbench.datasets.acs.recipes import states_of
from popbench.datasets.states import STATE_CODES
from popbench.io.files import atomic_path
from popbench.seeding import generator

Columns = dict[str, np.ndarray]
_GROUP_QUARTERS_SHARE = 0.08


def write_simulated_files(source: SimulatedSource, folder: str | Path) -> None:
    for state in states_of(source):
        with atomic_path(person_file(folder, source.year, state)) as scratch:
            simulate_state(source, state).to_csv(scratch, index=False, lineterminator="\n")


def simulate_state(source: SimulatedSource, state: str) -> pd.DataFrame:
    rng = generator("simulator", source.seed, source.year, state)
    people = source.people_per_state
    if len(states_of(source)) > 1:
        people = max(1, round(people * rng.lognormal(-0.25, 0.7)))
    homes = _households(_pumas(state, source.year), people, rng)
    home = np.repeat(np.arange(people), homes["size"])[:people]
    traits = {name: values[home] for name, values in homes.items()}
    traits["order"] = np.arange(people) - np.searchsorted(home, home) + 1
    columns = _origins(traits, rng)
    columns |= _school_and_work(traits, columns, rng)
    columns |= _health(traits, columns, rng)
    kinds = np.where(traits["quarters"], "GQ", "HU")
    frame = pd.DataFrame(
        {
            "RT": "P",
            "SERIALNO": [f"{source.year}{k}{n:07}" for k, n in zip(kinds, home, strict=True)],
            "SPORDER": traits["order"],
            "PUMA": [f"{puma:05}" for puma in traits["puma"]],
            "STATE": STATE_CODES[state],
            "PWGTP": rng.integers(5, 200, people),
            **{name: pd.array(values, dtype="Int64") for name, values in columns.items()},
        }
    )
    # As in the Census's files, group quarters come first.
    frame = frame.sort_values(["SERIALNO", "SPORDER"])
    return frame.rename(columns=lambda name: column_in_year(name, source.year))


def _pumas(state: str, year: int) -> np.ndarray:
    if state != "NY":
        return np.arange(100, 900, 100)
    if year >= FIRST_YEAR_OF_2020_PUMAS:
        return 100 * np.array(NY_PUMA_GROUPS_2020)
    return np.array([*NY_COUNTY_OF_PUMA_2010, 200, 300, 500, 800, 1000, 1300])


def _households(pumas: np.ndarray, n: int, rng: np.random.Generator) -> Columns:
    """More households than are needed; neighbouring PUMAs are alike."""
    area = np.unique(pumas // 100, return_inverse=True)[1]
    urban, wealth = rng.normal(rng.normal(0, 0.5, (2, 1)), 1, (2, area.max() + 1))
    weights = rng.lognormal(0, 0.5, len(pumas))
    place = rng.choice(len(pumas), n, p=weights / weights.sum())
    urban, wealth = urban[area[place]], 0.5 * wealth[area[place]] + rng.normal(0, 0.9, n)
    quarters = rng.random(n) < _GROUP_QUARTERS_SHARE
    foreign = _chance(urban - 1.8, rng)
    size = np.minimum(1 + rng.negative_binomial(2, np.where(foreign, 0.48, 0.62)), 14)
    minority = _chance(0.8 * urban - 0.4 * wealth + 1.5 * foreign - 1.2, rng)
    hispanic = _chance(0.5 * urban + 1.5 * foreign - 2.5, rng)
    return {
        "puma": pumas[place],
        "urban": urban,
        "wealth": wealth - quarters,
        "quarters": quarters,
        "foreign": foreign,
        "size": np.where(quarters, 1, size),
        "head_age": np.clip(rng.normal(57 - 3.0 * np.minimum(size, 5) - urban, 16), 18, 95),
        "race": np.where(minority, _pick(2, [40, 2, 0.2, 1, 25, 0.3, 15, 16], n, rng), 1),
        "origin": np.where(hispanic, _pick(2, [25, 20, 4, 15, *[2] * 19], n, rng), 1),
        "head_sex": rng.integers(1, 3, n),
        "married": rng.random(n) < 0.7,
    }


def _origins(traits: Columns, rng: np.random.Generator) -> Columns:
    n, order = len(traits["order"]), traits["order"]
    gap = np.select([order == 1, order == 2], [0, rng.normal(1, 4, n)], rng.normal(30, 6, n))
    age = np.floor(np.clip(np.abs(traits["head_age"] - gap), 0, 95))
    couple = traits["married"] & (traits["size"] > 1) & (order <= 2) & (age >= 18)
    once_married = _chance((age - 55) / 12, rng) & (age >= 18)
    abroad = traits["foreign"] & _chance((age - 15) / 8, rng)
    speaks_other = _chance(3.0 * traits["foreign"] + 2 * (traits["origin"] > 1) - 2.8, rng)
    sex = np.where(order == 2, 3 - traits["head_sex"], traits["head_sex"])
    sex = np.where(order > 2, rng.integers(1, 3, n), sex)
    return {
        "AGEP": age,
        "SEX": sex,
        "RAC1P": traits["race"],
        "HISP": traits["origin"],
        "CIT": np.where(abroad, 4 + _chance((40 - age) / 20, rng), _pick(1, [97, 1, 2], n, rng)),
        "NATIVITY": 1 + abroad,
        "ANC": _pick(1, [50, 28, 2, 20], n, rng),
        "MIG": _blank(age < 1, np.where(_chance((10 - age) / 18, rng), 3 - abroad, 1)),
        "LANX": _blank(age < 5, 2 - speaks_other),
        "ENG": _blank((age < 5) | ~speaks_other, 1 + rng.binomial(3, 0.1 + 0.25 * abroad)),
        "MAR": np.select([couple, once_married], [1, _pick(2, [4, 5, 1], n, rng)], 5),
        "FER": _blank(
            (sex == 1) | (age < 15) | (age > 50), 2 - _chance(couple - 2.5 - abs(age - 30) / 9, rng)
        ),
        "MIL": _blank(age < 17, np.where(_chance(age / 25 - 2.2 * sex - 2.5, rng), 2, 4)),
    }


def _school_and_work(traits: Columns, columns: Columns, rng: np.random.Generator) -> Columns:
    age = columns["AGEP"]
    n = len(age)
    skill = 0.7 * traits["wealth"] + rng.normal(0, 0.8, n)
    cuts = [-2.4, -2.1, -1.9, -1.7, -1.5, -1.3, -0.6, -0.5, -0.3, 0.1, 0.3, 1.1, 1.8, 2.1]
    school = np.minimum(10 + np.digitize(skill, cuts), np.maximum(age - 2, 1))
    works = _chance(2 + 0.5 * skill - ((age - 42) / 14) ** 2, rng) & (age >= 16)
    hours = np.where(_chance(0.2 * skill, rng), 40, np.clip(rng.normal(36, 14, n), 1, 99).round())
    transit = _chance(1.3 * traits["urban"] - 2, rng)
    travel = np.where(transit, _pick(2, [3, 6, 1], n, rng), 1)
    travel = np.where(_chance(0.4 * skill - 1.5, rng), _pick(9, [1, 4, 9, 1], n, rng), travel)
    minutes = np.clip(rng.lognormal(2.9 + 0.7 * transit, 0.6), 1, 150).round()
    income = np.where(works, hours * 1100, 16_000 * _chance((age - 45) / 10, rng))
    status = np.where(works, _pick(1, [96, 3.5, 0, 0.5], n, rng), 6)
    at_work = np.isin(status, [1, 4])
    return {
        "SCHL": _blank(age < 3, school),
        "ESR": _blank(age < 16, status),
        "COW": _blank(~works, _pick(1, [62, 10, 9, 4, 2, 7, 4, 0.5], n, rng)),
        "WKHP": _blank(~works, hours),
        "JWTRNS": _blank(~at_work, travel),
        "JWMNP": _blank(~at_work | (travel == 11), minutes),
        "PINCP": _blank(age < 15, (income * rng.lognormal(0.5 * skill, 0.5)).round(-2)),
        "POVPIP": _blank(
            traits["quarters"], np.minimum(350 * np.exp(0.8 * traits["wealth"]), 501).round()
        ),
    }


def _health(traits: Columns, columns: Columns, rng: np.random.Generator) -> Columns:
    age, wealth = columns["AGEP"], traits["wealth"]
    frailty = age / 28 - 0.4 * wealth + rng.normal(0, 1, len(age))
    hearing, sight, memory, other = (_chance(frailty - base, rng) for base in (5.5, 6, 5, 4.6))
    memory &= age >= 5
    disabled = hearing | sight | memory | other
    public = _chance(5.0 * (age >= 65) + disabled - wealth - 1.3, rng)
    return {
        "DEAR": 2 - hearing,
        "DEYE": 2 - sight,
        "DREM": _blank(age < 5, 2 - memory),
        "DIS": 2 - disabled,
        "PUBCOV": 2 - public,
        "HICOV": 2 - (public | _chance(2.6 + wealth - traits["foreign"], rng)),
    }


def _chance(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.logistic(size=len(log_odds)) < log_odds


def _pick(first: int, weights: list[float], n: int, rng: np.random.Generator) -> np.ndarray:
    return first + rng.choice(len(weights), n, p=np.array(weights) / sum(weights))


def _blank(where: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(where, np.nan, values)
