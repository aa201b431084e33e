"""The search over rules, against a list of every record."""

import itertools
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from builders import make_schema
from popbench.data.rules import contradiction, rules_of
from popbench.data.schema import Rule
from popbench.queries.workload import make_query

SIZES = (2, 3, 4, 3)
EVERY_RECORD = np.array(list(itertools.product(*map(range, SIZES)))).T


@st.composite
def queries(draw):
    features = draw(st.sets(st.integers(0, 3), min_size=1, max_size=3))
    return make_query(
        {f: draw(st.sets(st.integers(0, SIZES[f] - 1), min_size=1)) for f in features}
    )


def satisfying(query):
    return np.all([np.isin(EVERY_RECORD[f], codes) for f, codes in query], axis=0)


def possible_under(rules):
    return ~np.any([satisfying(rule.query) for rule in rules] or [[False] * 72], axis=0)


@given(st.lists(queries(), max_size=7), queries())
def test_rules_allow_what_a_list_of_all_records_allows(forbidden, asked):
    schema = replace(make_schema(SIZES), impossible=tuple(Rule(str(q), q) for q in forbidden))
    rules, possible = rules_of(schema), possible_under(schema.impossible)
    assert np.array_equal(rules.first_broken(EVERY_RECORD) < 0, possible)
    assert rules.allows(asked) == (possible & satisfying(asked)).any()
    assert np.array_equal(rules.possible_cells([3, 1]), possible.reshape(SIZES).any((0, 2)).T)
    if example := rules.example(asked):
        assert possible[satisfying(make_query(example))].all()
    guilty = contradiction(schema)
    assert bool(guilty) != possible.any()
    if guilty:
        assert not possible_under(guilty).any()
        assert all(possible_under(set(guilty) - {spared}).any() for spared in guilty)
