"""Means of a binned feature, from noisy measurements of where people lie within their bins.

As for weights, each person splits tokens between two ends of their bin. The far end of a wide or
endless bin is first drawn in to where a noisy histogram shows people, since noise grows with the
distance between the ends. Anyone beyond it counts as standing on it.
"""

import math
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.outputs import Output
from popbench.mechanisms.weighting.bands import band_of
from popbench.mechanisms.weighting.means import TOKENS, measure, measure_means, split_tokens
from popbench.privacy.ledger import Ledger
from popbench.queries.conditions import amounts
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

_MOST_SHARE, _LEAST_SHARE = 0.5, 0.1  # of the budget: if all tables have a mean, and if few do
_SHARE_FOR_TAILS, _SHARE_FOR_WEIGHTS = 0.15, 0.1  # of that
_DOUBLINGS = 30
# A rung holds people if its noisy count is this many σ, or the smaller number beside one that does.
_ALONE, _BESIDE = 5, 2
_SPREAD = 0.2  # a cell's mean position differs from its parent region's by about this share


@dataclass(frozen=True, eq=False)
class CellAmounts:
    """What a table's means are made from, over (cells, published nodes)."""

    people: np.ndarray  # the released counts, drawn toward the tokens' count where they disagree
    means: np.ndarray  # the mean amount in each cell


@dataclass(frozen=True)
class _Ends:
    """For each code of a feature. A single number has no length, and any other code is NaN."""

    near: np.ndarray  # the end nearer to zero
    length: np.ndarray  # signed, from there to the far end
    guess: np.ndarray  # how far along people lie, before anything is measured


def tables_with_means(population: Population, workload: Workload) -> list[Table]:
    """Those whose amounts can be measured. A population made from codes alone has none."""
    return [
        table
        for table in workload.tables
        if table.summary
        and "mean" in table.summary.statistics
        and (feature := _summarised(table)) in population.amounts
        and (-math.inf, math.inf) not in amounts(population.schema.features[feature]).values()
    ]


def share_for_amounts(tables: list[Table], workload: Workload) -> float:
    own, whole = (sum(table.priority for table in each) for each in (tables, workload.tables))
    return max(_MOST_SHARE * own / whole, _LEAST_SHARE)


def measure_amounts(
    population: Population,
    tables: list[Table],
    output: Output,
    band_weights: np.ndarray | None,
    ledger: Ledger,
    cost: float,
) -> dict[Table, CellAmounts]:
    """`band_weights` says what a row in each band of weight counts for."""
    if population.weight is not None:
        if band_weights is None:  # the mechanism read the weights itself
            each = _SHARE_FOR_WEIGHTS * cost
            band_weights, cost = measure_means(population, ledger, each).means, cost - each
        population = population.take(np.flatnonzero(population.weight))
    features, spent = dict.fromkeys(map(_summarised, tables)), ledger.spent
    each = _SHARE_FOR_TAILS * cost / len(features)
    ends = {feature: _measure_ends(population, feature, ledger, each) for feature in features}
    each = (cost - (ledger.spent - spent)) / sum(table.priority for table in tables)
    found = {}
    for table in tables:
        own = ends[_summarised(table)]
        levels = _measure_tokens(
            population, table, own, band_weights, ledger, each * table.priority
        )
        released = output.answer(Workload(population.schema, table.cells))
        found[table] = _estimate(population, table, own, levels, released)
    return found


def _summarised(table: Table) -> int:
    assert table.summary is not None
    return table.axes[table.summary.axis].feature


def _measure_ends(population: Population, index: int, ledger: Ledger, cost: float) -> _Ends:
    """One histogram, of distances that double, covers all wide bins. A person is on one rung."""
    feature = population.schema.features[index]
    ranges = amounts(feature)
    widths = {code: high - low for code, (low, high) in ranges.items() if high > low}
    near, length, typical = np.full((3, len(feature.labels)), np.nan)
    ladders = {}
    for code, (low, high) in ranges.items():
        near[code], far = sorted((low, high), key=abs)
        length[code] = far - near[code]
        others = [width for c, width in widths.items() if c != code and width < math.inf]
        usual = np.median(others) if others else high - low if high - low < math.inf else 1
        typical[code] = min(high - low, max(abs(near[code]), usual))
        if high - low > 2 * typical[code]:
            rungs = typical[code] * 2.0 ** np.arange(_DOUBLINGS)
            ladders[code] = np.unique(np.minimum(rungs, high - low))
    if ladders:
        counts = []
        for code, rungs in ladders.items():
            numbers = population.amounts[index][population.codes[index] == code]
            distance = np.nan_to_num(np.abs(numbers - near[code]))
            counts.append(np.bincount(np.searchsorted(rungs[:-1], distance), minlength=len(rungs)))
        purpose = f"how far the wide bins of '{feature.name}' are filled"
        noisy = measure(ledger, np.concatenate(counts), cost, purpose)
        scores = np.split(noisy.counts / noisy.sigma, np.cumsum([*map(len, counts)])[:-1])
        # Geometric noise has the heavier tails.
        alone = _ALONE if ledger.accounting == "zcdp" else 2 * _ALONE
        for (code, rungs), score in zip(ladders.items(), scores, strict=True):
            top = np.flatnonzero(score > alone).max(initial=0)
            while top + 1 < len(rungs) and score[top + 1] > _BESIDE:
                top += 1
            length[code] = math.copysign(rungs[top], length[code])
    with np.errstate(invalid="ignore"):
        return _Ends(near, length, np.nan_to_num(typical / np.abs(length) / 2))


