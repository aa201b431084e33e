"""A mixture's counts at the root, without storing a product for each query and component."""

import numpy as np
from numba import njit

f32 = np.float32


@njit(cache=True, fastmath=True, inline="always")
def _fill(product: np.ndarray, met: np.ndarray, terms: np.ndarray, people: np.ndarray) -> None:
    first = met[terms[0]]
    for k in range(len(product)):
        product[k] = people[k] * first[k]
    for term in range(1, len(terms)):
        factor = met[terms[term]]
        for k in range(len(product)):
            product[k] = max(product[k] * factor[k], f32(1e-20))  # subnormals are slow


@njit(cache=True, fastmath=True)
def root_counts(met: np.ndarray, terms: np.ndarray, people: np.ndarray) -> np.ndarray:
    counts, product = np.empty(len(terms), dtype=f32), np.empty(len(people), dtype=f32)
    for query in range(len(terms)):
        _fill(product, met, terms[query], people)
        total = f32(0)
        for k in range(len(product)):
            total += product[k]
        counts[query] = total
    return counts


@njit(cache=True, fastmath=True, error_model="numpy")
def root_counts_backward(
    met: np.ndarray, terms: np.ndarray, people: np.ndarray, by_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients in the logarithm of `met`, and in `people`."""
    in_logs = np.zeros(met.shape, dtype=f32)
    product = np.empty(len(people), dtype=f32)
    for query in range(len(terms)):
        _fill(product, met, terms[query], people)
        weight = by_counts[query]
        for term in range(terms.shape[1]):
            row = in_logs[terms[query, term]]
            for k in range(len(product)):
                row[k] += weight * product[k]
    # Every query adds its product once for each of its terms.
    by_people = np.zeros(len(people), dtype=f32)
    for row in in_logs:
        for k in range(len(people)):
            by_people[k] += row[k] / (f32(terms.shape[1]) * people[k])
    return in_logs, by_people
