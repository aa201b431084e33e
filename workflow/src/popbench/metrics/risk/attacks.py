"""Inference and reconstruction. Both see the release and public facts, and never the data."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from popbench import limits
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Schema
from popbench.errors import PopbenchError, suggestion
from popbench.metrics.comparison import Comparison
from popbench.queries.published import Published
from popbench.queries.tables import Axis, Table
from popbench.queries.workload import Workload

TrueRange = Callable[[np.ndarray, Workload], tuple[np.ndarray, np.ndarray]]
Readings = Callable[[Workload], tuple[np.ndarray, np.ndarray]]  # estimates and standard errors

ENOUGH_CLUSTERS = 30
_MOST_KINDS = 20_000
_MOST_COUNTS = 50_000_000


def attacked_features(schema: Schema, known: Sequence[str], secret: str) -> list[int]:
    """The known features and then the secret. Refuses what could not be attacked."""
    names = [feature.name for feature in schema.features]
    for name in [*known, secret]:
        if name in schema.hierarchy.columns:
            raise PopbenchError(
                f"run.risk: '{name}' is a level of regions, which the attacker always knows. "
                f"Name features only: {', '.join(names)}."
            )
        if name not in names:
            raise PopbenchError(
                f"run.risk: there is no feature '{name}'. {suggestion(name, names)}"
            )
    features = [names.index(name) for name in [*known, secret]]
    kinds, fix = math.prod(schema.sizes[f] + 1 for f in features), "Name fewer in `known`."
    limits.check("run.risk: combinations of the features' values", kinds, _MOST_KINDS, fix)
    counts = kinds * schema.hierarchy.n_nodes
    limits.check("run.risk: combinations of values and regions", counts, _MOST_COUNTS, fix)
    return features


class Attacker:
    """Rebuilds each region's records, as counts of each kind: each combination of `features`."""

    def __init__(
        self, workload: Workload, features: list[int], most_counts: int, rng: np.random.Generator
    ) -> None:
        schema, tables = workload.schema, workload.tables
        sizes = [schema.sizes[feature] for feature in features]
        axes = tuple(
            Axis(feature, tuple((code,) for code in range(size)), ("",) * size)
            for feature, size in zip(features, sizes, strict=True)
        )
        # Its totals tie it to counts that come without any.
        wanted = Table("", axes, margins=not (tables and all(table.margins for table in tables)))
        queries = tuple(dict.fromkeys([*workload.queries, *wanted.cells]))
        self._all = Published(Workload(schema, queries, (*tables, wanted)))
        self._kinds, self._secrets = self._all.rows_of(wanted.cells), sizes[-1]
        self.features = features
        self.leaves = _sample(schema.hierarchy, most_counts / len(self._all.queries), rng)
        lineages = schema.hierarchy.lineages[self.leaves]
        self._nodes = np.unique(lineages)
        self._lineages = np.searchsorted(self._nodes, lineages)
        self._equations = self._all.equations(self._nodes)

    def rebuild(
        self, comparison: Comparison, true_range: TrueRange, readings: Readings | None = None
    ) -> np.ndarray:
        """(kinds, the attacked leaves and their ancestors).

        `readings` are from the noisy measurements that a release keeps. No model has smoothed
        those, so they show a rare person better than its counts do.
        """
        from popbench.metrics.risk.rebuilding import rebuilt

        release, published, nodes = comparison.release, comparison.truth.published, self._nodes
        printed = np.full((len(self._all.queries), len(nodes)), np.nan)
        low, high = np.zeros(printed.shape), np.full(printed.shape, np.inf)
        # Whoever has records can count any table, in any region.
        if release.records is not None and (all_ := release.answer(self._all.queries)) is not None:
            printed[:] = all_[:, nodes]
        else:
            rows, shown = self._all.rows_of(published.queries.queries), published.in_print[:, nodes]
            counts = comparison.printed[:, nodes]
            given = counts, *true_range(counts, published.queries)
            for whole, part in zip((printed, low, high), given, strict=True):
                whole[rows] = np.where(shown, part, whole[rows])
        if readings:
            read = readings(self._all.queries)[0][:, nodes]
            printed = np.where(np.isnan(read), printed, np.maximum(read, 0))
        if published.schema.weight:  # a change of one weight would look like a person
            high[printed == 0] = 0
        return rebuilt(printed, low, high, self._equations)[self._kinds]

    def successes(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """For each attack, (kinds, leaves): whether it succeeds against such a person there."""
        by_secret = counts.reshape(-1, self._secrets, counts.shape[1])
        shares = by_secret / np.maximum(by_secret.sum(axis=1, keepdims=True), 1)
        # The commonest secret among such people. Larger regions break ties, and fill gaps.
        scores = by_secret[..., self._lineages[:, -1]]
        for up, nodes in enumerate(self._lineages.T[-2::-1], start=1):
            scores += 0.1**up * shares[..., nodes]
        guessed = scores.argmax(axis=1)[:, None] == np.arange(self._secrets)[:, None]
        return {
            "inference": guessed.reshape(len(counts), -1),
            "reconstruction": counts[:, self._lineages[:, -1]] >= 0.5,
        }


def _sample(hierarchy: Hierarchy, most_nodes: float, rng: np.random.Generator) -> np.ndarray:
    """The leaves of subtrees drawn with equal chances. They are whole, so their sums hold."""
    share = min(most_nodes / hierarchy.n_nodes, 1)
    depth = int(np.searchsorted(share * hierarchy.sizes[:-1], ENOUGH_CLUSTERS))
    size = hierarchy.sizes[depth]
    chosen = rng.choice(size, math.ceil(share * size), replace=False)
    return np.flatnonzero(np.isin(hierarchy.ancestors(depth), chosen))
