"""The model is the prior, and the measurements are the evidence, from the root down.

How far the model may be trusted is learned from how far the measurements lie from it. So a large
count ends near its measurement, and a small one near the model's share of its parent.
"""

from dataclasses import dataclass

import numpy as np

from popbench.mechanisms.fusion.counts.family import Family, from_below
from popbench.mechanisms.fusion.counts.measuring import Heard
from popbench.mechanisms.fusion.counts.planning import Plan
from popbench.mechanisms.fusion.counts.sizes import Sizes
from popbench.mechanisms.fusion.counts.small_counts import share_out
from popbench.mechanisms.fusion.counts.tracking import Tracked

_PRIOR_PEOPLE = 20
_MULTIPLES = np.geomspace(1e-2, 1e4, 37)
_OBSERVATIONS_IN_BAND, _MOST_NODES_TO_LEARN_FROM = 40, 2000


@dataclass(frozen=True, eq=False)
class Settled:
    means: np.ndarray  # (tracked nodes, queries)
    variances: np.ndarray
    misfit: np.ndarray  # the variances before the direct measurements were heard
    modelled: int  # the model gave the prior for this many nodes, and parents for the rest


def settle(
    tracked: Tracked,
    plan: Plan,
    heard: Heard,
    sizes: Sizes,
    modelled: np.ndarray,
    clipping_bias: np.ndarray,
    doubt: np.ndarray,
) -> Settled:
    """`modelled` and `clipping_bias` are for one person, in each node of the model's levels."""
    hierarchy, directions = tracked.workload.schema.hierarchy, plan.directions
    values, precisions = list(heard.values), list(heard.precisions)
    from_below(hierarchy, values, precisions)
    means = np.empty((tracked.n_nodes, len(tracked.workload)), dtype=np.float32)
    variances, misfit = np.empty_like(means), np.empty_like(means)
    above = unsure = of_parents = modelled[:1]
    bias = clipping_bias[:1]
    for depth in range(tracked.depth + 1):
        level, family = hierarchy.level(depth), Family(hierarchy, depth)
        sizes.settle(depth)
        people = sizes.people[level, None].astype(np.float64)
        is_modelled = level.stop <= len(modelled)
        bias = clipping_bias[level] if is_modelled else bias[family.parent]
        share = modelled[level] + 1e-12 if is_modelled else np.ones((len(people), 1))
        if depth:
            # A little of the model's share, since a parent's zero is only its likeliest count.
            size = above[:, :1] + _PRIOR_PEOPLE
            smoothed = (above + _PRIOR_PEOPLE * of_parents) / size
            mixed = family.sum(family.shares(people + 1e-9) * share)
            share = share * (smoothed / mixed)[family.parent]
        # Scaling each query apart upsets the sums that hold for anyone, such as a margin's.
        place = directions.project(share)
        share = share - directions.expand(place * plan.is_fixed)
        # Clipping acts on the model as on the data, so only their difference is scaled back up.
        place, seen = place * ~plan.is_fixed + bias, values[depth] / plan.kept

        typical = people.mean() + 1
        growth = doubt[depth] * ((people + 1) / typical) ** (1 if is_modelled else 1.5)
        noise = 1 / (precisions[depth] * plan.kept**2 + 1e-100)
        has_siblings = (people[:, 0] > 0) & ((family.shares(people)[:, 0] < 1) | (depth == 0))
        unsure_size = noise + place**2 * sizes.variances[level, None]
        expected = growth * (plan.spread + plan.blurred)
        growth *= _misfit(seen - people * place, expected, unsure_size, has_siblings, plan.spread)
        before, noise = growth * plan.spread, noise + growth * plan.blurred
        if depth:  # the sums say something of the populations too; the root's stays unbiased
            weighed = place / (before + noise)
            sizes.settle(depth, np.sum(weighed * seen, axis=1), np.sum(weighed * place, axis=1))
            people = sizes.people[level, None].astype(np.float64)

        trust = before / (before + noise)
        mean = people * share + directions.expand(trust * (seen - people * place))
        of_size = sizes.variances[level, None]
        variance = directions.expand_variances(trust * noise + people**2 * plan.slanted) + 1e-9
        variance += (share - directions.expand(trust * place)) ** 2 * of_size
        of_parents = np.maximum(share, 0)
        misfit[level] = guessed = directions.expand_variances(before) + 1e-9
        # A group varies more where the model has more of it than elsewhere.
        local = guessed * (of_parents + 1e-5) / (modelled[0] + 1e-5)
        guessed, local = (each + of_parents**2 * of_size for each in (guessed, local))
        firsts, totals = np.append(family.firsts, len(people)), above[: len(above) * bool(depth)]
        share_out(mean, variance, people * of_parents, guessed, local, people[:, 0], firsts, totals)
        if depth:
            mean = family.reconcile(mean, variance * (people > 0), above)
            variance = family.given_parents(variance, unsure)
        mean[:, :1], variance[:, :1] = people, of_size
        means[level], variances[level] = above, unsure = mean, variance
    for depth in range(tracked.depth + 1, hierarchy.n_levels):
        sizes.settle(depth)
    return Settled(means, variances, misfit, len(modelled))


def _misfit(
    residual: np.ndarray,
    prior: np.ndarray,
    noise: np.ndarray,
    usable: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """By what factor each coordinate's prior variance is to be multiplied.

    Coordinates of similar spread share a factor where there are too few regions to tell.
    """
    nodes = np.flatnonzero(usable)
    nodes = nodes[:: len(nodes) // _MOST_NODES_TO_LEARN_FROM + 1]
    squares, prior, noise = residual[nodes] ** 2, prior[nodes], noise[nodes]
    factors = np.ones(len(spread))
    order = np.flatnonzero(np.any(noise < 1e50, axis=0))
    if not len(order):
        return factors
    order = order[np.argsort(-spread[order])]
    squares, prior, noise = (
        np.minimum(a[:, order], 1e30).astype(np.float32) for a in (squares, prior, noise)
    )
    costs = np.empty((len(_MULTIPLES), len(order)))
    for row, multiple in enumerate(_MULTIPLES):
        both = np.float32(multiple) * prior + noise
        costs[row] = np.sum(squares / both + np.log(both), axis=0, dtype=np.float64)
    logs = np.log(_MULTIPLES)

    def likeliest(cost: np.ndarray, centre: float, width: float) -> float:
        cost = cost + ((logs - centre) / width) ** 2
        weights = np.exp((cost.min() - cost) / 2)
        return float(weights @ logs / weights.sum())

    overall = likeliest(costs.sum(axis=1), 0, 2)
    factors[:] = np.exp(overall)
    start, least = 0, -(-_OBSERVATIONS_IN_BAND // len(nodes))
    while start < len(order):
        band = slice(start, start + max(least, start // 6))
        factors[order[band]] = np.exp(likeliest(costs[:, band].sum(axis=1), overall, 1))
        start = band.stop
    return factors
