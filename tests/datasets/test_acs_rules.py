import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import popbench
from popbench.config.dataset import DatasetConfig, SimulatedSource
from popbench.config.loading import parse_config
from popbench.data.labels import bin_edges
from popbench.datasets.acs.recipes import with_recipe
from popbench.datasets.acs.simulator import simulate_state
from popbench.datasets.schemas import build_schema

AGES = {"bins": [0, 1, 3, 5, 15, 16, 17, 51, 100]}
COLUMNS_2024 = (
    "AGEP SEX CIT NATIVITY LANX ENG SCHL FOD1P MAR FER ESR INDP OCCP COW WKHP WKWN JWMNP JWTRNS "
    "PINCP WAGP HICOV PRIVCOV PUBCOV DIS DEAR DEYE DREM DPHY MIL"
)


def schema_of(features=None, **source):
    source = {"kind": "simulated", "rules": True, **source}
    dataset = DatasetConfig(source=source, features=features or {})
    return build_schema(with_recipe(dataset, dataset.source))


def broken(schema, raw):
    """The rules that some raw row satisfies, judged on the Census's numbers."""

    def holds(feature, codes):
        values = raw[feature.name.upper()].to_numpy(dtype=float, na_value=np.nan)
        found = np.zeros(len(raw), dtype=bool)
        for label in (feature.labels[code] for code in codes):
            if edges := bin_edges(label):
                found |= (edges[0] <= values) & (values < edges[1])
            else:
                found |= values == float(label) if label else np.isnan(values)
        return found

    return [
        rule.text
        for rule in schema.impossible
        if np.all([holds(schema.features[f], codes) for f, codes in rule.query], axis=0).any()
    ]


def is_ruled_out(schema, **labels):
    names = [feature.name for feature in schema.features]
    person = {
        names.index(n): schema.features[names.index(n)].labels.index(v) for n, v in labels.items()
    }
    return any(all(person.get(f) in codes for f, codes in r.query) for r in schema.impossible)


@pytest.fixture(scope="module")
def simulated():
    return simulate_state(SimulatedSource(people_per_state=5000, year=2024), "NY")


def test_the_rules_are_opt_in_and_join_the_users_own():
    assert schema_of(rules=False).impossible == ()
    block = {"source": {"rules": True, "people_per_state": 50}, "impossible": [{"ESR": 5}]}
    study = parse_config({"datasets": {"sim_state": block}}, "test")
    rules = popbench.load_population(study, "sim_state").schema.impossible
    assert rules[0].text == "{ESR: 5}" and rules[1:] == schema_of().impossible


def test_what_is_ruled_out_follows_the_bins():
    decades = schema_of()
    assert is_ruled_out(decades, AGEP="[0, 10)", MAR="1")
    assert not is_ruled_out(decades, AGEP="[10, 20)", MAR="1")
    assert is_ruled_out(decades, PINCP="", MAR="1")
    assert is_ruled_out(decades, AGEP="[20, 30)", ESR="")
    assert is_ruled_out(decades, LANX="2", ENG="1") and is_ruled_out(decades, SEX="1", FER="2")
    assert not is_ruled_out(decades, AGEP="[50, 60)", FER="2")
    finer = schema_of({"agep": AGES, "MAR": {"values": [1, 2, 3, 4, 5]}})
    assert is_ruled_out(finer, agep="[5, 15)", MAR="1")
    assert not is_ruled_out(finer, agep="[15, 16)", MAR="1")
    assert is_ruled_out(schema_of(without=["AGEP"]), SCHL="", ESR="1")


@settings(max_examples=25)
@given(st.data())
def test_no_simulated_person_breaks_a_rule_however_features_are_binned(simulated, data):
    columns = [name for name in COLUMNS_2024.split() if name in simulated]
    features = {}
    for name in data.draw(st.lists(st.sampled_from(columns), min_size=6, unique=True)):
        halves = data.draw(st.sets(st.integers(0, 110 if name == "AGEP" else 26), max_size=12))
        edges = [-np.inf, *(half / 2 for half in sorted(halves)), np.inf]
        features[name] = {"bins": edges, "missing": True}
    assert broken(schema_of(features), simulated) == []


def test_no_real_person_breaks_a_rule(real_data, simulated):
    raw = pd.read_parquet(real_data / "acs2024" / "p_36.parquet").astype({"STATE": int})
    finest = {name: {"bins": [-np.inf, *range(60), np.inf], "missing": True} for name in raw}
    finest = schema_of({name: finest[name] for name in COLUMNS_2024.split()})
    assert len(finest.impossible) > 40
    assert broken(finest, raw.head(40_000)) == []
    assert broken(schema_of(), raw) == broken(schema_of(), simulated) == []
    assert broken(schema_of(), raw.head(5000).assign(MAR=1))