def _measure_tokens(
    population: Population,
    table: Table,
    ends: _Ends,
    band_weights: np.ndarray | None,
    ledger: Ledger,
    cost: float,
) -> list[tuple[np.ndarray, float]]:
    """For each level, noisy (2, cells, regions) people at the two ends, and the noise's variance.

    At each level, a person's tokens are in one cell, one region and one band of weight.
    """
    schema, feature = population.schema, _summarised(table)
    hierarchy, codes = schema.hierarchy, population.codes[feature]
    cell = _cell_of(population, table)
    counted = (cell >= 0) & np.isfinite(ends.near)[codes]
    codes = codes[counted]
    length = np.where(ends.length == 0, 1, ends.length)[codes]
    along = (population.amounts[feature][counted] - ends.near[codes]) / length
    # A row that gives the name of its bin in place of a number stands where people are expected.
    along = np.where(np.isnan(along), ends.guess[codes], along)
    cell, leaf, weights = cell[counted], population.region[counted], np.ones(1)
    if schema.weight and population.weight is not None and band_weights is not None:
        cell = cell + table.size * band_of(population.weight[counted], schema.weight)
        weights = band_weights
    finest, levels = table.finest(schema), []
    for depth in range(finest + 1):
        level = hierarchy.level(depth)
        shape = (len(weights), table.size, level.stop - level.start)
        slot = cell * shape[-1] + hierarchy.ancestors(depth)[leaf]
        tokens = split_tokens(along, slot, math.prod(shape)).reshape(2, *shape)
        # Every region's prior comes from the root, so it gets half.
        share = 1 if not finest else 0.5 / finest if depth else 0.5
        place = f"each {hierarchy.columns[depth - 1]}" if depth else "the whole"
        purpose = f"amounts within the bins of '{table.name}' for {place}"
        noisy = measure(ledger, tokens, share * cost, purpose, TOKENS)
        people = np.tensordot(weights, noisy.counts / TOKENS, (0, 1))
        levels.append((people, (noisy.sigma / TOKENS) ** 2 * float(weights @ weights) + 1e-12))
    return levels


def _cell_of(population: Population, table: Table) -> np.ndarray:
    """Each person's cell, or −1 outside the table's universe."""
    cell, inside = np.zeros(len(population), dtype=np.int64), np.ones(len(population), dtype=bool)
    for feature, codes in table.universe:
        inside &= np.isin(population.codes[feature], codes)
    for axis in table.axes:
        group_of = np.full(population.schema.sizes[axis.feature], -1)
        for group, codes in enumerate(axis.groups):
            group_of[list(codes)] = group
        groups = group_of[population.codes[axis.feature]]
        cell, inside = cell * len(axis.groups) + groups, inside & (groups >= 0)
    return np.where(inside, cell, -1)


def _estimate(
    population: Population,
    table: Table,
    ends: _Ends,
    levels: list[tuple[np.ndarray, float]],
    released: np.ndarray | None,
) -> CellAmounts:
    """From the top down: a bin's position is the prior of its cells, and theirs of each region."""
    assert table.summary is not None
    hierarchy, axis = population.schema.hierarchy, table.summary.axis
    group = np.indices(table.shape)[axis].ravel()
    codes = np.array([code for (code,) in table.axes[axis].groups])
    has_amount = np.isfinite(ends.near[codes[group]])
    people: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    for depth, (tokens, variance) in enumerate(levels):
        level, noisy = hierarchy.level(depth), tokens.sum(axis=0)
        counts = noisy if released is None else released[:, level]
        # James–Stein: a synthesizer may not have learnt how the amount varies across this table.
        misfit = np.mean((noisy - counts)[has_amount] ** 2) + 1e-12
        counts = np.maximum(counts + max(1 - 2 * variance / misfit, 0) * (noisy - counts), 0)
        if depth:
            prior = positions[-1][:, hierarchy.parents[level] - hierarchy.level(depth - 1).start]
        else:
            by_bin = np.array([np.bincount(group, part[:, 0]) for part in (*tokens, counts)])
            guess, pooled = ends.guess[codes], variance * table.size / len(codes)
            prior = _position(by_bin[:2], by_bin[2], pooled, guess, guess)[group, None]
        spread = _SPREAD * np.minimum(prior, 1 - prior) + 0.01
        people.append(counts)
        positions.append(_position(tokens, counts, variance, prior, spread))
    near, length = (part[codes[group], None] for part in (ends.near, ends.length))
    means = np.nan_to_num(near + length * np.hstack(positions))
    return CellAmounts(np.hstack(people) * has_amount[:, None], means)


def _position(
    tokens: np.ndarray, people: np.ndarray, variance: float, prior: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """The posterior mean of the position p, under a normal prior with mean p₀ and deviation τ.

    r = (1 − p₀)·far − p₀·near has mean n(p − p₀) and variance v = σ²((1 − p₀)² + p₀²), so
    p̂ = p₀ + nτ²r / (n²τ² + v).
    """
    residual = (1 - prior) * tokens[1] - prior * tokens[0]
    noise = variance * ((1 - prior) ** 2 + prior**2)
    return np.clip(prior + people * spread**2 * residual / ((people * spread) ** 2 + noise), 0, 1)
