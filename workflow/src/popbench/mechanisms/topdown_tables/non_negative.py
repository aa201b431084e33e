"""From the root down, the non-negative tables nearest to the least-squares estimate.

At each level the tables must sum to their parents' and agree with each other. The search
alternates between the two demands (ADMM), and always ends on the first.
"""

from dataclasses import dataclass

import numpy as np

from popbench import limits
from popbench.mechanisms.consistency.families import nearest_shares, whole_shares
from popbench.mechanisms.topdown_tables.least_squares import Estimate
from popbench.mechanisms.topdown_tables.planning import pooled_precisions
from popbench.progress import with_progress

_STEPS = 60
_FEWEST_STEPS = 5
_WORK = 1e11  # multiplications at one level, past which it takes fewer steps
_PENALTY = 3.0
_CLOSE_ENOUGH = 0.01  # in people
# Where a typical region holds this many standard errors, its total is settled before its cells.
_CLEARLY_POSITIVE = 4.0


@dataclass(frozen=True, eq=False)
class Fitted:
    totals: list[np.ndarray]  # at every level, whole numbers that sum to their parents
    tables: dict[int, list[np.ndarray]]  # for `design.finest`, at every level, (slots, regions)


def non_negative(estimate: Estimate, rng: np.random.Generator) -> Fitted:
    design, levels = estimate.design, estimate.design.levels
    pooled = pooled_precisions(design, estimate.precisions)
    totals = [np.clip(np.rint(estimate.totals(0)), 0, limits.ROWS).astype(np.int64)]
    tables: dict[int, list[np.ndarray]] = {index: [] for index in design.finest}
    above: dict[int, np.ndarray] = {}
    for depth in range(len(levels)):
        starts, parents = levels.starts[depth], levels.parents[depth]
        population = totals[-1][parents] / np.diff(starts)[parents]
        here: dict[int, np.ndarray] = {}
        if depth < len(design.ranks):
            population = nearest_shares(estimate.totals(depth)[None], totals[-1][None], starts)[0]
            if pooled[:, depth].any():
                here, population = _fit_level(estimate, pooled[:, depth], depth, population, above)
        if depth:
            totals.append(whole_shares(population[None], totals[-1][None], starts, None, rng)[0])
        for index, fitted in tables.items():
            if index in here:
                fitted.append(here[index])
            elif design.tallies[index].size == 1:
                fitted.append(totals[-1][None].astype(float))
            else:
                # Not published this far down: the parent's table, shared out by population.
                fitted.append(
                    fitted[-1][:, parents] * totals[-1] / np.maximum(totals[-2], 1)[parents]
                )
        above = here
    return Fitted(totals, tables)


def _fit_level(
    estimate: Estimate,
    weights: np.ndarray,
    depth: int,
    population: np.ndarray,
    above: dict[int, np.ndarray],
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Each measured tally's (slots, regions), and the regions' populations."""
    design, starts = estimate.design, estimate.design.levels.starts[depth]
    used = np.flatnonzero(weights).tolist()
    roots = np.sqrt(weights)
    loadings = np.vstack([roots[i] * design.loadings[i][:, : design.ranks[depth]] for i in used])
    ends = np.cumsum([len(design.loadings[index]) for index in used])[:-1]
    # Every tally sums to the population, so each gives an estimate of it.
    precisions = np.array([weights[index] / design.tallies[index].size for index in used])
    settled = (
        depth == 0
        or design.free(depth).start > 0
        or np.median(population) * np.sqrt(precisions.sum()) > _CLEARLY_POSITIVE
    )
    fixed = np.outer(loadings[:, 0], population) if settled else 0.0
    agreeing = np.linalg.qr(loadings[:, int(settled) :])[0]
    targets = {index: estimate.counts(index, depth) for index in used}
    shifts = {i: np.zeros(above[i].shape if depth else (1, 1)) for i in used}

    def share_out(index: int, wanted: np.ndarray) -> np.ndarray:
        if depth:
            return nearest_shares(wanted, above[index], starts, shifts[index])
        return nearest_shares(wanted.T, population[None], np.array([0, len(wanted)])).T

    work = 2 * len(population) * (agreeing.size + sum(design.bases[i].size for i in used))
    steps = int(np.clip(_WORK / work, _FEWEST_STEPS, _STEPS))
    tables = {index: share_out(index, targets[index]) for index in used}
    owed = np.zeros((len(loadings), len(population)))
    for _ in with_progress(range(steps), f"Making counts non-negative at level {depth}"):
        shared = np.vstack([roots[i] * (design.bases[i].T @ tables[i]) for i in used]) - fixed
        gaps = shared - agreeing @ (agreeing.T @ shared)
        owed += gaps
        moved = 0.0
        for index, push in zip(used, np.split(gaps + owed, ends), strict=True):
            wanted = tables[index] - design.bases[index] @ (push / roots[index])
            wanted = (targets[index] + _PENALTY * wanted) / (1 + _PENALTY)
            before, tables[index] = tables[index], share_out(index, wanted)
            moved = max(moved, np.abs(tables[index] - before).max())
        if moved < _CLOSE_ENOUGH:
            break
    if not settled:
        sums = [tables[index].sum(axis=0) for index in used]
        population = np.average(sums, axis=0, weights=precisions)
    return tables, population
