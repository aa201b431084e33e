from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popbench
from builders import count_by_hand, make_population, make_schema
from popbench.data.hierarchy import Hierarchy
from popbench.queries.counting import pair_marginals
from popbench.queries.workload import make_query


@given(
    sizes=st.lists(st.sampled_from([1, 2, 3, 7, 600]), min_size=1, max_size=4),
    fanouts=st.lists(st.integers(1, 3), max_size=3),
    people=st.sampled_from([0, 1, 63, 64, 65, 128, 700]),
    seed=st.integers(0, 1000),
)
def test_counts_equal_the_definition(sizes, fanouts, people, seed):
    population = make_population(make_schema(sizes, fanouts), people, seed)
    rng = np.random.default_rng(seed)
    queries = tuple(
        make_query(
            {f: rng.integers(0, n, 1 + n // 2) for f, n in enumerate(sizes) if rng.random() < 0.6}
        )
        for _ in range(6)
    )
    workload = popbench.Workload(population.schema, queries)
    assert np.array_equal(popbench.count(population, workload), count_by_hand(population, workload))
    for (a, b), table in pair_marginals(population).items():
        expected = np.zeros_like(table)
        np.add.at(expected, (population.column(a), population.column(b)), 1)
        assert np.array_equal(table, expected)


def test_equal_codes_under_different_parents_are_different_regions():
    leaves = [("n", "a", "1"), ("s", "a", "1"), ("n", "b", "1"), ("n", "a", "2")]
    hierarchy = Hierarchy.from_leaves(["state", "county", "tract"], leaves)
    assert hierarchy.leaves == (leaves[0], leaves[3], leaves[2], leaves[1])
    assert hierarchy.parents.tolist() == [-1, 0, 0, 1, 1, 2, 3, 3, 4, 5]
    assert hierarchy.aggregate(np.array([1, 2, 4, 8])).tolist() == [15, 7, 8, 3, 4, 8, 1, 2, 4, 8]


@pytest.mark.parametrize("draw", ["cells", "feature_sets"])
@pytest.mark.parametrize(
    ("k", "asked", "expected"),
    [(1, 6, (6, 3)), (1, 20, (9, 0)), (2, 3, (3, 3)), (3, 12, (12, 12)), (4, 5, (0, 0))],
)
def test_splits_are_disjoint_and_the_known_one_fills_first(draw, k, asked, expected):
    known, unknown = popbench.random_workloads(
        make_schema(), k, asked, np.random.default_rng(0), draw
    )
    queries = known.queries + unknown.queries
    assert (len(known), len(unknown)) == expected and len(set(queries)) == len(queries)
    assert all(len({feature for feature, _ in query}) == k for query in queries)


@pytest.mark.parametrize(("draw", "shares"), [("cells", [2, 3, 6]), ("feature_sets", [1, 1, 1])])
def test_each_draw_favours_tables_as_it_should(draw, shares):
    schema = make_schema((300, 600, 900))
    known, _ = popbench.random_workloads(schema, 2, 6000, np.random.default_rng(0), draw)
    drawn = Counter(tuple(feature for feature, _ in query) for query in known.queries)
    found = [drawn[pair] / 6000 for pair in [(0, 1), (0, 2), (1, 2)]]
    assert found == pytest.approx(np.array(shares) / sum(shares), abs=0.02)
