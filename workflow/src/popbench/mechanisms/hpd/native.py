"""The tuned trainer: hand-written gradients on BLAS, with nothing to compile for each round."""

from typing import Protocol

import numpy as np

from popbench.mechanisms.hpd.parameters import Generator, Tables
from popbench.mechanisms.mixture.kernels import Adam, softmax, softmax_backward


class Layout(Protocol):
    offsets: np.ndarray  # where each distribution starts among the rows


class Evidence(Protocol):
    def gradient(self, chances: np.ndarray, out: np.ndarray) -> None: ...


class Trainer:
    def __init__(self, layout: Layout, source: Tables | Generator, learning_rate: float) -> None:
        self._offsets = layout.offsets
        self._source = source
        self._learning_rate = learning_rate
        self._optimiser = Adam(source.weights)
        logits = source.forward()
        self.chances = softmax(logits, self._offsets, np.empty_like(logits))
        self._gradient = np.empty_like(logits)

    def fit(self, evidence: Evidence, steps: int) -> None:
        for _ in range(steps):
            evidence.gradient(self.chances, self._gradient)
            softmax_backward(self.chances, self._offsets, self._gradient)
            self._optimiser.step(self._source.backward(self._gradient), self._learning_rate)
            softmax(self._source.forward(), self._offsets, self.chances)
