"""Compiled loops over bitsets of people."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic


def _popcount(_context: Any, _word: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


popcount: Any = intrinsic(_popcount)


@njit(cache=True)
def value_bitsets(codes: np.ndarray, order: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """One row for each value of each feature; bit i is set if person `order[i]` has it."""
    # The spare word lets a region end exactly on a word's edge.
    bits = np.zeros((offsets[-1], len(order) // 64 + 1), dtype=np.uint64)
    for feature in range(codes.shape[0]):
        column, first = codes[feature], offsets[feature]
        for i in range(len(order)):
            bits[first + column[order[i]], i >> 6] |= np.uint64(1) << np.uint64(i & 63)
    return bits


@njit(cache=True)
def count_segments(bits: np.ndarray, terms: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """For each row of `terms`, AND those bitsets and count the bits in each run of people."""
    counts = np.empty((len(terms), len(ends)), dtype=np.int64)
    match = np.empty(bits.shape[1], dtype=np.uint64)
    for query in range(len(terms)):
        first, last = bits[terms[query, 0]], bits[terms[query, -1]]
        for word in range(len(match)):
            match[word] = first[word] & last[word]
        for term in range(1, terms.shape[1] - 1):
            other = bits[terms[query, term]]
            for word in range(len(match)):
                match[word] &= other[word]
        words_done = in_whole_words = before = 0
        for segment in range(len(ends)):
            edge = ends[segment] >> 6
            whole = match[words_done:edge]
            for word in range(len(whole)):
                in_whole_words += popcount(whole[word])
            words_done = edge
            mask = (np.uint64(1) << np.uint64(ends[segment] & 63)) - np.uint64(1)
            so_far = in_whole_words + popcount(match[edge] & mask)
            counts[query, segment] = so_far - before
            before = so_far
    return counts


@njit(cache=True)
def weigh_segments(
    bits: np.ndarray, terms: np.ndarray, ends: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """As `count_segments`, but bit i counts `weights[i]`."""
    sums = np.zeros((len(terms), len(ends)))
    for query in range(len(terms)):
        segment = 0
        for word in range(bits.shape[1]):
            match = bits[terms[query, 0], word]
            for term in range(1, terms.shape[1]):
                match &= bits[terms[query, term], word]
            while match:
                lower = match - np.uint64(1)
                person = 64 * word + popcount(lower & ~match)
                if person >= len(weights):
                    break
                while person >= ends[segment]:
                    segment += 1
                sums[query, segment] += weights[person]
                match &= lower
    return sums


@njit(cache=True)
def count_pairs(bits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[a, b]: the people with both values, for a's feature before b's; zero elsewhere."""
    counts = np.zeros((len(bits), len(bits)), dtype=np.int64)
    # Blocks of people keep every bitset in the cache.
    for start in range(0, bits.shape[1], 512):
        block = bits[:, start : start + 512].copy()
        for feature in range(len(offsets) - 1):
            for a in range(offsets[feature], offsets[feature + 1]):
                left = block[a]
                for b in range(offsets[feature + 1], len(bits)):
                    right, both = block[b], 0
                    for word in range(len(left)):
                        both += popcount(left[word] & right[word])
                    counts[a, b] += both
    return counts
