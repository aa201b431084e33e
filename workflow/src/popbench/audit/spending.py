"""Check the ledger's books: replay each run on its neighbours, and price what really moved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popbench.audit.experiment import Experiment, Observation, Published, Rerun
from popbench.audit.transcripts import NoiseDraw
from popbench.data.population import Population
from popbench.progress import with_progress
from popbench.seeding import generator

# Scores are floating-point, so a sensitivity that is met exactly may be passed by a hair.
_TOLERANCE = 1 + 1e-6
_CONFIRMATIONS = 20
_MOST_LEAK_TESTS = 10
_RERUNS = 40  # on each dataset
_SHUFFLES = 9_999  # so one test in 10,000 accuses a sound mechanism


@dataclass
class Books:
    """Costs are in ρ under zcdp accounting and otherwise in ε, for one unit added or removed."""

    spent: float = 0.0  # the most that any neighbour really cost
    overspent: str | None = None
    leak: str | None = None
    output_repeats: bool = True
    measurements_repeat: bool = True  # if not, costs cannot be worked out
    replays: int = 0
    measures: bool = False  # whether it drew any noise at all


def real_cost(draw: NoiseDraw, one: np.ndarray, other: np.ndarray, steps: int = 1) -> float:
    """What a draw costs between two exact inputs, scaled to one step as group privacy allows."""
    kind, _, scale = draw.request
    moved = (other - one) / (scale * steps)
    if kind == "laplace":
        return float(np.abs(moved).sum())
    return float(np.square(moved).sum() / 2 if kind == "gaussian" else np.ptp(moved) ** 2 / 8)


def check_books(experiments: Sequence[Experiment], rounds: int, seed: int) -> Books:
    checker = _Checker(generator("audit", seed, "books"))
    for experiment in with_progress([*experiments] * rounds, "Audit, replaying neighbours"):
        checker.check(experiment)
    return checker.books


class _Checker:
    def __init__(self, rng: np.random.Generator) -> None:
        self.books = Books()
        self._rng = rng
        self._leak_tests = 0

    def check(self, experiment: Experiment) -> None:
        books, scenario = self.books, experiment.scenario
        seen = experiment.run(scenario.base, self._rng)
        books.measures |= bool(seen.draws)
        own, again = (experiment.rerun(seen, scenario.base) for _ in range(2))
        books.output_repeats &= own.repeats(seen) and again.repeats(seen)
        books.measurements_repeat &= own.outcome is not None and own.measures_as(again)
        suspects = []
        for dataset in (scenario.stranger, *scenario.neighbours):
            rerun = experiment.rerun(seen, dataset)
            books.replays += 1
            if not rerun.repeats(seen):
                suspects.append(dataset)
            if dataset is not scenario.stranger and rerun.outcome and books.measurements_repeat:
                self._price(experiment, seen, own, dataset, rerun)
        for dataset in suspects[:2]:
            if books.leak is None and self._leak_tests < _MOST_LEAK_TESTS:
                self._leak_tests += 1
                if outputs_differ(experiment, seen, dataset, self._rng):
                    books.leak = (
                        "With the same noisy measurements, other data gave another release "
                        f"({scenario.name}), so the data reaches it around the ledger."
                    )

    def _price(
        self, experiment: Experiment, seen: Observation, own: Rerun, data: Population, rerun: Rerun
    ) -> None:
        books, scenario, entries = self.books, experiment.scenario, seen.outcome.entries
        costs = [
            real_cost(*each, scenario.steps)
            for each in zip(seen.draws, own.exact, rerun.exact, strict=True)
        ]
        books.spent = max(books.spent, sum(costs))
        in_rho = experiment.mechanism.accounting == "zcdp"
        claimed = experiment.budget.rho if in_rho else experiment.budget.epsilon
        charges = [("All measurements together", sum(costs), claimed)]
        if len(entries) == len(costs):
            charges += [(f"'{e.purpose}'", c, e.cost) for e, c in zip(entries, costs, strict=True)]
        over = [charge for charge in charges if charge[1] > charge[2] * _TOLERANCE]
        if books.overspent or not over:
            return
        # A mechanism that tossed a coin of its own may have measured two different things.
        books.measurements_repeat = all(
            experiment.rerun(seen, dataset).measures_as(first)
            for _ in range(_CONFIRMATIONS)
            for dataset, first in ((scenario.base, own), (data, rerun))
        )
        if books.measurements_repeat:
            what, cost, charged = over[0]
            symbol = "ρ" if in_rho else "ε"
            books.overspent = (
                f"{what} cost one {experiment.budget.unit} {symbol} = {cost:.4g}, where "
                f"{charged:.4g} was claimed ({scenario.name})."
            )


def outputs_differ(
    experiment: Experiment, seen: Observation, other: Population, rng: np.random.Generator
) -> bool:
    """Does the data reach a release around the ledger?

    Once the noisy measurements are fixed, a sound mechanism's output has one distribution on any
    data. A permutation test sees that even where the mechanism has randomness of its own and never
    repeats. The order is random, so the test stays valid if the mechanism drifts.
    """
    sides = rng.permutation(np.repeat([-1.0, 1.0], _RERUNS))
    outcomes = [
        experiment.rerun(seen, other if side > 0 else experiment.scenario.base).outcome
        for side in sides
    ]
    traits = _traits(outcomes, len(seen.outcome.numbers))
    traits = np.unique(traits[:, np.ptp(traits, axis=0) > 0], axis=1)
    if not traits.size:
        return False
    traits = (traits - traits.mean(axis=0)) / traits.std(axis=0)
    found = np.abs(sides @ traits).max()
    shuffled = rng.permuted(np.tile(sides, (_SHUFFLES, 1)), axis=1)
    return all(np.abs(some @ traits).max() < found - 1e-9 for some in np.array_split(shuffled, 50))


def _traits(outcomes: list[Published | None], size: int) -> np.ndarray:
    """(runs, traits): each number, its spread, its parity, and each value that comes often."""
    numbers = np.nan_to_num([np.zeros(size) if o is None else o.numbers for o in outcomes])
    prints = np.array(["" if o is None else o.fingerprint.hex() for o in outcomes])
    traits = [numbers, np.abs(numbers - np.median(numbers, axis=0)), numbers % 2]
    for column in (prints, *numbers.T):
        values, times = np.unique(column, return_counts=True)
        traits.append(column[:, None] == values[times >= _RERUNS // 4])
    return np.hstack(traits)
