"""Made-up people on whom a plan is tried: the model's, and some whom the model may miss."""

import numpy as np
from scipy import sparse

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.mechanisms.fusion.incidence import incidence
from popbench.mechanisms.fusion.model.mixture import Mixture, independent
from popbench.queries.workload import Workload

_UNUSUAL_SHARE = 5e-3  # of the population
_MOST_AIMED = 2000


def probe_rows(
    model: Mixture, workload: Workload, number: int, rng: np.random.Generator
) -> tuple[sparse.csr_array, np.ndarray]:
    """The queries that each distinct probe satisfies, and its share of the people."""
    schema = model.schema
    anyone = independent(schema, np.ones(schema.offsets[-1]), 1).sample(number // 10 + 1, rng)[0]
    possible = anyone.codes[:, rules_of(schema).first_broken(anyone.codes) < 0]
    unusual = np.hstack([possible, _one_in_each(model, workload, rng)])
    rows, shares = [], []
    for codes, share in [(model.sample(number, rng)[0].codes, 1), (unusual, _UNUSUAL_SHARE)]:
        distinct, times = np.unique(codes, axis=1, return_counts=True)
        people = Population(schema, distinct, np.zeros(len(times), dtype=np.int32))
        rows += [block for block, _ in incidence(people, workload)]
        shares.append(times * share / times.sum() / (1 + _UNUSUAL_SHARE))
    return sparse.vstack(rows, format="csr"), np.concatenate(shares)


def _one_in_each(model: Mixture, workload: Workload, rng: np.random.Generator) -> np.ndarray:
    """A possible record for each query, so that no rare cell passes for an empty one."""
    rules = rules_of(model.schema)
    queries = [workload.queries[i] for i in rng.permutation(len(workload))[:_MOST_AIMED]]
    codes = model.sample(len(queries), rng)[0].codes

    def confine(person: int, feature: int, allowed: tuple[int, ...] | list[int]) -> None:
        if codes[feature, person] not in allowed:
            codes[feature, person] = allowed[int(rng.random() * len(allowed))]

    for person, query in enumerate(queries):
        for condition in query:
            confine(person, *condition)
    for person in np.flatnonzero(rules.first_broken(codes) >= 0).tolist():
        for feature, allowed in (rules.example(queries[person]) or {}).items():
            confine(person, feature, allowed)
    return codes
