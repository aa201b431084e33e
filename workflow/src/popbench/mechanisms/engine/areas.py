"""Stage 3 again, for declared areas: move people until the areas' own measurements are heard too.

A piece is the leaves of one parent that lie in the same areas. With m the estimate so far, it
minimises over the pieces' counts x ≥ 0

    Σ (x − m)² / variance  +  Σ_tree ‖S (x − m)‖² / σ²  +  Σ_areas ‖S x − noisy‖² / σ²

where each S sums the pieces to one measured tally, at one level or in one geography. The rows of
one S share no count, so the dual is raised for one S at a time (Hildreth 1957). It is raking with
soft targets. The counts are then rounded piece by piece, so that rounding leaves the areas near.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.mechanisms.consistency.families import whole_shares, whole_table
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.top_down import Estimates

_SWEEPS = 40
_MUCH_FEWER = 4


class _Sums(NamedTuple):
    """Each count is in one `row`, whose sum should be within √`variance` of its `target`."""

    row: np.ndarray
    target: np.ndarray
    variance: np.ndarray | float


def fit_areas(unbiased: LeastSquares, estimates: Estimates, rng: np.random.Generator) -> None:
    """Replace the populations, and the means of the tables that reach the leaves."""
    design, regions, last = unbiased.design, unbiased.design.regions, len(estimates.totals) - 1
    keys = [regions.parent_places[last], *(each.of_leaf for each in design.schema.areas)]
    piece = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
    order = np.argsort(piece, kind="stable")
    firsts = order[np.searchsorted(piece[order], np.arange(piece.max() + 1))]
    pieces = regions.down_to(last - 1).with_level("", firsts, keys[0][firsts])
    tree = pieces.with_level("", order, piece[order])
    # Regions far larger than the areas could learn little from them, and keep their counts.
    fewest = min(len(geography.names) for geography in design.schema.areas)
    kept = max(unbiased.measurements.given, int((_MUCH_FEWER * regions.sizes < fewest).sum()) - 1)
    known = max(kept, len(unbiased.measurements.exact) - 1)

    tables = {}
    for index in (i for i in design.finest if design.tallies[i].depth == last):
        slots = np.flatnonzero(estimates.means[index][0].any(axis=1))
        leaves = estimates.means[index][last][slots][:, order]
        # A count that is probably zero is known better than its noise suggests.
        variances = np.minimum(leaves, 1) * unbiased.sibling_variances(index, last)[slots]
        before, variances = tree.sum_up(leaves, last + 1), tree.sum_up(variances, last + 1)
        at = np.nonzero(before)
        sums = _sums(unbiased, index, pieces, firsts, slots[at[0]], at[1], before[at], kept, known)
        gain = np.zeros(before.shape)
        gain[at] = (
            _rake(before[at], variances[at], sorted(sums, key=lambda s: len(s.target))) / before[at]
        )
        tables[index] = slots, tree.sums_above(leaves * gain[:, piece[order]], last + 1)

    totals = estimates.totals[: known + 1]
    if known == last:
        totals = tree.sums_above(totals[last][order], last + 1)
    for depth in range(len(totals), last + 2):
        people = np.mean([levels[depth].sum(axis=0) for _, levels in tables.values()], axis=0)
        if depth:
            starts = tree.family_starts[depth]
            people = whole_shares(people[None], totals[-1][None], starts, None, rng)[0]
        totals.append(np.rint(people).astype(np.int64))

    def of_regions(levels: list[np.ndarray]) -> list[np.ndarray]:
        return [*levels[:last], levels[-1][..., np.argsort(order)]]

    estimates.totals[:] = of_regions(totals)
    for index, (slots, levels) in tables.items():
        means = estimates.means[index]
        for depth in range(kept + 1):
            levels[depth] = means[depth][slots]
        if len(slots):
            margins = design.tallies[index].margins_of_slots()[slots]
            whole = of_regions(whole_table(levels, totals, tree, rng, margins))
            for level, counts in zip(means, whole, strict=True):
                level[slots] = counts


def _sums(
    unbiased: LeastSquares,
    index: int,
    pieces: Hierarchy,
    firsts: np.ndarray,
    slot: np.ndarray,
    piece: np.ndarray,
    means: np.ndarray,
    kept: int,
    known: int,
) -> Iterator[_Sums]:
    """For the counts of one tally at (`slot`, `piece`). Each piece has a leaf in `firsts`.

    The counts stay as they are down to the depth `kept`, and the populations down to `known`.
    """
    design, measured, last = unbiased.design, unbiased.measurements, pieces.n_levels - 1
    leaves = design.regions.n_leaves / pieces.n_leaves  # in a typical piece
    for other in range(len(design.tallies)):
        if (holder := design.slots_between(index, other)) is None:
            continue
        for number, geography in enumerate(design.schema.areas):
            if precision := measured.area_precisions[other]:
                area, n = geography.of_leaf[firsts][piece], len(geography.names)
                rows, row = np.unique(np.where(area < 0, -1, holder[slot] * n + area), False, True)
                target = np.append(measured.area_counts[other, number], 0)[rows]
                yield _Sums(row, target, np.where(rows < 0, np.inf, 1 / precision))
        for depth in range(last + (other != index)):
            is_exact = other == design.n_published and depth == known
            if is_exact or (other == index and depth == kept):
                variance = 0.0
            elif depth > kept and (precision := measured.precisions[other, depth]):
                variance = (leaves if depth == last else 1) / precision
            else:
                continue
            region = pieces.ancestors(depth)[piece]
            row = np.unique(holder[slot] * pieces.sizes[depth] + region, return_inverse=True)[1]
            yield _Sums(row, np.bincount(row, means), variance)


def _rake(means: np.ndarray, variances: np.ndarray, sums: list[_Sums]) -> np.ndarray:
    """x = max(means + variances × Σ λ of its rows, 0), where each row's λ = its gap / variance.

    Each sweep goes from the fewest sums to the most and back, and starts with Nesterov's momentum.
    """
    ends = np.cumsum([len(means), *(len(each.target) for each in sums)])
    state = np.append(means, np.zeros(ends[-1] - len(means)))
    before, (unclipped, *pulls) = state.copy(), np.split(state, ends[:-1])
    stiffness = [np.bincount(each.row, variances) + 1e-12 for each in sums]
    steps = list(zip(sums, pulls, stiffness, strict=True))
    for sweep in range(_SWEEPS):
        before, moved = state.copy(), state - before
        state += sweep / (sweep + 3) * moved
        for (row, target, variance), pull, own in steps + steps[-2::-1]:
            gap = target - np.bincount(row, np.maximum(unclipped, 0))
            step = (gap + own * pull) / (own + variance) - pull
            pull += step
            unclipped += variances * step[row]
    return np.maximum(unclipped, 0)
