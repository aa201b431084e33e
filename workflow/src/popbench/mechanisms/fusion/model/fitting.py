"""Fit one mixture to the sketches: the most likely one, under Gaussian priors on its logits.

A component's weight in a region has three parts: its own, a tilt that favours components
for the values that they hold, and a free remainder. Regions inherit their ancestors' tilts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.mechanisms.fusion.model.prior import PriorPull
from popbench.mechanisms.fusion.model.sketches import (
    PairSketch,
    RegionSketch,
    Sketch,
    sketched_nodes,
)
from popbench.mechanisms.mixture.kernels import Adam, products, softmax, softmax_backward
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.progress import with_progress
from popbench.queries.workload import Workload

f32 = np.float32
# Learning rates beside that of the values' logits.
_RATES = {"values": 1.0, "own": 0.3, "free": 0.3, "tilt": 0.1, "size": 0.02}
_STEPS_BETWEEN_TILT_PRIORS = 25

# From the chances and the (nodes, components) people, to a loss's gradient in each.
Counted = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass
class Evidence:
    counts: np.ndarray  # (values,): the noisy one-way counts
    precision: np.ndarray  # of each of those counts
    pairs: PairSketch
    regions: RegionSketch | None = None
    impossible: Workload | None = None  # queries that nobody satisfies
    counted: Counted | None = None
    prior: tuple[Population, float] | None = None  # public records, and what each is worth

    @property
    def sketches(self) -> list[Sketch]:
        return [sketch for sketch in (self.pairs, self.regions) if sketch]


def fit(evidence: Evidence, guess: Mixture, design: Design, rng: np.random.Generator) -> Mixture:
    """Start afresh, at random about the one-way shares of `guess`."""
    state = Fit(evidence, guess, design, rng)
    optimisers = {name: Adam(weights) for name, weights in state.weights.items()}
    for step in with_progress(range(design.steps), "Fusion, one fit of the model"):
        if step % _STEPS_BETWEEN_TILT_PRIORS == 0:
            state.learn_tilt_prior()
        rate = design.learning_rate * min(1.0, 2 * (1 - step / design.steps) + 0.01)
        for name, gradient in state.gradients(
            step >= (1 - design.counted_steps) * design.steps
        ).items():
            optimisers[name].step(gradient, rate * _RATES[name])
    return state.mixture()


class Fit:
    def __init__(
        self, evidence: Evidence, guess: Mixture, design: Design, rng: np.random.Generator
    ) -> None:
        self.evidence, self.design, self.schema = evidence, design, guess.schema
        mean_row, sizes = guess.mean_row, guess.people.sum(axis=1)
        if evidence.regions:
            sizes = evidence.regions.leaf_sizes(mean_row)
        # Sizes are not fitted as logarithms, since an empty region could then never reach zero.
        self.unit = np.maximum(sizes, 0.1 * np.abs(sizes).mean() + 1e-3).astype(f32)[:, None]
        self.centre = np.log(np.maximum(mean_row, 1e-3)).astype(f32)[:, None]
        self.all_nodes = _cover(self.schema.hierarchy)
        self.cover = self.all_nodes[sketched_nodes(self.schema.hierarchy)]
        self.inherit = self.cover.T.tocsr()
        values, components = len(mean_row), design.components
        self.weights = {
            "values": self.centre + rng.standard_normal((values, components), dtype=f32),
            "own": np.zeros(components, dtype=f32),
            "free": np.zeros((len(sizes), components), dtype=f32),
            "tilt": np.zeros((self.cover.shape[0], values), dtype=f32),
            "size": sizes.astype(f32)[:, None] / self.unit,
        }
        feature = np.repeat(np.arange(len(self.schema.sizes)), self.schema.sizes)
        self.across_features = (feature[:, None] != feature).astype(f32)
        self.rules = MixtureQueries(evidence.impossible) if evidence.impossible else None
        self.prior = PriorPull(*evidence.prior, rng) if evidence.prior else None
        self.tilt_precision = np.eye(values, dtype=f32)

    def learn_tilt_prior(self) -> None:
        """Regions differ along a few lines (say town against country), which they share."""
        tilt, worth = self.weights["tilt"].astype(float), self.design.tilt_prior_regions
        scatter = tilt.T @ tilt + worth * self.design.tilt_spread**2 * np.eye(tilt.shape[1])
        self.tilt_precision = np.linalg.inv(scatter / (len(tilt) + worth)).astype(f32)

    def mixture(self) -> Mixture:
        weights = self.weights
        chances = softmax(weights["values"], self.schema.offsets, np.empty_like(weights["values"]))
        logits = weights["own"] + weights["free"] + (self.inherit @ weights["tilt"]) @ chances
        people = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), f32(-18)))
        np.maximum(weights["size"], f32(1e-3), out=weights["size"])
        people *= self.unit * weights["size"] / people.sum(axis=1, keepdims=True)
        return Mixture(self.schema, chances, people)

    def gradients(self, counted: bool = True) -> dict[str, np.ndarray]:
        weights, design, mixture = self.weights, self.design, self.mixture()
        chances, people = mixture.chances, mixture.people
        by_chances, by_people = self._loss_gradient(chances, people)
        if counted and self.evidence.counted:
            more, by_nodes = self.evidence.counted(chances, self.all_nodes @ people)
            by_chances, by_people = by_chances + more, by_people + self.all_nodes.T @ by_nodes
        by_logits = by_people * people
        by_values, by_prior = self.prior.gradients(mixture) if self.prior else (0, 0)
        by_logits += by_prior
        by_size = by_logits.sum(axis=1, keepdims=True)
        by_logits -= people * (by_size / people.sum(axis=1, keepdims=True))
        by_chances += (self.inherit @ weights["tilt"]).T @ by_logits
        softmax_backward(chances, self.schema.offsets, by_chances)
        by_chances += by_values
        return {
            "values": by_chances + (weights["values"] - self.centre) / design.value_spread**2,
            "own": by_logits.sum(axis=0) + weights["own"],
            "free": by_logits + weights["free"] / design.region_spread**2,
            "tilt": self.cover @ (by_logits @ chances.T) + weights["tilt"] @ self.tilt_precision,
            "size": by_size / weights["size"],
        }

    def _loss_gradient(self, chances: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, ...]:
        evidence, everywhere = self.evidence, people.sum(axis=0)
        counts = chances @ everywhere
        pairs = (chances * everywhere) @ chances.T * self.across_features
        np.fill_diagonal(pairs, counts)
        by_pairs = evidence.pairs.gradient(pairs)
        by_counts = by_pairs.diagonal() + evidence.precision * (counts - evidence.counts)
        pull = (by_pairs * self.across_features) @ chances
        by_chances = (2 * pull + by_counts[:, None]) * everywhere
        by_everywhere = np.einsum("vk,vk->k", pull, chances) + by_counts @ chances
        if self.rules:
            met = self.rules.conditions(chances)
            product, cost = products(met, self.rules.terms), f32(self.design.impossible_cost)
            by_chances += self.rules.gradient(
                met, product, np.tile(cost * everywhere, (len(product), 1))
            )
            by_everywhere += cost * product.sum(axis=0)
        by_people = np.broadcast_to(by_everywhere, people.shape)
        if evidence.regions:
            in_nodes = self.cover @ people
            by_values = evidence.regions.gradient(chances @ in_nodes.T)
            by_chances += by_values @ in_nodes
            by_people = by_people + self.inherit @ (by_values.T @ chances)
        return by_chances, by_people


def _cover(hierarchy: Hierarchy) -> sparse.csr_array:
    """(nodes, leaves): 1 where the node holds the leaf."""
    leaves = np.arange(hierarchy.n_leaves)
    lines = [hierarchy.n_nodes - hierarchy.n_leaves + leaves]
    for _ in range(hierarchy.n_levels - 1):
        lines.append(hierarchy.parents[lines[-1]])
    places = (np.concatenate(lines), np.tile(leaves, len(lines)))
    return sparse.csr_array((np.ones(len(places[0]), dtype=f32), places))
