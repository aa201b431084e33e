"""Small simulated datasets that differ in one person or household, the target."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.households import derive
from popbench.data.population import Population
from popbench.data.schema import Derived, Feature, Households, Rule, Schema, Weighting
from popbench.queries.tables import Axis, Table
from popbench.queries.workload import Workload, make_query

HOUSEHOLD_SIZE = 3
_SIZES = (2, 2, 3)
_TARGET = (1, 1, 2)  # nobody else has the last value, so a domain read from the data shows
_IMPOSSIBLE = (0, 0, 2)
_FEW, _MANY = 40, 4000
_WEIGHTS = (1.0, 4.5, 10.0, 99.0, 30.0)  # dealt in turn, within and at the ends of the bands


@dataclass(frozen=True)
class Scenario:
    name: str
    workload: Workload
    base: Population
    neighbours: tuple[Population, ...]  # one for each record that a target can have
    stranger: Population  # as unlike the base as the public facts allow
    steps: int = 1  # units added or removed between the base and a neighbour

    @property
    def datasets(self) -> tuple[Population, Population]:
        """Without the target who stands out most, and with them."""
        return self.base, self.neighbours[0]


def small_scenarios(unit: str, levels: int) -> list[Scenario]:
    """One query puts all of the budget on the target; many show a sensitivity set too low."""
    base = _people(_schema(levels, 1), _FEW, 0.5)
    return [_added(name, work, base, unit) for name, work in _workloads(base.schema).items()]


def large_scenarios(unit: str, levels: int, *, prior: bool = False) -> list[Scenario]:
    """A mechanism may take other paths with more people and regions, or with constraints."""
    base = _people(_schema(levels, 2), _MANY, 0.15)
    workloads = _workloads(base.schema)
    found = [_added(f"{name}, more people", work, base, unit) for name, work in workloads.items()]
    if prior:
        informed = replace(base, prior=_people(base.schema, _MANY // 2, 0.2))
        found.append(_added("tables and a prior", workloads["tables"], informed, unit))
    return [*found, _exchanged(base, unit), _weighted(base, unit), _with_heads(base, unit)]


def _schema(levels: int, branches: int) -> Schema:
    features = tuple(
        Feature(name, tuple(map(str, range(size))))
        for name, size in zip("abc", _SIZES, strict=True)
    )
    columns = [f"region{depth}" for depth in range(1, levels)]
    leaves = itertools.product(*["rs"[:branches]] * (levels - 2), "xy")
    return Schema(features, Hierarchy.from_leaves(columns, leaves), "household", HOUSEHOLD_SIZE)


def _people(schema: Schema, people: int, share_of_ones: float) -> Population:
    household = np.arange(people) // 2
    codes = np.random.default_rng(0).random((len(_SIZES), people)) < share_of_ones
    return Population(schema, codes.astype(int), household % schema.hierarchy.n_leaves, household)


def _workloads(schema: Schema) -> dict[str, Workload]:
    met = [
        make_query({feature: [_TARGET[feature]] for feature in chosen})
        for k in (3, 2, 1)
        for chosen in itertools.combinations(range(len(_SIZES)), k)
    ]
    a, b, c = _axes(schema)
    tables = (
        Table("a by c", (a, c)),
        Table("b", (b,), universe=make_query({0: [1]}), priority=2),
        Table("b by grouped c", (b, Axis(2, ((0, 1), (2,)), ("low", "high"))), depth=0),
    )
    rows = tuple(dict.fromkeys(row for table in tables for row in table.rows))
    return {
        "one query": Workload(schema, (met[0],)),
        "many queries": Workload(schema, (*met, make_query({0: [0], 1: [0]}))),
        "tables": Workload(schema, rows, tables),
    }


def _records() -> list[tuple[int, ...]]:
    return sorted(itertools.product(*map(range, _SIZES)), key=lambda record: record != _TARGET)


def _joined(base: Population, record: tuple[int, ...], home: int, people: int) -> Population:
    assert base.household is not None
    return replace(
        base,
        codes=np.column_stack([base.codes, np.tile(record, (people, 1)).T]),
        region=np.append(base.region, [home % base.schema.hierarchy.n_leaves] * people),
        household=np.append(base.household, [home] * people),
    )


def _added(name: str, workload: Workload, base: Population, unit: str) -> Scenario:
    """A person joins a household, which changes its size, or lives alone; a household is full."""
    size = 1 if unit == "person" else HOUSEHOLD_SIZE
    neighbours = tuple(
        _joined(base, record, place + (len(base) if size > 1 or place % 3 else 0), size)
        for place, record in enumerate(_records())
    )
    stranger = replace(_people(base.schema, _MANY // 4 + 1, 0.9), prior=base.prior)
    return Scenario(name, workload, base, neighbours, stranger)


def _weighted(plain: Population, unit: str) -> Scenario:
    schema = replace(plain.schema, weight=Weighting("weight", (1.0, 10.0, 100.0)))
    scenario = _added("tables and weights", _workloads(schema)["tables"], plain, unit)

    def weighted(people: Population, target: float) -> Population:
        weight = np.resize(_WEIGHTS, len(people))
        weight[len(plain) :] = target
        return replace(people, schema=schema, weight=weight)

    return replace(
        scenario,
        base=weighted(plain, 0),
        neighbours=tuple(map(weighted, scenario.neighbours, itertools.cycle(_WEIGHTS))),
        stranger=weighted(scenario.stranger, 0),
    )


def _exchanged(plain: Population, unit: str) -> Scenario:
    """Under exact totals, one unit takes the place of another of its size."""
    rule = Rule("the audit's rule", make_query({f: [code] for f, code in enumerate(_IMPOSSIBLE)}))
    schema = replace(plain.schema, impossible=(rule,), exact_depth=1)
    others, size = replace(plain, schema=schema), 1 if unit == "person" else HOUSEHOLD_SIZE
    base, *neighbours = (
        _joined(others, record, len(others), size) for record in _records() if record != _IMPOSSIBLE
    )
    stranger = replace(base, codes=np.ones_like(base.codes))
    name, workload = "tables, a rule and exact totals", _workloads(schema)["tables"]
    return Scenario(name, workload, base, tuple(neighbours), stranger, steps=2)


def _with_heads(plain: Population, unit: str) -> Scenario:
    """A head has a = 1. A person may join or leave, and if a head leaves the next takes over."""
    old = plain.schema
    size = Feature("size", tuple(str(n + 1) for n in range(HOUSEHOLD_SIZE)), per_household=True)
    features = (*old.features, size, replace(old.features[1], name="b of head", per_household=True))
    head, derived = make_query({0: [1]}), (Derived(3, (), HOUSEHOLD_SIZE), Derived(4, of_head=1))
    schema = replace(old, features=features, households=Households(head, derived))
    _, b, c, by_size, of_head = _axes(schema)
    tables = (
        Table("households", (by_size, of_head), head, counts="households"),
        Table("people by size", (by_size,)),
        Table("others by c", (c,), make_query({0: [0]})),
        Table("b by c", (b, c)),
    )
    workload = Workload(schema, tuple(dict.fromkeys(q for t in tables for q in t.cells)), tables)

    def housed(people: Population) -> Population:
        assert people.household is not None
        codes = np.vstack([people.codes, np.zeros((2, len(people)), dtype=np.uint16)])
        codes[0] = 0
        codes[0, np.unique(people.household, return_index=True)[1]] = 1
        codes = derive(schema, codes, people.household)
        return Population(schema, codes, people.region, people.household)

    n, records = len(plain), [record for record in _records() if record[0]]
    base = _joined(_joined(plain, (1, 0, 2), n, 1), _TARGET, n, HOUSEHOLD_SIZE - 1)
    if unit == "household":
        changed = [_joined(base, record, n + 1, HOUSEHOLD_SIZE) for record in records]
    else:
        changed = [_joined(base, record, home, 1) for record in records[:3] for home in (0, n + 1)]
        changed += [base.take(np.delete(np.arange(len(base)), person)) for person in (n, n + 1)]
    stranger = housed(_people(old, _MANY // 4 + 1, 0.9))
    name = "tables of households and of their members"
    return Scenario(name, workload, housed(base), tuple(map(housed, changed)), stranger)


def _axes(schema: Schema) -> list[Axis]:
    return [
        Axis(place, tuple((code,) for code in range(len(feature.labels))), feature.labels)
        for place, feature in enumerate(schema.features)
    ]
