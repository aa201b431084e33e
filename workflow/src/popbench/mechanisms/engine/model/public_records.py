"""Public records as evidence, each worth as much as the noisy measurements bear out."""

import numpy as np
from scipy import sparse

from popbench.data.population import Population
from popbench.mechanisms.engine.model.mixture import Mixture

f32 = np.float32
_RECORDS_AT_ONCE, _STEPS_BETWEEN_LOOKS, _NEWEST = 3000, 5, 0.4


def worth_of(dispersion: float, most: float) -> float:
    """What a public record counts for, given how many times further off than chance all are."""
    return most / max(dispersion / 2, 1)


class PublicRecords:
    """The gradient of the records' log likelihood, with components assigned by stepwise EM."""

    def __init__(self, records: Population, worth: float, rng: np.random.Generator) -> None:
        """The records' hierarchy is the first levels of the model's."""
        self._records, self._worth, self._rng = records, worth, rng
        self._steps = 0
        self._by_value = self._by_region = np.zeros((1, 1), dtype=f32)

    def gradients(self, model: Mixture) -> tuple[np.ndarray, np.ndarray]:
        """In the logits of the chances, and in those of each leaf's people."""
        schema = model.schema
        above = schema.hierarchy.ancestors(self._records.schema.hierarchy.n_levels - 1)
        people = np.add.reduceat(model.people, np.flatnonzero(np.diff(above, prepend=-1))) + 1e-12
        if self._steps % _STEPS_BETWEEN_LOOKS == 0:
            self._assign(model, people)
        self._steps += 1
        expected = self._by_region.sum(axis=1, keepdims=True) / people.sum(axis=1, keepdims=True)
        by_people = (expected - self._by_region / people)[above] * model.people
        return model.chances * self._by_region.sum(axis=0) - self._by_value, by_people

    def _assign(self, model: Mixture, people: np.ndarray) -> None:
        everyone, offsets = len(self._records), model.schema.offsets
        chosen = self._rng.choice(everyone, min(everyone, _RECORDS_AT_ONCE), replace=False)
        places = np.column_stack([*self._records.codes[:, chosen], self._records.region[chosen]])
        starts = np.arange(0, places.size + 1, places.shape[1])
        ones = (np.ones(places.size, dtype=f32), (places + offsets).ravel(), starts)
        rows = sparse.csr_array(ones, shape=(len(chosen), offsets[-1] + len(people)))
        logs = rows @ np.log(np.vstack([model.chances, people]))
        shares = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), f32(-25)))
        shares *= f32(self._worth * everyone / len(chosen)) / shares.sum(axis=1, keepdims=True)
        by_value, by_region = np.split(rows.T @ shares, [offsets[-1]])
        newest = _NEWEST if self._steps else 1.0
        self._by_value = (1 - newest) * self._by_value + newest * by_value
        self._by_region = (1 - newest) * self._by_region + newest * by_region
