"""Margins of error for every published row, from the least-squares estimate and its variances."""

import numpy as np

from popbench.mechanisms.margins import CONFIDENCE, Margins
from popbench.mechanisms.topdown_tables.integers import Counts
from popbench.mechanisms.topdown_tables.least_squares import Estimate, row_variances
from popbench.mechanisms.topdown_tables.output import RowFinder
from popbench.mechanisms.topdown_tables.posterior import bounds
from popbench.progress import with_progress
from popbench.queries.workload import Workload

# The priors are only estimates, so the bounds aim a little above the stated confidence.
_MISS = 0.7 * (1 - CONFIDENCE)
_NO_ERROR = 1e-4
_BATCH = 2_000_000  # counts at a time, for memory; each batch is enough to learn the priors


class TableMargins(Margins):
    def __init__(self, estimate: Estimate, released: Counts, finder: RowFinder) -> None:
        self._released, self._finder, self._levels = released, finder, estimate.design.levels
        self._bounds = row_bounds(estimate)

    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray] | None:
        found = self._finder.gather(workload, self._around_released)
        return None if found is None else (found[:, 0], found[:, 1])

    def _around_released(self, index: int) -> np.ndarray:
        """(rows, 2, nodes), stretched where needed to hold the released count."""
        levels, released = self._levels, self._released.rows(index)
        known = list(self._bounds[index])
        for depth in range(len(known), len(levels)):
            # Not published this far down: all that is known is the parent's upper bound.
            known.append(known[-1][..., levels.parents[depth]] * np.array([[0], [1]]))
        ends = levels.joined(known)
        return np.stack([np.minimum(ends[:, 0], released), np.maximum(ends[:, 1], released)], 1)


def row_bounds(estimate: Estimate) -> list[list[np.ndarray]]:
    """For each published table and each of its levels, whole (rows, 2, regions) bounds."""
    design, levels = estimate.design, estimate.design.levels
    variances = row_variances(design, estimate.precisions)
    # A prior's mean is an even share: of the population at the root, and of the parent below it.
    noise = min(float(np.sqrt(table[0].max())) for table in variances)
    everyone = max(float(estimate.totals(0)[0]), noise)
    means = [everyone * t.rows(np.ones((t.size, 1))) / t.size for t in design.published]
    found: list[list[np.ndarray]] = [[] for _ in design.published]
    depths = range(max(tally.depth for tally in design.published) + 1)
    for depth in with_progress(depths, "Working out margins of error"):
        parents, siblings = levels.parents[depth], np.diff(levels.starts[depth])
        here = [i for i, tally in enumerate(design.published) if tally.depth >= depth]
        values = _stacked([design.tallies[i].rows(estimate.counts(i, depth)) for i in here])
        errors = np.sqrt(_stacked([variances[i][depth] for i in here]))
        errors[errors < _NO_ERROR] = 0
        expected = _stacked([(means[i] / siblings)[:, parents] for i in here])
        flat = np.empty((3, values.size))
        n_batches = -(-values.size // _BATCH)
        for batch in with_progress(range(n_batches), f"Margins of error at level {depth}"):
            some = slice(batch, None, n_batches)
            flat[:, some] = bounds(
                values.ravel()[some], errors.ravel()[some], expected.ravel()[some], _MISS
            )
        ends = np.cumsum([len(means[i]) for i in here])[:-1]
        low, high, mean = (np.split(part.reshape(values.shape), ends) for part in flat)
        for place, index in enumerate(here):
            both = np.stack([low[place], high[place]], axis=1)
            found[index].append(np.maximum(np.rint(both), 0).astype(np.int64))
            means[index] = mean[place]
    return found


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """In C order, so that `ravel` copies nothing."""
    return np.ascontiguousarray(np.vstack(parts))
