"""Choose what to measure at each level, by the error predicted on records drawn from the model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from popbench.mechanisms.fusion.counts.directions import Directions
from popbench.mechanisms.fusion.counts.outlook import Outlook
from popbench.mechanisms.fusion.counts.shares import People, best_precisions, predict
from popbench.mechanisms.fusion.design import Design

f32 = np.float32
_CLIPPED_SHARES = (0.5, 0.3, 0.15, 0.05, 0.01, 0.0)
_FEWEST_ROUNDS = 3
_WORK = 2e10  # probes × axes², over all rounds
_UNRESTORED = 0.04  # about this much of what clipping takes, the model fails to put back
_STRETCH = 0.08
_NO_VARIANCE = 1e-10  # less is rounding error: the probes have someone in every cell
_LEAST_COST = 1e-7


@dataclass(frozen=True, eq=False)
class Plan:
    directions: Directions
    totals: np.ndarray  # (levels,): ρ for each level's populations
    precisions: np.ndarray  # (levels, coordinates): 1 / the noise's variance
    rho: float  # for all coordinates together: people are clipped to Σ precision × x² ≤ 2ρ
    spread: np.ndarray  # (coordinates,): the variance between people
    kept: np.ndarray  # (coordinates,): the share of a difference that survives clipping
    blurred: np.ndarray  # (coordinates,): the variance for each person that clipping adds
    slanted: np.ndarray  # (coordinates,): the squared bias for each person that may remain
    error: float

    @property
    def is_fixed(self) -> np.ndarray:
        """The axes along which no two probes differ."""
        return (self.spread < _NO_VARIANCE) & (np.arange(len(self.spread)) < self.directions.n_axes)


def plan_counts(
    rows: sparse.csr_array,
    shares: np.ndarray,
    expected: np.ndarray,
    importance: np.ndarray,
    outlook: Outlook,
    rho: float,
    design: Design,
    rng: np.random.Generator,
) -> Plan:
    """`rows` are probes, and `shares` the part of the population that each stands for.
    `expected` is the part that the model has in each query.

    The first plan is the best for a typical person, and clips unusual ones. Each later round
    gives more say to the people who cost most, and so nears the best plan for the worst case.
    """
    scale = np.sqrt(importance * (expected + 1e-4) ** design.large_counts)
    first = Directions.of(rows, shares, scale / scale.max(), design.axes, rng)
    places = rows.astype(f32) @ first.from_rows.astype(f32)
    beyond = np.maximum(first.whole_squares(rows) - np.sum(places**2, axis=1), 0) * first.has_tail
    by_query = first.scale**2 * first.centre * (1 - first.centre)
    by_query -= np.sum(first.axes @ _scatter(places, shares) * first.axes, axis=1)
    # A rare cell that few probes fall in lies in the tail, and the model knows its size better.
    off_axes = 1 - np.sum(first.axes**2, axis=1)
    unseen = expected * (expected * len(shares) < 5) * (shares @ beyond > 1e-4)
    by_query = np.maximum(by_query, first.scale**2 * unseen * off_axes)
    tail = np.maximum(by_query * (shares @ beyond > 1e-5), 1e-30)[: len(by_query) * first.has_tail]
    # The plan is fitted to the probes, so people unlike any of them come out longer.
    unlike_any = shares[shares < 1.5 / design.plan_probes].sum()
    stretch = 1 + _STRETCH * unlike_any * (rng.standard_exponential(len(shares)) - 1)
    say, plans = shares, []
    rounds = min(
        max(int(_WORK / places.size / first.n_axes), _FEWEST_ROUNDS), design.steps // 12 + 1
    )
    for done in range(rounds):
        shift = say.astype(f32) @ places
        shifted = places - shift
        turn = np.linalg.eigh(_scatter(shifted, say))[1]
        centre = first.centre + first.axes @ shift / first.scale
        directions = replace(first, centre=centre, axes=first.axes @ turn)
        squares = np.column_stack([(shifted @ turn.astype(f32)) ** 2, beyond.astype(f32)])
        copies = np.append(np.ones(first.n_axes), max(len(tail) - first.n_axes, 1))
        mean, scaled = np.append(-shift @ turn, 0), centre * first.scale
        spread = np.append((_mean(squares, shares) - mean**2)[:-1], tail.sum())
        spread[spread < _NO_VARIANCE] = 1e-30
        doubt = outlook.doubt(spread / copies)
        people = People(
            mean, spread, copies, doubt, np.append(scaled @ directions.axes, 0), scaled @ scaled
        )
        costs = _mean(squares, say) + _LEAST_COST * copies
        precisions = best_precisions(outlook, people, costs, rho, design.steps // 4 + 1)
        lengths = (squares @ precisions[:, 1:].sum(axis=0).astype(f32)).astype(float) + 1e-30
        probes = (squares, lengths * stretch, shares)
        plans.append(_clipped(directions, precisions, probes, tail, people, outlook, rho))
        if done >= 2 and plans[-1].error > plans[-2].error > plans[-3].error:
            break
        say = say * (lengths / (say @ lengths) + 1e-9)
        say = 0.99 * say / say.sum() + 0.01 * shares
    return min(plans, key=lambda plan: plan.error)


def _scatter(places: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weighted = places * np.sqrt(shares).astype(f32)[:, None]
    return (weighted.T @ weighted).astype(float)


def _mean(squares: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (shares.astype(f32) @ squares).astype(float)


def _clipped(
    directions: Directions,
    precisions: np.ndarray,
    probes: tuple[np.ndarray, np.ndarray, np.ndarray],
    tail: np.ndarray,
    people: People,
    outlook: Outlook,
    rho: float,
) -> Plan:
    """The plan with the best share of people clipped: more clipping, less noise."""

    def by_coordinate(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, [1] * directions.n_axes + [len(tail)], axis=-1)

    squares, lengths, shares = probes
    order, whole = np.argsort(lengths), _mean(squares, shares) + 1e-30
    between = np.append(people.spread[:-1], tail)
    totals, norms = precisions[:, 0] / 2, np.sqrt(squares.sum(axis=1))
    left, plans = max(rho - totals.sum(), 1e-30), []
    for clipped in _CLIPPED_SHARES:
        rank = np.searchsorted(np.cumsum(shares[order]), 1 - clipped) if clipped else len(order)
        limit = lengths[order[min(rank, len(order) - 1)]] * (1 + 1e-4)
        weights = np.sqrt(np.minimum(limit / lengths, 1))
        kept = np.clip(_mean(squares, shares * weights) / whole, 0.05, 1)
        blurred = np.maximum(_mean(squares, shares * weights**2) / kept**2 - whole, 0)
        scaled = precisions[:, 1:] * (2 * left / limit)
        heard = np.column_stack([precisions[:, 0], scaled * kept**2])
        slant = (_UNRESTORED * shares @ ((1 - weights) * norms)) ** 2
        clipping = people.doubt @ blurred + slant * outlook.people**2
        error = predict(outlook, people, heard, clipping)[0]
        blurred = by_coordinate(blurred / whole) * between
        slanted = slant * blurred / (blurred.sum() + 1e-30)
        kept, scaled = by_coordinate(kept), by_coordinate(scaled)
        plans.append(Plan(directions, totals, scaled, left, between, kept, blurred, slanted, error))
    return min(plans, key=lambda plan: plan.error)
