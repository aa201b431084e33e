import itertools
from dataclasses import replace

import numpy as np
import pytest

from builders import make_schema
from popbench.config.tables import TableConfig
from popbench.data.schema import Rule
from popbench.datasets.tables import build_table
from popbench.queries.sensitivity import prove_sensitivity, russian_dolls
from popbench.queries.sensitivity.structure import covered, heaviest_record
from popbench.queries.workload import Workload, make_query

SCHEMA = make_schema((2, 3, 4, 3, 2))


def some_conditions(rng, most):
    features = rng.choice(5, rng.integers(*most), replace=False)
    sizes = {f: SCHEMA.sizes[f] for f in features}
    return make_query({f: rng.permutation(n)[: rng.integers(1, n)] for f, n in sizes.items()})


def some_table(rng):
    universe = {f"f{f}": list(map(str, codes)) for f, codes in some_conditions(rng, (0, 3))}
    by = [f"f{f}" for f in rng.choice(5, rng.integers(0, 3), replace=False)]
    return build_table(SCHEMA, TableConfig(by=by, universe=universe))


def of_tables(schema, tables, others=()):
    cells = dict.fromkeys(cell for table in tables for cell in table.cells)
    return Workload(schema, (*cells, *others), tuple(tables))


def most_by_trying_everyone(schema, queries):
    def holds(query, record):
        return all(record[feature] in codes for feature, codes in query)

    return max(
        sum(holds(query, record) for query in queries)
        for record in itertools.product(*map(range, schema.sizes))
        if not any(holds(rule.query, record) for rule in schema.impossible)
    )


@pytest.mark.parametrize("seed", range(60))
def test_the_bound_on_tables_is_exact_and_needs_no_search(seed, monkeypatch):
    monkeypatch.delattr(russian_dolls, "bracket")
    rng = np.random.default_rng(seed)
    rules = tuple(Rule("", some_conditions(rng, (2, 4))) for _ in range(seed % 3))
    schema = replace(SCHEMA, impossible=rules)
    workload = of_tables(schema, [some_table(rng) for _ in range(rng.integers(1, 9))])
    found = prove_sensitivity(workload)
    assert found.bound == found.attained == most_by_trying_everyone(schema, workload.queries)

    universes = [covered(schema, table) for table in workload.tables]
    bound, attained = heaviest_record(schema, [(query, 1) for query in universes], largest=4)
    assert attained <= most_by_trying_everyone(schema, universes) <= bound


def test_a_rule_can_keep_two_universes_apart():
    tables = [
        build_table(SCHEMA, TableConfig(by=["f2"], universe={name: "0"})) for name in ("f0", "f1")
    ]
    ruled = replace(SCHEMA, impossible=(Rule("", ((0, (0,)), (1, (0,)))),))
    assert [prove_sensitivity(of_tables(s, tables)).bound for s in (SCHEMA, ruled)] == [2, 1]


@pytest.mark.parametrize("seed", range(10))
def test_queries_beside_tables_are_bounded_too(seed):
    rng = np.random.default_rng(seed)
    tables = [some_table(rng) for _ in range(4)]
    others = [tables[0].cells[0], *(some_conditions(rng, (1, 3)) for _ in range(6))]
    workload = of_tables(SCHEMA, tables, others)
    found = prove_sensitivity(workload)
    most = most_by_trying_everyone(SCHEMA, workload.queries)
    assert found.attained <= most <= found.bound <= found.loose
