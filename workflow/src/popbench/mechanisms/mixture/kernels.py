"""Compiled float32 loops for fitting mixtures. Components are the fast axis.

Tiny numbers are flushed to zero throughout, since processors are very slow on subnormals.
"""

import numpy as np
from numba import njit

f32 = np.float32
LOWEST_LOGIT = -18.0


def softmax(logits: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Normalise each block of rows, `offsets[i]` up to `offsets[i + 1]`."""
    _subtract_block_max(logits, offsets, out)
    np.exp(out, out=out)  # numpy's exp is vectorised; numba's is not
    _normalise_blocks(out, offsets)
    return out


@njit(cache=True, fastmath=True)
def _subtract_block_max(logits: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(offsets) - 1):
        top = logits[offsets[block]].copy()
        for row in range(offsets[block] + 1, offsets[block + 1]):
            values = logits[row]
            for k in range(len(top)):
                top[k] = max(top[k], values[k])
        for row in range(offsets[block], offsets[block + 1]):
            values, shifted = logits[row], out[row]
            for k in range(len(top)):
                shifted[k] = max(values[k] - top[k], f32(LOWEST_LOGIT))


@njit(cache=True, fastmath=True, error_model="numpy")
def _normalise_blocks(values: np.ndarray, offsets: np.ndarray) -> None:
    for block in range(len(offsets) - 1):
        scale = np.zeros(values.shape[1], dtype=f32)
        for row in range(offsets[block], offsets[block + 1]):
            line = values[row]
            for k in range(len(scale)):
                scale[k] += line[k]
        for k in range(len(scale)):
            scale[k] = f32(1) / scale[k]
        for row in range(offsets[block], offsets[block + 1]):
            line = values[row]
            for k in range(len(scale)):
                line[k] *= scale[k]


@njit(cache=True, fastmath=True)
def softmax_backward(chances: np.ndarray, offsets: np.ndarray, gradient: np.ndarray) -> None:
    """Turn a gradient in the chances into one in the logits, in place."""
    for block in range(len(offsets) - 1):
        mean = np.zeros(chances.shape[1], dtype=f32)
        for row in range(offsets[block], offsets[block + 1]):
            p, g = chances[row], gradient[row]
            for k in range(len(mean)):
                mean[k] += p[k] * g[k]
        for row in range(offsets[block], offsets[block + 1]):
            p, g = chances[row], gradient[row]
            for k in range(len(mean)):
                value = p[k] * (g[k] - mean[k])
                g[k] = value if abs(value) > f32(1e-15) else f32(0)


@njit(cache=True, fastmath=True)
def products(chances: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(queries, components): the product of the rows that each query names."""
    out = np.empty((len(terms), chances.shape[1]), dtype=f32)
    for query in range(len(terms)):
        product, first = out[query], chances[terms[query, 0]]
        for k in range(len(product)):
            product[k] = first[k]
        for term in range(1, terms.shape[1]):
            factor = chances[terms[query, term]]
            for k in range(len(product)):
                value = product[k] * factor[k]
                product[k] = value if value > f32(1e-16) else f32(0)
    return out


@njit(cache=True, fastmath=True)
def add_log_gradient(
    product: np.ndarray, upstream: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    """Add the gradient in the *logarithm* of each row that `products` multiplied."""
    for query in range(len(terms)):
        value, weight = product[query], upstream[query]
        for term in range(terms.shape[1]):
            row = out[terms[query, term]]
            for k in range(len(row)):
                row[k] += value[k] * weight[k]


@njit(cache=True, fastmath=True, error_model="numpy")
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: np.float32,
    floor: np.float32,
) -> None:
    for i in range(len(weights)):
        g = gradient[i] if abs(gradient[i]) > f32(1e-15) else f32(0)
        m = f32(0.9) * mean[i] + f32(0.1) * g
        mean[i] = m if abs(m) > f32(1e-20) else f32(0)
        square[i] = max(f32(0.999) * square[i] + f32(0.001) * g * g, f32(1e-34))
        weights[i] -= rate * m / (np.sqrt(square[i]) + floor)


class Adam:
    """optax.adam's update, in place and in one pass."""

    def __init__(self, weights: np.ndarray) -> None:
        self._weights = weights.reshape(-1)
        self._mean, self._square = np.zeros((2, weights.size), dtype=f32)
        self._steps = 0

    def step(self, gradient: np.ndarray, learning_rate: float, epsilon: float = 1e-8) -> None:
        self._steps += 1
        correction = (1 - 0.999**self._steps) ** 0.5
        rate = f32(learning_rate * correction / (1 - 0.9**self._steps))
        floor = f32(epsilon * correction)
        _adam(self._weights, gradient.reshape(-1), self._mean, self._square, rate, floor)
