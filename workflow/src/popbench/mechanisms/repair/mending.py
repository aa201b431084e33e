"""Mend impossible records with few changes, taking the new values from possible records."""

from dataclasses import replace

import numpy as np

from popbench.data.households import derive, invalid_households
from popbench.data.population import Population
from popbench.data.rules import Rules, rules_of
from popbench.data.schema import Query
from popbench.progress import with_progress

_RECORDS_AT_ONCE = 50_000


def mend_records(records: Population, rng: np.random.Generator) -> Population:
    """Order, regions and households are kept, and a household's features stay shared."""
    schema, rules = records.schema, rules_of(records.schema)
    if not schema.impossible or (rules.first_broken(records.codes) < 0).all():
        return records
    from popbench.mechanisms.repair.donors import copy_from_donors

    codes = records.codes.copy()
    shared = []
    if records.household is not None:
        shared = [f for f in rules.features if schema.features[f].per_household]
        _mend_households(codes, shared, rules, rng)
        if households := schema.households:  # nobody becomes a head, or stops being one
            shared += [f for f, _ in households.head if f in rules.features and f not in shared]
    is_broken = rules.first_broken(codes) >= 0
    broken, sound = rng.permutation(np.flatnonzero(is_broken)), np.flatnonzero(~is_broken)
    free = np.array([f for f in rules.features if f not in shared], dtype=np.int64)
    counts = [np.bincount(row, minlength=n) for row, n in zip(codes, schema.sizes, strict=True)]
    # A value's count may drift by about its square root before that outweighs one more change.
    step, drift = 1 / np.sqrt(np.concatenate(counts) + 10), np.zeros(schema.offsets[-1])
    people, meets = np.ascontiguousarray(codes.T), _rules_met(rules, schema.sizes)
    for start in with_progress(range(0, len(broken), _RECORDS_AT_ONCE), "Mending records"):
        part = broken[start : start + _RECORDS_AT_ONCE]
        left = copy_from_donors(people, part, sound, free, schema.offsets, meets, drift, step, rng)
        _mend_by_search(people, part[left], shared, rules, rng)
        sound = np.append(sound, part)
    return replace(records, codes=people.T)


def mend_households(records: Population, rng: np.random.Generator) -> Population:
    """Derive the features again. A household that is then invalid takes a valid one's members.

    The donor has the same size if any has, so that regions keep their numbers of people.
    """
    if records.schema.households is None or records.household is None:
        return records
    home, sizes = np.unique(records.household, return_inverse=True, return_counts=True)[1:]
    records = replace(records, codes=derive(records.schema, records.codes, home))
    is_invalid = invalid_households(records)
    if is_invalid.all() or not is_invalid.any():
        return records
    order, starts = np.argsort(home, kind="stable"), np.cumsum(sizes) - sizes
    donor, valid = np.arange(len(sizes)), np.flatnonzero(~is_invalid)
    for size in np.unique(sizes[is_invalid]):
        gaps, takers = np.abs(sizes[valid] - size), is_invalid & (sizes == size)
        donor[takers] = rng.choice(valid[gaps == gaps.min()], takers.sum())
    home = np.repeat(np.arange(len(sizes)), sizes[donor])
    place = np.arange(len(home)) - np.searchsorted(home, home)
    mended = records.take(order[starts[donor[home]] + place])
    return replace(mended, region=records.region[order[starts[home]]], household=home)


def _rules_met(rules: Rules, sizes: tuple[int, ...]) -> np.ndarray:
    """(values, words): a bit for each rule that a value does not rule out breaking."""
    meets = np.zeros((sum(sizes), -(-len(rules.queries) // 64) * 64), dtype=bool)
    for index, query in enumerate(rules.queries):
        tests = [rules.holds(f, dict(query).get(f, range(n))) for f, n in enumerate(sizes)]
        meets[:, index] = np.concatenate(tests)
    return np.packbits(meets, axis=1).view(np.uint64)


def _as_query(features: list[int], values: np.ndarray) -> Query:
    return tuple((f, (int(value),)) for f, value in zip(features, values, strict=True))


def _mend_households(
    codes: np.ndarray, shared: list[int], rules: Rules, rng: np.random.Generator
) -> None:
    """Where no member could be possible, drop shared values one by one until some could."""
    if not shared:
        return
    kinds, kind_of = np.unique(codes[shared], axis=1, return_inverse=True)
    for kind, values in enumerate(kinds.T):
        query = _as_query(shared, values)
        while (allowed := rules.example(query)) is None:
            query = query[:-1]
        for feature in shared[len(query) :]:
            codes[feature, kind_of.ravel() == kind] = rng.choice(allowed[feature])


def _mend_by_search(
    people: np.ndarray, rows: np.ndarray, shared: list[int], rules: Rules, rng: np.random.Generator
) -> None:
    """For records that no donor suits: keep each value in turn if the record can still be."""
    order = [*shared, *(f for f in rules.features if f not in shared)]
    kinds = {feature: rules.kinds(feature) for feature in order}
    for row in rows:
        kept: Query = ()
        for feature in order:
            for code in (people[row, feature], *rng.permutation(rules.sizes[feature])):
                # Codes of one kind stand or fall together, so one verdict serves them all.
                like = int(np.argmax(kinds[feature] == kinds[feature][code]))
                if rules.allows(trial := (*kept, (feature, (like,)))):
                    people[row, feature], kept = code, trial
                    break
