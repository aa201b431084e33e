"""Whole households from a fitted mixture."""

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.hpd.model import ValueRows
from popbench.mechanisms.rounding import draw


def sample_households(
    layout: ValueRows, chances: np.ndarray, people: float, rng: np.random.Generator
) -> Population:
    mean_size = float((layout.members @ chances[layout.sizes]).mean())
    households = max(round(people / mean_size), 1)
    component = draw(np.zeros(households), np.ones((1, chances.shape[1])), rng)
    members = 1 + draw(component, chances[layout.sizes].T, rng)
    home = np.repeat(np.arange(households), members)
    region = draw(component, chances[layout.regions].T * layout.schema.inhabited, rng)[home]
    codes = np.empty((len(layout.schema.features), len(home)), dtype=np.uint16)
    of_person = component[home]
    for index, feature in enumerate(layout.schema.features):
        table = chances[layout.offsets[index] : layout.offsets[index + 1]].T
        shared = feature.per_household
        codes[index] = draw(component, table, rng)[home] if shared else draw(of_person, table, rng)
    return Population(layout.schema, codes, region, home)
