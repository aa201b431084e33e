"""Structural zeros and exact totals, as the graphical models see them."""

import math
from collections.abc import Sequence

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Schema
from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal
from popbench.mechanisms.totals import adding_up_to, exact_totals, measure_possible, noisy_total
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.counting import one_way_marginals

# Rules may make a model this much larger. Records that break the rest are mended afterwards.
_CELLS_FOR_RULES = 100_000


class Support:
    """The cells of each table that anyone can be in."""

    def __init__(self, schema: Schema, examples: Sequence[np.ndarray] | None = None) -> None:
        """If values are merged, `examples[c]` has one schema code for each value of column c."""
        self._schema, self._rules = schema, rules_of(schema)
        self._examples = examples or [np.arange(size) for size in schema.column_sizes]
        self.sizes = [len(codes) for codes in self._examples]

    def possible(self, clique: Clique) -> np.ndarray | None:
        """None where every cell is."""
        schema, region = self._schema, self._schema.region_column
        if not (schema.impossible or schema.uninhabited):
            return None
        features = [column for column in clique if column != region]
        cells = self._rules.possible_cells(features)[np.ix_(*(self._examples[f] for f in features))]
        if region in clique:
            cells = np.logical_and.outer(cells, schema.inhabited[self._examples[region]])
        return None if cells.all() else cells

    def kinds(self, column: int) -> np.ndarray:
        """A number for each code, equal for codes that may be merged."""
        is_region = column == self._schema.region_column
        return self._schema.inhabited.astype(int) if is_region else self._rules.kinds(column)

    def measure(
        self, ledger: Ledger, counts: np.ndarray, clique: Clique, rho: float, purpose: str
    ) -> NoisyMarginal:
        if (possible := self.possible(clique)) is None:
            noisy = ledger.gaussian(counts, rho, purpose)
        else:
            noisy = measure_possible(ledger, counts, possible, rho, purpose)
        return NoisyMarginal(clique, noisy.counts, noisy.sigma, possible)

    def rule_tables(
        self, cliques: Sequence[Clique], most: int = _CELLS_FOR_RULES
    ) -> list[NoisyMarginal]:
        """Tables that carry no evidence, only the zeros of the rules that fit beside `cliques`."""
        if not self._schema.impossible:
            return []
        from popbench.mechanisms.graphical.elimination import model_cells

        held, tables = list(cliques), []
        room = model_cells(self.sizes, held) + min(most, _CELLS_FOR_RULES)
        ruled = dict.fromkeys(tuple(f for f, _ in query) for query in self._rules.queries)
        for clique in sorted(ruled, key=lambda c: math.prod(self.sizes[f] for f in c)):
            fits = model_cells(self.sizes, [*held, clique]) <= room
            if fits and (possible := self.possible(clique)) is not None:
                held.append(clique)
                tables.append(NoisyMarginal(clique, np.zeros(possible.shape), math.inf, possible))
        return tables


def measure_columns(population: Population, ledger: Ledger, each: float) -> list[NoisyMarginal]:
    """Every column's counts at ρ = `each`. Exact regions leave their share to the rest."""
    schema, support = population.schema, Support(population.schema)
    hierarchy, exact = schema.hierarchy, one_way_marginals(population)
    is_free = schema.exact_depth == hierarchy.n_levels - 1
    paid = len(exact) - is_free
    rho = each * len(exact) / paid if is_free else each
    measured = [support.measure(ledger, exact[c], (c,), rho, f"column {c}") for c in range(paid)]
    if (totals := exact_totals(population, ledger)) is None:
        return measured
    noisy = np.zeros(hierarchy.n_leaves) if is_free else measured.pop().counts
    region = (schema.region_column,)
    leaves = adding_up_to(totals, noisy, schema)
    return [*measured, NoisyMarginal(region, leaves, measured[0].sigma, support.possible(region))]


def people_in(measured: Sequence[NoisyMarginal], schema: Schema) -> float:
    """The size of the population, from `measure_columns` and any further tables."""
    if schema.exact_depth is not None:
        return max(float(measured[schema.region_column].counts.sum()), 1.0)
    return noisy_total(
        Measurement(m.counts if m.possible is None else m.counts[m.possible], float(m.sigma))
        for m in measured
    )
