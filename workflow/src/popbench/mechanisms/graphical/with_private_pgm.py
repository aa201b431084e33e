"""The stock engine: private-pgm's mirror descent and record generation."""

import warnings
from collections.abc import Sequence

import jax
import numpy as np

from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal

# float32 stalls above about 100,000 rows.
jax.config.update("jax_enable_x64", True)
with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # about JAX's compilation cache, which has no folder here
    import mbi


class PrivatePgmModel:
    def __init__(
        self, sizes: Sequence[int], measured: list[NoisyMarginal], total: float, steps: int
    ) -> None:
        # Columns are named by number: private-pgm puts names in sets, and the order of a set
        # of strings changes from one process to the next.
        self._columns = tuple(range(len(sizes)))
        domain = mbi.Domain(self._columns, tuple(map(int, sizes)))
        # It is told of structural zeros only as measured zeros; its records are mended afterwards.
        measured = [marginal for marginal in measured if np.isfinite(marginal.sigma).all()]
        self._model = mbi.estimation.MirrorDescent().estimate(
            domain, [_linear_measurement(m) for m in measured], known_total=total, iters=steps
        )

    def marginal(self, clique: Clique) -> np.ndarray:
        return np.asarray(self._model.project(clique).datavector(flatten=False))

    def generate(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        # private-pgm draws from numpy's global generator.
        state = np.random.get_state()
        np.random.seed(rng.integers(2**32, size=8))
        try:
            records = self._model.synthetic_data(rows).to_dict()  # type: ignore[attr-defined]
        finally:
            np.random.set_state(state)
        return np.array([records[column] for column in self._columns], dtype=np.int32)


def _linear_measurement(marginal: NoisyMarginal) -> mbi.LinearMeasurement:
    sigmas = np.broadcast_to(marginal.sigma, marginal.counts.shape).ravel()
    counts, least = marginal.counts.ravel().astype(float), float(sigmas.min())
    if np.ptp(sigmas) == 0:
        return mbi.LinearMeasurement(counts, marginal.clique, least)
    weights = least / sigmas
    return mbi.LinearMeasurement(
        counts * weights, marginal.clique, least, mbi.WeightedQuery(weights)
    )
