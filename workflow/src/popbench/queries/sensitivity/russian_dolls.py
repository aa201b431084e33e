"""Share a limited amount of work among the searches that bound a workload's sensitivity.

Doll f is the part of the workload that uses only the features from f on. Bounds on the small
dolls prune the search in the larger ones, and doll 0 is the whole workload.
"""

import math

import numpy as np

from popbench.queries.sensitivity.record_search import anneal, branch_and_bound
from popbench.queries.sensitivity.suffix_tree import Conditions, lay_out
from popbench.queries.workload import Workload

_FIRST_ROUND = 1_000_000
_GROWTH = 6


def bracket(workload: Workload, work_limit: int) -> tuple[int, int, int]:
    """A proven bound, a count that a record attains, and the loose bound.

    Fixing small features first suits queries that favour small tables, and large first suits the
    others. Short rounds try both, and the better one gets the rest of the work.
    """
    searches = [_Dolls(workload, large_first) for large_first in (False, True)]
    conditions, loose = searches[0].layout.conditions, searches[0].layout.loose
    bound, attained, spent = loose, anneal(conditions, 2, 0, 0), 0
    work = _FIRST_ROUND * max(len(workload) // 10_000, 1)
    while attained < bound and searches:
        if work > work_limit // 50:
            # So wide a gap means too many features for deeper searches to tell.
            if spent and bound > 2 * attained:
                break
            searches, work = [min(searches, key=lambda s: s.bound)], (work_limit - spent) * 2 // 3
        climbing = min(work // 8, work_limit // 50)
        attained = _climb(conditions, attained, bound, climbing)
        spent += climbing
        for search in searches:
            if attained < bound:
                spent += search.tighten(attained, work)
                bound, attained = min(bound, search.bound), max(attained, search.attained)
        if len(searches) == 1:
            break
        work *= _GROWTH
    return int(bound), int(attained), loose


def _climb(conditions: Conditions, attained: int, bound: int, work: int) -> int:
    """Look for a better record by annealing, with noise on the scale of one feature's score."""
    asked = len(conditions.queries.items)
    sweeps = work // (3 * (asked + len(conditions.values.items)) + 20 * conditions.value_starts[-1])
    score = attained * asked // len(conditions.lengths) // (len(conditions.value_starts) - 1)
    heat = math.isqrt(900 * (score + 1))
    for start in range(0, sweeps, 200):
        if attained < bound:
            seed = (work + start) % 2**30
            attained = max(attained, anneal(conditions, min(sweeps - start, 200), heat, seed))
    return attained


class _Dolls:
    """What is known of each doll under one order of the features."""

    def __init__(self, workload: Workload, large_first: bool) -> None:
        self.layout = lay_out(workload, large_first=large_first)
        conditions, tree, loose = self.layout
        earlier = np.append(0, np.cumsum(tree.own))[tree.suffix_starts[conditions.condition_starts]]
        self._upper = np.minimum(earlier[-1] - earlier, loose)
        self._starting_on = np.diff(earlier)
        self._lower = np.zeros_like(self._upper)

    @property
    def bound(self) -> int:
        return int(self._upper[0])

    @property
    def attained(self) -> int:
        return int(self._lower[0])

    def tighten(self, attained: int, work: int) -> int:
        """Give `work` to the whole workload, and at most half as much to the inner dolls."""
        upper, lower = self._upper, self._lower
        lower[0] = max(lower[0], attained)
        spent = 0
        for first in reversed(range(len(self._starting_on))):
            upper[first] = min(upper[first], upper[first + 1] + self._starting_on[first])
            lower[first] = max(lower[first], lower[first + 1])
            spent += self._descend(first, work // (2 * len(upper)) if first else work)
        return spent

    def _descend(self, first: int, work: int) -> int:
        """Prove ever lower targets, each costing a few times the last, while the work lasts."""
        conditions, tree, _ = self.layout
        upper, lower = self._upper, self._lower
        spent, step, last_cost = 0, 1, 0
        while lower[first] < upper[first] and spent < work and step:
            target = max(upper[first] - step, lower[first])
            proven, found, cost = branch_and_bound(
                conditions, tree, upper, first, int(target), work - spent
            )
            upper[first], lower[first] = min(upper[first], proven), max(lower[first], found)
            spent += cost
            # The cost grows about geometrically as the target falls.
            growth = math.log(max(cost / (last_cost or cost), 1.1)) / step
            affordable = 0.8 * math.log(max(work - spent, cost) / cost) / growth
            step = int(min(affordable, max(math.log(4) / growth, 1), 1 + upper[first] / 12))
            if last_cost and upper[first] - lower[first] <= min(affordable, 2 * step):
                step = upper[first] - lower[first]
            last_cost = cost
        return spent
