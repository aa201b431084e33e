"""Exact answers, by AND and popcount over bitsets of people sorted by region."""

import itertools

import numpy as np

from popbench.data.population import Population
from popbench.data.whole_numbers import whole_numbers
from popbench.queries.workload import Workload

# Past this many values, a bitset for each takes more room and time than the codes do.
_MOST_VALUE_BITSETS = 512


def count(population: Population, workload: Workload) -> np.ndarray:
    """The (queries, nodes) answers."""
    return population.schema.hierarchy.aggregate(count_leaves(population, workload))


def count_leaves(population: Population, workload: Workload) -> np.ndarray:
    """The (queries, leaves) answers. Weighted ones are rounded so that every node is within 1."""
    from popbench.queries.bitsets import count_segments, weigh_segments

    bits, order = condition_bitsets(population, workload)
    ends = _region_order(population)[1]
    if (weight := population.stands_for) is None:
        return count_segments(bits, workload.terms, ends)
    return whole_numbers(weigh_segments(bits, workload.terms, ends, weight[order].astype(float)))


def one_way_marginals(population: Population) -> list[np.ndarray]:
    """The counts of every column's values, the region being the last column."""
    if "one_way" not in population.cache:
        columns = range(len(population.schema.column_sizes))
        population.cache["one_way"] = [population.marginal([column]) for column in columns]
    return population.cache["one_way"]


def pair_marginals(population: Population) -> dict[tuple[int, int], np.ndarray]:
    """The table of every pair of columns (a < b), the region being the last column."""
    if "pairs" not in population.cache:
        population.cache["pairs"] = _count_pair_marginals(population)
    return population.cache["pairs"]


def _count_pair_marginals(population: Population) -> dict[tuple[int, int], np.ndarray]:
    from popbench.queries.bitsets import count_pairs, count_segments

    schema = population.schema
    pairs = list(itertools.combinations(range(len(schema.column_sizes)), 2))
    if schema.offsets[-1] > _MOST_VALUE_BITSETS or population.stands_for is not None:
        return {pair: population.marginal(pair) for pair in pairs}
    bits = _value_bitsets(population)
    by_value = count_pairs(bits, schema.offsets)
    by_region = count_segments(bits, np.arange(len(bits))[:, None], _region_order(population)[1])
    rows = [slice(*ends) for ends in itertools.pairwise(schema.offsets)]
    return {
        (a, b): by_region[rows[a]] if b == schema.region_column else by_value[rows[a], rows[b]]
        for a, b in pairs
    }


def _region_order(population: Population) -> tuple[np.ndarray, np.ndarray]:
    """People in order of region, and where each region ends."""
    if "order" not in population.cache:
        n_leaves = population.schema.hierarchy.n_leaves
        # numpy sorts 16-bit keys by radix.
        keys = population.region.astype(np.uint16) if n_leaves < 2**16 else population.region
        ends = np.cumsum(np.bincount(population.region, minlength=n_leaves))
        population.cache["order"] = np.argsort(keys, kind="stable"), ends
    return population.cache["order"]


def _value_bitsets(population: Population) -> np.ndarray:
    from popbench.queries.bitsets import value_bitsets

    if "bitsets" not in population.cache:
        order, offsets = _region_order(population)[0], population.schema.offsets
        population.cache["bitsets"] = value_bitsets(population.codes, order, offsets)
    return population.cache["bitsets"]


def condition_bitsets(population: Population, workload: Workload) -> tuple[np.ndarray, np.ndarray]:
    """A row for each condition and a last row that admits everyone; and whose each bit is."""
    offsets = population.schema.offsets
    bits = np.zeros((len(workload.conditions) + 1, len(population) // 64 + 1), dtype=np.uint64)
    bits[-1] = np.iinfo(np.uint64).max
    for row, (feature, codes) in enumerate(workload.conditions):
        if offsets[-1] <= _MOST_VALUE_BITSETS:
            values = _value_bitsets(population)[offsets[feature] + np.array(codes, dtype=int)]
            bits[row] = np.bitwise_or.reduce(values)
        else:
            if row == 0 or workload.conditions[row - 1][0] != feature:
                column = population.codes[feature][_region_order(population)[0]]
            holds = column == codes[0] if len(codes) == 1 else np.isin(column, codes)
            packed = np.packbits(holds, bitorder="little")
            bits[row].view(np.uint8)[: len(packed)] = packed
    return bits, _region_order(population)[0]
