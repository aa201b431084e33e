"""The plain trainer: the same model and start, on JAX's autodiff and optax's Adam."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from popbench.mechanisms.hpd.model import Evidence, ValueRows
from popbench.mechanisms.hpd.parameters import BATCH_NORM_EPSILON, Generator, Tables

_LEAST_ROWS = 128


class Trainer:
    def __init__(self, layout: ValueRows, source: Tables | Generator, learning_rate: float) -> None:
        self._layout = layout
        self._inputs = None
        self._weights: Any = {"logits": jnp.array(source.weights)}
        if isinstance(source, Generator):
            self._inputs = jnp.array(source.stack[: source.inputs])
            self._weights = {name: jnp.array(part) for name, part in source.parts.items()}
        self._optimiser = optax.adam(learning_rate)
        self._state = self._optimiser.init(self._weights)
        self._step, self._forward = jax.jit(self._take_step), jax.jit(self._chances)
        self.chances = np.array(self._forward(self._weights))

    def fit(self, evidence: Evidence, steps: int) -> None:
        evidence = evidence.as_cells()
        queries, (by_query, for_households) = evidence.queries, evidence.weights
        anyone = queries.membership.shape[0] - 1
        met = queries.membership.toarray()[queries.terms]
        # Rows of zero weight keep the shapes fixed, so that the step is seldom compiled again.
        spare = max(_LEAST_ROWS, 1 << len(met).bit_length()) - len(met)
        measured = (met, queries.terms == anyone, evidence.answers, by_query)
        padded = [np.pad(part, [(0, spare)] + [(0, 0)] * (part.ndim - 1)) for part in measured]
        data = jax.device_put((*padded, evidence.households, for_households))
        for _ in range(steps):
            self._weights, self._state = self._step(self._weights, self._state, data)
        self.chances = np.array(self._forward(self._weights))

    def _take_step(self, weights: Any, state: Any, data: Any) -> tuple[Any, Any]:
        updates, state = self._optimiser.update(jax.grad(self._loss)(weights, *data), state)
        return optax.apply_updates(weights, updates), state

    def _chances(self, weights: Any) -> jax.Array:
        if self._inputs is None:
            logits = weights["logits"]
        else:
            stack = self._inputs
            for block, name in enumerate(("first", "second")):
                hidden = jax.nn.standardize(weights[name] @ stack, epsilon=BATCH_NORM_EPSILON)
                hidden = weights["gain"][block, :, None] * hidden + weights["shift"][block, :, None]
                stack = jnp.concatenate([stack, jax.nn.relu(hidden)])
            logits = weights["last"] @ stack + weights["bias"]
        blocks = itertools.pairwise(self._layout.offsets)
        return jnp.concatenate([jax.nn.softmax(logits[a:b], axis=0) for a, b in blocks])

    def _loss(self, weights: Any, *data: jax.Array) -> jax.Array:
        membership, is_anyone, answers, by_query, households, for_households = data
        layout, chances = self._layout, self._chances(weights)
        mean_size = layout.members @ chances[layout.sizes]
        met = membership @ chances[layout.features] + is_anyone[:, :, None]
        shares = chances[layout.regions] * mean_size / mean_size.sum()
        residual = met.prod(axis=1) @ shares.T - answers
        size_residual = chances[layout.sizes].sum(axis=1) / mean_size.sum() - households
        return (jnp.sum(by_query * residual**2) + for_households * jnp.sum(size_residual**2)) / 2
