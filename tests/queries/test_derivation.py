import numpy as np
import pytest

from builders import count_by_hand, make_population, make_schema
from popbench.queries.derivation import common_table, derive, follows_from, tables_among
from popbench.queries.tables import Axis, Table
from popbench.queries.workload import Workload

SCHEMA = make_schema((2, 3, 4))
PEOPLE = make_population(SCHEMA, 200)


def some_table(rng):
    axes, universe = [], []
    for feature in rng.permutation(3)[: rng.integers(0, 4)].tolist():
        size = SCHEMA.sizes[feature]
        owner = rng.integers(-(rng.random() < 0.3), size, size).clip([0] + [-1] * (size - 1))
        groups = tuple(tuple(np.flatnonzero(owner == g).tolist()) for g in set(owner) - {-1})
        if len(groups) == 1:
            universe.append((feature, groups[0]))
        else:
            axes.append(Axis(feature, groups, ("",) * len(groups)))
    return Table("", tuple(axes), tuple(sorted(universe)))


def counts(table):
    return count_by_hand(PEOPLE, Workload(SCHEMA, table.cells))


def members(table):
    """Each cell as the set of all records that it holds."""
    everyone = list(np.ndindex(*SCHEMA.sizes))
    return [{r for r in everyone if all(r[f] in codes for f, codes in c)} for c in table.cells]


@pytest.mark.parametrize("seed", range(100))
def test_derivation_agrees_with_sets_of_records(seed):
    rng = np.random.default_rng(seed)
    first, second = some_table(rng), some_table(rng)
    parts = members(second)
    fits = all(c == set().union(*(p for p in parts if p <= c)) for c in members(first))
    assert follows_from(SCHEMA, first, second) == fits
    if fits:
        assert (derive(SCHEMA, first, second, counts(second)) == counts(first)).all()
    common = common_table(SCHEMA, first, second)
    assert not fits or common.size == first.size
    for source in (first, second) if common else ():
        assert (derive(SCHEMA, common, source, counts(source)) == counts(common)).all()


def test_only_whole_tables_are_found_among_queries():
    whole = [((0, (a,)), (1, (b,))) for a in range(2) for b in range(3)]
    holed = [((0, (0,)), (2, (0,))), ((0, (1,)), (2, (1,)))]
    overlapping = [((2, (0, 1)),), ((2, (1, 2)),)]
    [table] = tables_among(SCHEMA, [*holed, *whole, *overlapping])
    assert list(table.cells) == whole
