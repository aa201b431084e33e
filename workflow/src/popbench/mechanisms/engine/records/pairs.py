"""The model's pair tables, which keep records close to it on queries that are not tracked."""

import itertools
from collections.abc import Iterator

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.records.moves import Costs
from popbench.queries.incidence import add_pairs

_IMPORTANCE = 0.3  # of a pair, beside a published count
_MOST_CELLS = 20_000_000
_MOST_VALUES = 1_500


class PairTargets:
    """For the root, and for each of the model's own regions if their tables are few enough."""

    def __init__(
        self,
        model: Mixture | None,
        places: np.ndarray,
        starts: np.ndarray,
        hierarchy: Hierarchy,
    ) -> None:
        self._all_leaves = slice(0, hierarchy.n_leaves)
        self._leaves: list[slice] = []
        if model is None or len(model.chances) > _MOST_VALUES:
            return
        schema, chances = model.schema, model.chances
        values, depth = len(chances), schema.hierarchy.n_levels - 1
        people = model.people
        if len(people) * values**2 > _MOST_CELLS:
            people, depth = people.sum(axis=0, keepdims=True), 0
        firsts = np.searchsorted(hierarchy.ancestors(depth), np.arange(len(people) + 1))
        self._leaves = [slice(*ends) for ends in itertools.pairwise(firsts)]
        feature = np.repeat(np.arange(len(schema.sizes)), schema.sizes)
        across = (feature[:, None] != feature) * np.float32(_IMPORTANCE)
        expected = np.empty((len(people), values, values), dtype=np.float32)
        self._excess = np.empty_like(expected)
        for zone, leaves in enumerate(self._leaves):
            held = places[starts[leaves.start] : starts[leaves.stop]]
            scaled = people[zone] * np.float32(len(held) / people[zone].sum())
            expected[zone] = (chances * scaled) @ chances.T
            counts = np.zeros((values, values), dtype=np.int64)
            rows = np.arange(0, held.size + 1, held.shape[1], dtype=np.int32)
            add_pairs(rows, held.ravel(), np.ones(len(held), dtype=np.int64), counts)
            self._excess[zone] = counts - expected[zone]
        self._weights = across / np.sqrt(expected + 1)
        self._root_excess = self._excess.sum(axis=0)
        self._root_weights = (
            across / np.sqrt(expected.sum(axis=0) + 1) * np.float32(len(people) > 1)
        )

    def zones(self, weight: float, rng: np.random.Generator) -> Iterator[tuple[slice, Costs]]:
        """Runs of leaves with the costs of their pairs. Use each before asking for the next."""
        if not self._leaves:
            yield self._all_leaves, Costs(*np.zeros((3, 0, 0), dtype=np.float32))
            return
        for zone in rng.permutation(len(self._leaves)):
            leaves, excess, weights = self._leaves[zone], self._excess[zone], self._weights[zone]
            slope = 2 * weight * (weights * excess + self._root_weights * self._root_excess)
            moved = np.zeros_like(excess)
            yield leaves, Costs(slope, weight * (weights + self._root_weights), moved)
            excess += moved + moved.T
            self._root_excess += moved + moved.T
