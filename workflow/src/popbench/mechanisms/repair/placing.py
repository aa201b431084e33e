"""Put records where people can live, and as many of them as the exact totals say."""

from dataclasses import replace

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.mechanisms.repair.mending import mend_records


def move_to_inhabited(records: Population, rng: np.random.Generator) -> Population:
    """Each stray household joins a random record of the smallest region around it that has any."""
    schema = records.schema
    is_stray = ~schema.inhabited[records.region]
    if not is_stray.any():
        return records
    hosts = records.region[~is_stray] if not is_stray.all() else np.flatnonzero(schema.inhabited)
    strays = np.flatnonzero(is_stray)
    homes = strays if records.household is None else records.household[strays]
    _, heads, home = np.unique(homes, return_index=True, return_inverse=True)
    region = records.region.copy()
    region[strays] = hosts[_nearby(schema.hierarchy, region[strays[heads]], hosts, rng)][home]
    return replace(records, region=region)


def meet_totals(records: Population, totals: np.ndarray, rng: np.random.Generator) -> Population:
    """Drop or repeat each region's records evenly; if they have weights, scale those.

    `totals` are as `exact_totals` gives them.
    """
    hierarchy, depth = records.schema.hierarchy, records.schema.exact_depth
    assert depth is not None
    node_of, wanted = hierarchy.ancestors(depth), totals[hierarchy.level(depth)]
    is_empty = np.bincount(node_of[records.region], minlength=len(wanted)) == 0
    per_record = 1.0 if records.weight is None or not len(records) else records.weight.mean()
    lacking = np.ceil(wanted * is_empty / max(per_record, 1.0)).astype(np.int64)
    if lacking.any():
        records = _with_settlers(records, node_of, lacking, rng)
    node = node_of[records.region]
    if records.weight is not None:
        return with_whole_weights(records, rng, node, wanted)
    if records.household is not None:
        return _whole_households(records, node, wanted, rng)
    copies = _shared_evenly(records, np.ones(len(records)), node, wanted, rng)
    return records.take(np.repeat(np.arange(len(records)), copies))


def with_whole_weights(
    records: Population,
    rng: np.random.Generator,
    node: np.ndarray | None = None,
    wanted: np.ndarray | None = None,
) -> Population:
    """Round weights without bias, to each node's total if given. Those that reach 0 are dropped."""
    schema, home, rows = records.schema, records.household, records
    spread = np.arange(len(records))
    if node is None and home is not None and schema.weight and schema.weight.per_household:
        _, first, spread = np.unique(home, return_index=True, return_inverse=True)
        rows = records.take(first)  # a household's weight is rounded once, for all its members
    assert rows.weight is not None
    if node is None or wanted is None:
        node, wanted = np.zeros_like(rows.region), np.rint([rows.weight.sum()])
    whole = _shared_evenly(rows, rows.weight, node, wanted, rng)[spread]
    # A member of weight 0 stays, so that the household is whole.
    kept = np.isin(home, home[whole > 0]) if schema.households and home is not None else whole
    return replace(records, weight=whole).take(np.flatnonzero(kept))


def _shared_evenly(
    records: Population,
    amounts: np.ndarray,
    node: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Like records stand together, so that rounding errors cancel within each kind."""
    from popbench.mechanisms.rounding import apportion

    order = np.lexsort([*records.codes[::-1], records.region])
    shares = np.empty(len(records), dtype=np.int64)
    shares[order] = apportion(amounts[order], node[order], wanted, rng.random())
    return shares


def _whole_households(
    records: Population, node: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> Population:
    """Go round each node's households in random order. Only the last one taken can be cut."""
    home = np.unique(np.asarray(records.household), return_inverse=True)[1]
    order = np.lexsort([rng.permutation(len(records))[home], node])
    present = np.bincount(node, minlength=len(wanted))
    owner = np.repeat(np.arange(len(wanted)), wanted)
    place = np.arange(len(owner)) - (np.cumsum(wanted) - wanted)[owner]
    lap, step = np.divmod(place, present[owner])
    taken = order[(np.cumsum(present) - present)[owner] + step]
    household = np.unique(lap * len(records) + home[taken], return_inverse=True)[1]
    return replace(records.take(taken), household=household)


def _with_settlers(
    records: Population, node_of: np.ndarray, lacking: np.ndarray, rng: np.random.Generator
) -> Population:
    """Fill nodes that have no records with copies of nearby ones, who live alone."""
    schema, inhabited = records.schema, np.flatnonzero(records.schema.inhabited)
    node = np.repeat(np.arange(len(lacking)), lacking)
    first, stop = (np.searchsorted(node_of[inhabited], node, side) for side in ("left", "right"))
    region = inhabited[rng.integers(first, stop)]
    if len(records):
        settlers = records.take(_nearby(schema.hierarchy, region, records.region, rng))
    else:
        codes = np.array([rng.integers(size, size=len(region)) for size in schema.sizes])
        settlers = mend_records(Population(schema, codes, region, weight=np.ones(len(region))), rng)
    household = weight = None
    if records.household is not None:
        new_homes = records.household.max(initial=0) + 1 + np.arange(len(region))
        household = np.append(records.household, new_homes)
    if records.weight is not None:
        weight = np.append(records.weight, np.asarray(settlers.weight))
    codes, region = np.hstack([records.codes, settlers.codes]), np.append(records.region, region)
    return Population(schema, codes, region, household, weight=weight)


def _nearby(
    hierarchy: Hierarchy, leaves: np.ndarray, hosts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each of `leaves`, the index of a random one of `hosts` under the nearest ancestor."""
    order, chosen = np.argsort(hosts, kind="stable"), np.full(len(leaves), -1)
    for depth in reversed(range(hierarchy.n_levels)):
        above = hierarchy.ancestors(depth)
        theirs = above[hosts[order]]
        first, stop = (np.searchsorted(theirs, above[leaves], side) for side in ("left", "right"))
        found = (chosen < 0) & (first < stop)
        chosen[found] = order[rng.integers(first[found], stop[found])]
    return chosen
