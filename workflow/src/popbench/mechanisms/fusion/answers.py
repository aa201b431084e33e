"""Integer answers from the model, sharpened by direct counts where those were measured."""

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.base import Output
from popbench.mechanisms.consistency import nearest_consistent
from popbench.mechanisms.fusion.model import Mixture
from popbench.privacy.ledger import Measurement
from popbench.queries.workload import Workload

# A Poisson count's median is about its mean less this, rounded.
_MEAN_OVER_MEDIAN = 0.18


class FusedAnswers(Output):
    records: Population

    def __init__(
        self,
        mixture: Mixture,
        records: Population,
        known: Workload,
        direct: Measurement | None,
        median: bool,
    ) -> None:
        self.records = records
        self._mixture = mixture
        self._skew = _MEAN_OVER_MEDIAN if median else 0.0
        self._row_of = {query: row for row, query in enumerate(known.queries) if direct}
        if direct:
            self._correction, self._doubt = _shrink(direct, mixture.expected(known))

    def answer(self, workload: Workload) -> np.ndarray:
        hierarchy = workload.schema.hierarchy
        leaves = self._mixture.expected(workload)
        doubt = np.ones_like(leaves)
        rows = np.array([self._row_of.get(query, -1) for query in workload.queries], dtype=int)
        if (measured := rows >= 0).any():
            leaves[measured] += self._correction[rows[measured]]
            doubt[measured] = self._doubt[rows[measured]]
        means = hierarchy.aggregate(leaves)
        targets = means.copy()
        targets[:, -hierarchy.n_leaves :] -= self._skew * doubt
        # Expected absolute error curves as 1/sd, and a count's variance grows as its mean.
        weights = (np.maximum(means, 0) + 0.3) ** -0.5
        ties = np.random.default_rng(0)  # so that asking again gives the same answers
        return nearest_consistent(targets, hierarchy.parents, weights, None, "exact", ties)


def _shrink(direct: Measurement, modelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correction to each modelled count, and the share of trust left with the model."""
    residual, noise = direct.counts - modelled, direct.sigma**2
    shape = modelled + 0.3
    # The model's variance is a multiple of `shape`: take the multiple of greatest likelihood.
    multiples = np.geomspace(0.02, 50, 25)
    costs = [
        np.sum(residual**2 / (m * shape + noise) + np.log(m * shape + noise)) for m in multiples
    ]
    doubt = noise / (multiples[np.argmin(costs)] * shape + noise)
    return (1 - doubt) * residual, doubt
