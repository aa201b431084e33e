"""Stage 4, round: choose each region's households, so that their counts are the estimated ones.

It is simulated annealing on Σ (count − estimate)² / variance, over the counts of households and of
people together. Whole households from the model's pool replace each other, which keeps the
relations inside them. Only then are single members edited, where that gains clearly. It reaches
counts that the model thinks rare.
"""

import itertools
import math

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.households.members import Pool
from popbench.mechanisms.engine.households.swaps import (
    Definitions,
    Proposals,
    Regions,
    Store,
    mark,
    sweep,
)
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.records.annealing import Targets
from popbench.mechanisms.engine.records.moves import index_of, packed
from popbench.progress import with_progress

_FIRST_HEAT, _LAST_HEAT = 2.0, 0.1  # a count strays by √(heat / 2) standard errors
_SWAPS, _EDITS = 24, 12  # sweeps
_TRIES = 6  # for each household in each sweep
_FEWEST_TRIES = 100_000  # in a sweep, since few households need more to meet their counts
_WORTH_AN_EDIT = 0.3
_LEAST_VARIANCE = 0.5
_EXACT = 1e6  # the most weight that an exact total gets
_MOST_ROUNDS = 200


def place_households(
    schema: Schema,
    pool: Pool,
    model: Mixture,
    households: np.ndarray,
    targets: tuple[Targets, Targets | None],
    exact: list[np.ndarray],
    effort: float,
    rng: np.random.Generator,
) -> Population:
    """`households` is the estimated number in each leaf. `targets` count rows, and then people."""
    regions, (of_rows, of_people) = schema.hierarchy, targets
    queries = (*of_rows.queries, (), *(of_people.queries if of_people else ()))
    population = len(of_rows.queries)  # the count of everyone
    excess, weights = np.zeros((2, regions.n_nodes, len(queries)))
    for first, own in ((0, of_rows), (population + 1, of_people)):
        for depth in range(regions.n_levels) if own else ():
            assert own is not None
            at = regions.level(depth), slice(first, first + len(own.means[depth]))
            excess[at] = -own.means[depth].T
            weights[at] = (own.priorities[depth] / (own.variances[depth] + _LEAST_VARIANCE)).T
    # Exact totals above the finest ones follow from those.
    is_exact, spare = regions.level(len(exact) - 1), np.zeros(regions.n_leaves, dtype=np.int64)
    if exact:
        above = regions.ancestors(len(exact) - 1)
        excess[is_exact, population], spare = -exact[-1], (exact[-1] // np.bincount(above))[above]

    known = _definitions(schema, queries, population)
    store, firsts = _store(pool, known, len(queries), int(households.sum()))
    room = np.append(0, np.cumsum(2 * households + spare + 50))
    held = np.zeros(regions.n_leaves, dtype=np.int64)
    state = Regions(np.zeros(room[-1], np.int64), room, held, regions.lineages, excess, weights)
    proposals = _proposals(schema, pool, firsts, model)
    tries = (
        _TRIES * max(1, effort * _FEWEST_TRIES / _TRIES / (households + 1).sum()) * (households + 1)
    )

    def run(tries: np.ndarray, heat: float, edits: float = 0.0) -> None:
        order, times = rng.permutation(regions.n_leaves), np.ceil(tries).astype(np.int64)
        sweep(store, known, state, proposals, order, times, heat, edits, _WORTH_AN_EDIT, rng)

    run(households, 1e99)
    heats = np.geomspace(_FIRST_HEAT, _LAST_HEAT, math.ceil(_SWAPS * effort))
    steps = [(heat, 0.0) for heat in heats] + [(_LAST_HEAT, 0.6)] * math.ceil(_EDITS * effort)
    for heat, edits in with_progress(steps, "Choosing each region's households"):
        weights[is_exact, population] = np.median(weights[weights > 0]) if weights.any() else 1
        run(tries, heat, edits)
    for attempt in itertools.count():
        if not (gaps := np.abs(excess[is_exact, population])).any():
            break
        if attempt == _MOST_ROUNDS:
            raise PopbenchError(
                "Fusion found no households that add up to the exact totals. Check that the rules "
                "allow households of every size, or remove `exact_totals`."
            )
        weights[is_exact, population] = np.minimum(2 * weights[is_exact, population], _EXACT)
        run((gaps > 0)[above] * (200 + 10 * (gaps / np.bincount(above))[above]), _LAST_HEAT, 0.3)

    homes = np.concatenate([state.homes[start:][:n] for start, n in zip(room, held, strict=False)])
    sizes = store.size[homes]
    home = np.repeat(np.arange(len(homes)), sizes)
    rows = np.arange(len(home)) + (homes - np.cumsum(sizes) + sizes)[home]
    region = np.repeat(np.arange(len(held)), held)[home]
    return Population(schema, (store.places[rows] - schema.offsets[:-1]).T, region, home)


def _definitions(schema: Schema, queries: tuple[Query, ...], n_of_rows: int) -> Definitions:
    households = schema.households
    assert households is not None
    conditions = [households.head, households.outside or ((0, ()),)]
    derived = []
    for each in households.derived:
        source = -1 if each.of_head is None else each.of_head
        bit = len(queries) + len(conditions)
        derived.append((each.feature, source, bit, each.least, each.at_most))
        conditions.append(each.members or ())
    index = index_of(schema, (*queries, *conditions))
    bits = np.arange(64 * len(index.rules))
    return Definitions(
        index.fails,
        packed((bits < len(queries)) & (bits >= np.array([[0], [n_of_rows]]))),
        index.rules,
        len(queries),
        np.array(derived, dtype=np.int64),
        np.setdiff1d(np.arange(len(schema.sizes)), [row[0] for row in derived]),
        np.array([feature.per_household for feature in schema.features]),
        schema.offsets,
        schema.max_household_size,
    )


def _store(
    pool: Pool, known: Definitions, counts: int, households: int
) -> tuple[Store, np.ndarray]:
    """With room for edits, and the first row of each household in the pool."""
    codes, sizes = pool.people.codes, np.bincount(pool.household)
    rows = codes.shape[1] + 8 * households + _FEWEST_TRIES
    store = Store(
        np.zeros((rows, len(codes)), dtype=np.uint16),
        np.zeros((rows, counts // 64 + 1), dtype=np.uint64),
        np.zeros(rows, dtype=np.int64),
        np.array([codes.shape[1]]),
    )
    firsts = np.cumsum(sizes) - sizes
    store.places[: codes.shape[1]], store.size[firsts] = codes.T + known.offsets[:-1], sizes
    mark(store, firsts, known)
    return store, firsts


def _proposals(schema: Schema, pool: Pool, firsts: np.ndarray, model: Mixture) -> Proposals:
    """A household that could not be made valid leaves its chance to the others of its component."""
    order = np.argsort(pool.component, kind="stable")
    starts = np.searchsorted(pool.component[order], np.arange(model.people.shape[1] + 1))
    chances = (model.people.astype(float) + 1e-9) * (np.diff(starts) > 0)
    zone = schema.hierarchy.ancestors(model.schema.hierarchy.n_levels - 1)
    return Proposals(zone, chances.cumsum(axis=1), starts, firsts[order])
