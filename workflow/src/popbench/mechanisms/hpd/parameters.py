"""The two ways to produce the mixture's logits, each with its own backward pass."""

import math

import numpy as np
from numba import njit

from popbench.mechanisms.hpd.settings import Network

f32 = np.float32
BATCH_NORM_EPSILON = 1e-5


class Tables:
    """HPD-Fixed: the weights are the logits."""

    def __init__(self, rows: int, components: int, rng: np.random.Generator) -> None:
        self.weights = rng.standard_normal((rows, components), dtype=f32)

    def forward(self) -> np.ndarray:
        return self.weights

    def backward(self, by_logits: np.ndarray) -> np.ndarray:
        return by_logits


class Generator:
    """HPD-Gen: two blocks of linear, batch norm and ReLU, each joined to its own input.

    Inputs and both blocks' outputs are rows of one array, so that joining copies nothing.
    """

    def __init__(
        self, rows: int, components: int, network: Network, rng: np.random.Generator
    ) -> None:
        inputs, width = network.inputs, network.width
        self.inputs, self.width = inputs, width
        self._shapes = {
            "first": (width, inputs),
            "second": (width, inputs + width),
            "last": (rows, inputs + 2 * width),
            "bias": (rows, 1),
            "gain": (2, width),
            "shift": (2, width),
        }
        self.weights = np.zeros(sum(map(math.prod, self._shapes.values())), dtype=f32)
        self._gradient = np.zeros_like(self.weights)
        self.parts, self._by_part = self._split(self.weights), self._split(self._gradient)
        for name in ("first", "second", "last"):
            shape = self._shapes[name]
            self.parts[name][:] = rng.uniform(-1, 1, shape) / math.sqrt(shape[1])
        self.parts["gain"][:] = 1
        self.stack = np.zeros((inputs + 2 * width, components), dtype=f32)
        self.stack[:inputs] = rng.standard_normal((inputs, components))
        self._normalised = np.empty((2, width, components), dtype=f32)
        self._spread = np.empty((2, width), dtype=f32)
        self._logits = np.empty((rows, components), dtype=f32)
        self._by_hidden = np.empty((3, width, components), dtype=f32)

    @property
    def flops_per_step(self) -> int:
        """Floating-point operations in the matrix products of one forward and backward pass."""
        first, second, last = (self.parts[name] for name in ("first", "second", "last"))
        by_hidden = self.width * (self.width + 2 * len(last))
        return 2 * self.stack.shape[1] * (2 * (first.size + second.size + last.size) + by_hidden)

    def forward(self) -> np.ndarray:
        parts = self.parts
        for block, name in enumerate(("first", "second")):
            seen = self.inputs + block * self.width
            np.matmul(parts[name], self.stack[:seen], out=self._normalised[block])
            _norm_and_relu(
                self._normalised[block],
                parts["gain"][block],
                parts["shift"][block],
                self._spread[block],
                self.stack[seen : seen + self.width],
            )
        np.matmul(parts["last"], self.stack, out=self._logits)
        self._logits += parts["bias"]
        return self._logits

    def backward(self, by_logits: np.ndarray) -> np.ndarray:
        parts, by_part, by_hidden = self.parts, self._by_part, self._by_hidden
        np.matmul(by_logits, self.stack.T, out=by_part["last"])
        by_part["bias"][:, 0] = by_logits.sum(axis=1)
        both_blocks = by_hidden[:2].reshape(2 * self.width, -1)
        np.matmul(parts["last"][:, self.inputs :].T, by_logits, out=both_blocks)
        for block, name in ((1, "second"), (0, "first")):
            seen = self.inputs + block * self.width
            _norm_and_relu_backward(
                by_hidden[block],
                self.stack[seen : seen + self.width],
                self._normalised[block],
                parts["gain"][block] / self._spread[block],
                by_part["gain"][block],
                by_part["shift"][block],
            )
            np.matmul(by_hidden[block], self.stack[:seen].T, out=by_part[name])
            if block == 1:
                np.matmul(parts["second"][:, self.inputs :].T, by_hidden[1], out=by_hidden[2])
                by_hidden[0] += by_hidden[2]
        return self._gradient

    def _split(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        pieces = zip(self._shapes.items(), np.split(flat, ends[:-1]), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces}


@njit(cache=True, fastmath=True, error_model="numpy")
def _norm_and_relu(
    values: np.ndarray, gain: np.ndarray, shift: np.ndarray, spread: np.ndarray, out: np.ndarray
) -> None:
    """Normalises `values` in place, for the backward pass."""
    n = values.shape[1]
    for unit in range(len(values)):
        x, y = values[unit], out[unit]
        mean = variance = f32(0)
        for k in range(n):
            mean += x[k]
        mean /= f32(n)
        for k in range(n):
            variance += (x[k] - mean) * (x[k] - mean)
        spread[unit] = np.sqrt(variance / f32(n) + f32(BATCH_NORM_EPSILON))
        scale, a, b = f32(1) / spread[unit], gain[unit], shift[unit]
        for k in range(n):
            x[k] = (x[k] - mean) * scale
            y[k] = max(a * x[k] + b, f32(0))


@njit(cache=True, fastmath=True, error_model="numpy")
def _norm_and_relu_backward(
    gradient: np.ndarray,
    output: np.ndarray,
    normalised: np.ndarray,
    scale: np.ndarray,
    by_gain: np.ndarray,
    by_shift: np.ndarray,
) -> None:
    n = gradient.shape[1]
    for unit in range(len(gradient)):
        g, y, x = gradient[unit], output[unit], normalised[unit]
        along = level = f32(0)
        for k in range(n):
            g[k] = g[k] if y[k] > 0 else f32(0)
            along += g[k] * x[k]
            level += g[k]
        by_gain[unit], by_shift[unit] = along, level
        along, level, factor = along / f32(n), level / f32(n), scale[unit]
        for k in range(n):
            g[k] = factor * (g[k] - level - along * x[k])
