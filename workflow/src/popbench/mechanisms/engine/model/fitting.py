"""Fit one mixture to the measurements: the most likely one, under Gaussian priors on its logits.

    chances[value, k] = softmax over a feature's values of  values[value, k]
    people[leaf, k]   = population[leaf] × softmax over k of
                        own[k] + free[leaf, k] + Σ_value tilt[leaf, value] × chances[value, k]

A tilt favours components for the values that they hold, and a leaf adds up its ancestors' tilts.

Public records are evidence too, each worth as much as the noisy measurements bear out.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy import sparse

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.mechanisms.engine.model.coarsening import Coarsening
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.model.sketches import PairSketch
from popbench.mechanisms.mixture.kernels import Adam, products, softmax, softmax_backward
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.progress import with_progress
from popbench.queries.workload import Workload

f32 = np.float32
_LEARNING_RATES = {"values": 0.3, "own": 0.1, "free": 0.1, "tilt": 0.03}
_LATE = 0.6  # the part of a fit that passes before it hears the costly terms
_STEPS_BETWEEN_TILT_PRIORS = 25
_TILT_PRIOR_REGIONS = 30  # how many regions' evidence `tilt_spread` is worth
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


class Term(Protocol):
    """A part of the negative log likelihood, on some queries in the first nodes."""

    queries: MixtureQueries
    n_nodes: int

    def gradient(self, expected: np.ndarray) -> np.ndarray:
        """In the (queries, nodes) expected counts."""


class NoisyCounts:
    """Independent measurements, with (queries, nodes) counts and precisions."""

    def __init__(self, workload: Workload, counts: np.ndarray, precisions: np.ndarray) -> None:
        self.queries, self.n_nodes = MixtureQueries(workload), counts.shape[1]
        self._counts, self._precisions = counts.astype(f32), precisions.astype(f32)

    def gradient(self, expected: np.ndarray) -> np.ndarray:
        return self._precisions * (expected - self._counts)


@dataclass
class Evidence:
    coarse: Coarsening
    populations: np.ndarray  # (leaves,)
    pairs: PairSketch
    terms: list[Term]
    late_terms: list[Term] = field(default_factory=list)
    public: tuple[Population, float] | None = None  # records, and what each is worth


def fit(
    evidence: Evidence, shares: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Mixture:
    """Start afresh, at random about the `shares` of the coarse values."""
    state = Fit(evidence, shares, settings, rng)
    optimisers = {name: Adam(weights) for name, weights in state.weights.items()}
    for step in with_progress(range(settings.steps), "Fusion, one fit of the model"):
        if step % _STEPS_BETWEEN_TILT_PRIORS == 0:
            state.learn_tilt_prior()
        done = step / settings.steps
        terms = evidence.terms + evidence.late_terms * (done >= _LATE)
        for name, gradient in state.gradients(terms).items():
            optimisers[name].step(gradient, _LEARNING_RATES[name] * min(1.0, 2.01 - 2 * done))
    return evidence.coarse.refine(state.mixture())


class Fit:
    def __init__(
        self, evidence: Evidence, shares: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.evidence, self.settings, self.schema = evidence, settings, evidence.coarse.schema
        self.centre = np.log(np.maximum(shares, 1e-3)).astype(f32)[:, None]
        self.cover = _cover(self.schema.hierarchy)
        self.inherit = self.cover[1:].T.tocsr()
        values, components = len(shares), settings.components
        self.weights = {
            "values": self.centre + rng.standard_normal((values, components), dtype=f32),
            "own": np.zeros(components, dtype=f32),
            "free": np.zeros((len(evidence.populations), components), dtype=f32),
            "tilt": np.zeros((self.inherit.shape[1], values), dtype=f32),
        }
        feature = np.repeat(np.arange(len(self.schema.sizes)), self.schema.sizes)
        self.across_features = (feature[:, None] != feature).astype(f32)
        self.public = PublicRecords(*evidence.public, rng) if evidence.public else None
        self.tilt_precision = np.eye(values, dtype=f32)

    def learn_tilt_prior(self) -> None:
        """Regions differ along a few lines (say town against country), which they share."""
        tilt = self.weights["tilt"].astype(float)
        prior = _TILT_PRIOR_REGIONS * self.settings.tilt_spread**2 * np.eye(tilt.shape[1])
        covariance = (tilt.T @ tilt + prior) / (len(tilt) + _TILT_PRIOR_REGIONS)
        self.tilt_precision = np.linalg.inv(covariance).astype(f32)

    def mixture(self) -> Mixture:
        weights = self.weights
        chances = softmax(weights["values"], self.schema.offsets, np.empty_like(weights["values"]))
        logits = weights["own"] + weights["free"] + (self.inherit @ weights["tilt"]) @ chances
        people = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), f32(-18)))
        people *= (self.evidence.populations / people.sum(axis=1)).astype(f32)[:, None]
        return Mixture(self.schema, chances, people)

    def gradients(self, terms: list[Term]) -> dict[str, np.ndarray]:
        """Of the negative log posterior, in each array of weights."""
        weights, settings, mixture = self.weights, self.settings, self.mixture()
        chances, people = mixture.chances, mixture.people
        by_chances, by_people = self._likelihood_gradients(chances, people, terms)
        by_values, by_public = self.public.gradients(mixture) if self.public else (0, 0)
        by_logits = by_people * people + by_public
        by_logits -= people * (by_logits.sum(axis=1) / people.sum(axis=1))[:, None]
        by_chances += (self.inherit @ weights["tilt"]).T @ by_logits
        softmax_backward(chances, self.schema.offsets, by_chances)
        by_chances += by_values
        by_tilt = self.inherit.T @ (by_logits @ chances.T)
        return {
            "values": by_chances + (weights["values"] - self.centre) / settings.value_spread**2,
            "own": by_logits.sum(axis=0) + weights["own"],
            "free": by_logits + weights["free"] / settings.region_spread**2,
            "tilt": by_tilt + weights["tilt"] @ self.tilt_precision,
        }

    def _likelihood_gradients(
        self, chances: np.ndarray, people: np.ndarray, terms: list[Term]
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the (values, components) chances, and in the (leaves, components) people."""
        splitting, in_nodes = self.evidence.coarse.splitting, self.cover @ people
        fine, by_nodes = splitting @ chances, np.zeros_like(in_nodes)
        by_fine = np.zeros_like(fine)
        for term in terms:
            met, here = term.queries.conditions(fine), in_nodes[: term.n_nodes]
            product = products(met, term.queries.terms)
            pull = term.gradient(product @ here.T)
            by_fine += term.queries.gradient(met, product, pull @ here)
            by_nodes[: term.n_nodes] += pull.T @ product

        pairs = (chances * in_nodes[0]) @ chances.T * self.across_features
        np.fill_diagonal(pairs, chances @ in_nodes[0])
        by_pairs = self.evidence.pairs.gradient(pairs)
        pull, by_counts = (by_pairs * self.across_features) @ chances, by_pairs.diagonal()
        by_nodes[0] += np.einsum("vk,vk->k", pull, chances) + by_counts @ chances
        by_chances = (2 * pull + by_counts[:, None]) * in_nodes[0] + splitting.T @ by_fine
        return by_chances, self.cover.T @ by_nodes


def _cover(hierarchy: Hierarchy) -> sparse.csr_array:
    """(nodes, leaves): 1 where the node holds the leaf."""
    nodes = hierarchy.lineages.ravel()
    leaves = np.arange(hierarchy.n_leaves).repeat(hierarchy.n_levels)
    return sparse.csr_array((np.ones(len(nodes), dtype=f32), (nodes, leaves)))
