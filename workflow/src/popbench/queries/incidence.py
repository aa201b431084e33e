"""Which person satisfies which query, as sparse rows."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy import sparse

from popbench.data.population import Population
from popbench.queries.bitsets import popcount
from popbench.queries.counting import condition_bitsets
from popbench.queries.workload import Workload

_CELLS_AT_ONCE = 1 << 26  # people × queries


def incidence(
    population: Population, workload: Workload
) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    """Blocks of (people, queries) ones, each with its people's regions."""
    bits, order = condition_bitsets(population, workload)
    words = int(np.clip(_CELLS_AT_ONCE // (64 * len(workload)), 1, 256))
    for first in range(0, len(order), 64 * words):
        people = order[first : first + 64 * words]
        block = np.ascontiguousarray(bits[:, first // 64 : first // 64 + words])
        starts, queries = _rows(block, workload.terms, len(people))
        ones = np.ones(len(queries), dtype=np.int64)
        shape = (len(people), len(workload))
        yield sparse.csr_array((ones, queries, starts), shape=shape), population.region[people]


@njit(cache=True)
def _rows(bits: np.ndarray, terms: np.ndarray, people: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(64 * bits.shape[1] + 1, dtype=np.int32)
    match = np.empty((len(terms), bits.shape[1]), dtype=np.uint64)
    for query in range(len(terms)):
        for word in range(bits.shape[1]):
            left = bits[terms[query, 0], word]
            for term in range(1, terms.shape[1]):
                left &= bits[terms[query, term], word]
            match[query, word] = left
            while left:
                rest = left & (left - np.uint64(1))
                starts[64 * word + popcount((left ^ rest) - np.uint64(1)) + 1] += 1
                left = rest
    for person in range(len(starts) - 1):
        starts[person + 1] += starts[person]
    queries, filled = np.empty(starts[-1], dtype=np.int32), starts.copy()
    for query in range(len(terms)):
        for word in range(bits.shape[1]):
            left = match[query, word]
            while left:
                rest = left & (left - np.uint64(1))
                person = 64 * word + popcount((left ^ rest) - np.uint64(1))
                queries[filled[person]] = query
                filled[person] += 1
                left = rest
    return starts[: people + 1], queries[: starts[people]]


@njit(cache=True, fastmath=True)
def projected_squares(starts: np.ndarray, queries: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """‖row @ basis‖² for each sparse row of ones."""
    squares, total = np.zeros(len(starts) - 1), np.empty(basis.shape[1])
    for person in range(len(squares)):
        for j in range(len(total)):
            total[j] = 0.0
        for entry in range(starts[person], starts[person + 1]):
            line = basis[queries[entry]]
            for j in range(len(total)):
                total[j] += line[j]
        square = 0.0
        for j in range(len(total)):
            square += total[j] * total[j]
        squares[person] = square
    return squares


@njit(cache=True)
def add_pairs(
    starts: np.ndarray, queries: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add weight × row ⊗ row for each sparse row of ones."""
    for person in range(len(weights)):
        if weights[person]:
            held = queries[starts[person] : starts[person + 1]]
            for a in held:
                line = out[a]
                for b in held:
                    line[b] += weights[person]
