"""Records whose pair tables follow the model more closely than a sample's would."""

import numpy as np
from numba import njit

from popbench.data.population import Population
from popbench.mechanisms.fusion.model import Mixture


def make_records(mixture: Mixture, sweeps: int, rng: np.random.Generator) -> Population:
    schema, chances, people = mixture.schema, mixture.chances, mixture.people
    drawn, component = mixture.sample(round(mixture.total), rng)
    # (values, then regions; values): the expected count of each pair.
    expected = np.vstack([(chances * people.sum(axis=0)) @ chances.T, people @ chances.T])
    places = np.vstack([drawn.codes, drawn.region], dtype=np.int32).T + schema.offsets.astype(
        np.int32
    )
    places = np.ascontiguousarray(places)
    running = np.ascontiguousarray(np.cumsum(chances.T, axis=1, dtype=np.float64))
    _polish(places, component, running, schema.offsets, expected.astype(np.float64), sweeps, rng)
    return Population(schema, (places - schema.offsets).T[:-1], drawn.region)


@njit(cache=True, error_model="numpy")
def _polish(
    places: np.ndarray,
    component: np.ndarray,
    running: np.ndarray,
    offsets: np.ndarray,
    expected: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Redraw each value from its component, and keep the draw if the pair tables improve."""
    features = len(offsets) - 1
    excess, weight = -expected, 1 / np.sqrt(expected + 1)
    for record in places:
        for other in record:
            for feature in range(features):
                excess[other, record[feature]] += 1
    for _ in range(sweeps):
        for person in range(len(places)):
            record, steps = places[person], running[component[person]]
            for feature in range(features):
                old, new, last = record[feature], offsets[feature], offsets[feature + 1] - 1
                # Each feature's chances add up to 1, so its running sum starts at its index.
                draw = feature + rng.random()
                while new < last and steps[new] < draw:
                    new += 1
                if new == old:
                    continue
                change = 0.0
                for other in record:
                    if other != old:
                        change += weight[other, new] * (1 + 2 * excess[other, new])
                        change += weight[other, old] * (1 - 2 * excess[other, old])
                if change >= 0:
                    continue
                for other in record:
                    if other != old:
                        excess[other, new] += 1
                        excess[other, old] -= 1
                        if other < offsets[-1]:
                            excess[new, other] += 1
                            excess[old, other] -= 1
                record[feature] = new
