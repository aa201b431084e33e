import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import make_schema
from popbench.queries.random import random_workloads
from popbench.queries.sensitivity import Sensitivity, prove_sensitivity, workload_sensitivity
from popbench.queries.sensitivity.record_search import branch_and_bound
from popbench.queries.sensitivity.suffix_tree import lay_out
from popbench.queries.workload import Workload, make_query

US_SIZES = (7, 25, 5, 2, 2, 5, 2, 2, 2, 3, 9)


def most_by_brute_force(workload):
    sizes = workload.schema.sizes
    satisfied = np.zeros(sizes, dtype=np.int32)
    for query in workload.queries:
        allowed = dict(query)
        axes = [np.array(allowed.get(f, range(n)), dtype=int) for f, n in enumerate(sizes)]
        satisfied[np.ix_(*axes)] += 1
    return int(satisfied.max())


@st.composite
def mixed_workloads(draw):
    """Any k, sets of values (even empty ones) and repeats."""
    sizes = draw(st.lists(st.integers(1, 5), min_size=1, max_size=6))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    widest = draw(st.integers(1, 4))
    queries = []
    for _ in range(draw(st.integers(0, 60))):
        features = rng.permutation(len(sizes))[: rng.integers(5)]
        widths = rng.integers(1, widest + 1, len(sizes)) * (rng.random(len(sizes)) > 0.02)
        query = make_query({f: rng.integers(sizes[f], size=widths[f]) for f in features})
        queries += [query] * rng.choice([1, 1, 1, 3])
    return Workload(make_schema(sizes), tuple(queries))


@settings(max_examples=200)
@given(mixed_workloads())
def test_bound_is_the_brute_force_maximum(workload):
    found = prove_sensitivity(workload)
    assert found.bound == found.attained == most_by_brute_force(workload)
    assert found.bound <= found.loose <= len(workload)


@settings(max_examples=200)
@given(mixed_workloads(), st.booleans(), st.integers(0, 2**32))
def test_a_search_cut_off_anywhere_is_still_a_proof(workload, large_first, seed):
    workload = Workload(workload.schema, (*filter(None, workload.queries), make_query({0: [0]})))
    truth, rng = most_by_brute_force(workload), np.random.default_rng(seed)
    conditions, tree, _ = lay_out(workload, large_first=large_first)
    dolls = np.append(np.full(len(conditions.value_starts) - 1, len(workload)), 0)
    for first in reversed(range(len(dolls) - 1)):
        target, work = int(rng.integers(truth + 2)), 10_000 + int(2 ** rng.uniform(5, 14))
        dolls[first], found, _ = branch_and_bound(conditions, tree, dolls, first, target, work)
    assert found <= truth <= dolls[0]


@pytest.mark.parametrize("draw", ["cells", "feature_sets"])
def test_more_work_closes_the_bracket_around_brute_force(draw):
    schema = make_schema((7, 9, 5, 2, 2, 5, 2, 3, 4))
    workload = random_workloads(schema, 3, 300, np.random.default_rng(1), draw)[0]
    truth = most_by_brute_force(workload)
    results = [prove_sensitivity(workload, work) for work in (0, *(2**i for i in range(14, 30)))]
    for result in results:
        assert result.attained <= truth <= result.bound <= result.loose
    assert results[0].bound == results[0].loose == len(workload.feature_sets)
    assert any(truth < result.bound < result.loose for result in results)
    assert results[-1].bound == results[-1].attained


@pytest.mark.parametrize("draw", ["cells", "feature_sets"])
@pytest.mark.parametrize(("k", "queries"), [(1, 137), (2, 1295), (3, 3196)])
def test_the_us_workloads_are_solved_exactly(k, queries, draw):
    rng = np.random.default_rng(0)
    found = prove_sensitivity(random_workloads(make_schema(US_SIZES), k, queries, rng, draw)[0])
    assert found.bound == found.attained > 0


def test_a_record_falls_in_one_cell_of_each_full_table():
    sizes = (3, 4, 2, 5, 6, 3, 2, 4)
    queries = tuple(
        make_query({f: [v] for f, v in zip(features, cell, strict=True)})
        for features in itertools.combinations(range(8), 3)
        for cell in itertools.product(*(range(sizes[f]) for f in features))
    )
    assert prove_sensitivity(Workload(make_schema(sizes), queries)) == Sensitivity(56, 56, 56)


def test_ranges_overlap_most_in_the_middle():
    ranges = [range(a, b) for a, b in itertools.combinations(range(41), 2)]
    workload = Workload(make_schema((40,)), tuple(make_query({0: codes}) for codes in ranges))
    found = prove_sensitivity(workload)
    assert found.bound == found.attained == 20 * 21


@pytest.mark.parametrize("n", [0, 3])
def test_queries_without_conditions_count_for_everyone(n):
    assert prove_sensitivity(Workload(make_schema(), ((),) * n)) == Sensitivity(n, n, n)


def test_an_unfinished_search_repeats():
    workload = random_workloads(make_schema((6,) * 30), 3, 2000, np.random.default_rng(0))[0]
    first = prove_sensitivity(workload, 10**8)
    assert first.attained < first.bound < first.loose
    assert prove_sensitivity(workload, 10**8) == first


def test_a_stored_result_is_not_proved_again():
    workload = Workload(make_schema(), (make_query({0: [1]}),))
    assert workload_sensitivity(workload) is workload_sensitivity(workload)


def test_importing_does_not_load_numba():
    code = "import sys, popbench.queries.sensitivity; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
