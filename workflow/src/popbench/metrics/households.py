"""Scores of a dataset with households: each kind of table, and what the records get right."""

from collections.abc import Iterator

import numpy as np

from popbench.data.households import heads_of, invalid_households
from popbench.data.population import Population
from popbench.metrics.comparison import Comparison, Row
from popbench.queries.workload import Workload

_KINDS = {"households": "household", "people": "person"}


def rows(comparison: Comparison) -> Iterator[Row]:
    truth, records = comparison.truth, comparison.release.records
    if truth.known.schema.households is None:
        return
    has_households = records is not None and records.household is not None
    invalid = invalid_households(records).mean() if records and has_households else None
    features = unasked_features(truth.known) if has_households else []
    for depth in range(truth.known.schema.hierarchy.n_levels):
        errors = [relation_error(truth.population, records, f, depth) for f in features if records]
        yield {
            "level": str(depth),
            **table_scores(comparison, depth),
            "invalid_share": invalid,
            "relation_error": np.mean(errors) if errors else None,
        }


def table_scores(comparison: Comparison, depth: int) -> Row:
    """Means over the counts that named tables publish at one level, totals included."""
    nodes = comparison.truth.known.schema.hierarchy.level(depth)
    found: dict[str, list[np.ndarray]] = {
        f"{kind}_{score}": [] for score in ("error", "coverage") for kind in _KINDS.values()
    }
    for sheet, true, released in comparison.sheets():
        if sheet.table is not None and depth <= sheet.depth:
            kind = _KINDS[sheet.table.counts]
            found[f"{kind}_error"].append(np.abs(released - true)[:, nodes])
            if (bounds := comparison.bounds(sheet)) is not None:
                holds = (bounds[0] <= true) & (true <= bounds[1])
                found[f"{kind}_coverage"].append(holds[:, nodes])
    return {name: np.concatenate(parts).mean() if parts else None for name, parts in found.items()}


def unasked_features(workload: Workload) -> list[int]:
    """People's own features that no query crosses with the head's value of the same."""
    schema, households = workload.schema, workload.schema.households
    assert households is not None
    asked = {
        derived.of_head
        for derived in households.derived
        if any({derived.feature, derived.of_head} <= set(each) for each in workload.feature_sets)
    }
    skipped = asked | set(dict(households.head))
    return [f for f, own in enumerate(schema.features) if not (own.per_household or f in skipped)]


def relation_error(real: Population, made: Population, feature: int, depth: int) -> float:
    """The total variation distance between two tables of the members who are not heads.

    A table crosses the member's relation to the head, the head's value of the feature and the
    member's own. Each region of the level counts by its true number of such members.
    """
    parts = [_pairs(people, feature, depth) for people in (real, made)]
    cells, cell = np.unique(np.concatenate([cell for cell, _, _ in parts]), return_inverse=True)
    n_regions = real.schema.hierarchy.sizes[depth]
    (_, region, weight), (_, their_region, their_weight) = parts
    true, theirs = (np.bincount(region, weight, n_regions) for _, region, weight in parts)
    rescaled = their_weight * (true / np.maximum(theirs, 1e-300))[their_region]
    ours, others = cell[: len(region)], cell[len(region) :]
    shared = np.minimum(
        np.bincount(ours, weight, len(cells)), np.bincount(others, rescaled, len(cells))
    )
    return float(1 - shared.sum() / true.sum()) if true.sum() else np.nan


def _pairs(people: Population, feature: int, depth: int) -> tuple[np.ndarray, ...]:
    """The cell, region and weight of each member who is not the head."""
    schema = people.schema
    assert schema.households is not None and people.household is not None
    if "heads" not in people.cache:
        people.cache["heads"] = heads_of(schema, people.codes, people.household)
    head = people.cache["heads"]
    members = np.flatnonzero(head != np.arange(len(people)))
    region = schema.hierarchy.ancestors(depth)[people.region[members]]
    cell = region * schema.sizes[feature] + people.codes[feature, head[members]]
    for own in (feature, *dict(schema.households.head)):
        cell = cell * schema.sizes[own] + people.codes[own, members]
    return cell, region, np.ones(len(members)) if people.weight is None else people.weight[members]
