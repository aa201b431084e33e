"""Derived features, the rules that follow from them, and invalid households."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

from households import survey_study, write_survey
from popbench.data.households import derive, household_faults, invalid_households, meets
from popbench.data.population import Population
from popbench.data.rules import Rules, rules_of
from popbench.data.schema import Schema
from popbench.datasets.schemas import build_schema
from popbench.datasets.sources import load_population


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    write_survey(folder := tmp_path_factory.mktemp("survey"))
    return load_population(survey_study(folder), "d")


def every_valid_member(schema):
    """The codes of all members of all households of up to four who keep the user's own rules."""
    own = [(r, a) for r in range(4) for a in range(4)]
    groups = [g for n in range(1, 5) for g in itertools.combinations_with_replacement(own, n)]
    rows = [(2 * i + t, *one, t) for i, g in enumerate(groups) for t in (0, 1) for one in g]
    home, *declared = np.array(rows).T
    codes = np.zeros((len(schema.features), len(home)), dtype=np.uint16)
    codes[:3] = declared
    codes = derive(schema, codes, home)
    stated = Rules(schema.sizes, [rule.query for rule in schema.impossible if not rule.implied])
    heads, outside = (np.bincount(home, codes[0] == relation) for relation in (0, 3))
    valid = np.where(outside > 0, np.bincount(home) == 1, heads == 1)
    return codes[:, (valid & (np.bincount(home, stated.first_broken(codes) >= 0) == 0))[home]]


@pytest.mark.parametrize("seed", range(4))
def test_implied_rules_exclude_no_member_of_a_valid_household(seed):
    rng = np.random.default_rng(seed)
    counted = [
        {},
        {"age": "<18"},
        {"age": "<65"},
        {"relation": [1, 2]},
        {"relation": 3, "age": "<40"},
    ]
    derived = {
        f"n{i}": {"members": m, "at_most": rng.integers(1, 5)} for i, m in enumerate(counted)
    }
    derived |= {f"head_{name}": {"of_head": name} for name in ("age", "relation", "tenure")}
    schema = build_schema(survey_study("", {"derived": derived}).dataset("d"))
    assert (rules_of(schema).first_broken(every_valid_member(schema)) < 0).all()


def test_the_rules_allow_only_pairs_of_values_that_some_household_has(people):
    schema = people.schema
    members = every_valid_member(schema)
    for pair in itertools.combinations(range(len(schema.features)), 2):
        found = np.zeros([schema.sizes[f] for f in pair], dtype=bool)
        found[tuple(members[list(pair)])] = True
        assert np.array_equal(rules_of(schema).possible_cells(pair), found), pair


def test_the_schema_survives_its_json(people):
    assert Schema.from_json(json.loads(json.dumps(people.schema.to_json()))) == people.schema


def test_each_fault_is_found_in_its_own_household(people):
    schema, sizes = people.schema, np.bincount(people.household)
    assert not invalid_households(people).any()
    is_head = meets(schema, people.codes, schema.households.head)
    spouse = np.flatnonzero((people.codes[0] == 1) & (sizes[people.household] == 2))[0]
    home = people.household[spouse]
    head = np.flatnonzero(is_head & (people.household == home))[0]

    def changed(person, feature, code):
        codes = people.codes.copy()
        codes[feature, person] = code
        return replace(people, codes=codes)

    moved = np.where(np.arange(len(people)) == spouse, 1 - people.region, people.region)
    faulty = {
        "no head": changed(head, 0, 1),
        "several heads": changed(spouse, 0, 0),
        "shared with group quarters": changed(spouse, 0, 3),
        "members differ": changed(spouse, 2, 1 - people.codes[2, spouse]),
        "wrong derived feature": changed(spouse, 3, 2),
        "broken rule": changed(spouse, 1, 0),
        "two regions": replace(people, region=moved),
    }
    for fault, population in faulty.items():
        assert np.flatnonzero(household_faults(population)[fault]).tolist() == [home], fault
        assert np.flatnonzero(invalid_households(population)).tolist() == [home], fault
    smaller = Population(
        replace(schema, max_household_size=4), people.codes, people.region, people.household
    )
    assert np.array_equal(invalid_households(smaller), sizes > 4) and sizes.max() > 4
