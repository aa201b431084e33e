"""What a mechanism's ledger vouches for: its guarantee, and the tables that it measured.

A mechanism from outside popbench is run a second time, on other people, and is handed the noisy
results of its first run. If the data reaches it only through the ledger, the output is the same.
Passing is no proof; `popbench audit` tries much harder.
"""

import copy
import re
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.outputs import Output
from popbench.privacy.ledger import Accounting, Ledger
from popbench.privacy.noise import NoiseSource, SeededNoise
from popbench.queries.workload import Workload

Run = Callable[[Population, Workload, Ledger, np.random.Generator], Output]

_UNPAID = "The mechanism paid for no measurement, so it read the data without the ledger's noise."
_BYPASSED = (
    "Given the same noisy measurements of other people, the mechanism made another release, so "
    "it reads the data outside the ledger, or has randomness that is not from `rng`."
)
_COLUMNS = re.compile(r"(?:round \d+: )?columns? ([\d ×(),]+)")


class Claimant(Protocol):
    """What a mechanism claims of itself."""

    @property
    def accounting(self) -> Accounting: ...

    @property
    def reads_data(self) -> bool: ...


class Vetting:
    """Runs a mechanism whose ledger draws from `noise`. `fault` says why it has no guarantee."""

    def __init__(self, mechanism: Claimant, population: Population, noise: NoiseSource) -> None:
        self._claims = mechanism.reads_data and mechanism.accounting != "none"
        self._cache, self._key = population.cache, ("vetted", type(mechanism), repr(mechanism))
        # popbench's tests replay its own mechanisms, and an audit brings its own noise and replays.
        # A study's seeded runs are spared once one has passed.
        is_ours = type(mechanism).__module__.startswith("popbench.")
        is_due = noise.publishable or (type(noise) is SeededNoise and self._key not in self._cache)
        self.noise = _Tape(noise) if self._claims and is_due and not is_ours else noise
        self.fault: str | None = None

    def run(
        self,
        run: Run,
        people: Population,
        workload: Workload,
        ledger: Ledger,
        rng: np.random.Generator,
    ) -> Output:
        unused = copy.deepcopy(rng)
        made = run(people, workload, ledger, rng)
        if self._claims and not ledger.entries:
            self.fault = _UNPAID
        elif isinstance(self.noise, _Tape):
            try:
                again = run(_others(people), workload, ledger.rewound(self.noise.rewind()), unused)
                repeats = all(map(_same, _published(made, workload), _published(again, workload)))
            except _Diverged:
                repeats = False
            if repeats:
                self._cache[self._key] = True
            else:
                self.fault = _BYPASSED
        return made


def measures_only_counts(mechanism: object) -> bool:
    """Not inherited, since a subclass may measure more."""
    return bool(vars(type(mechanism)).get("measures_only_counts"))


def measured_tables(ledger: Ledger, workload: Workload) -> tuple[str, ...]:
    """The tables of columns that the ledger's purposes name, in the user's words."""
    schema, found = workload.schema, []
    names = [*(feature.name for feature in schema.features), *schema.hierarchy.columns[-1:]]
    for entry in ledger.entries:
        if columns := _COLUMNS.fullmatch(entry.purpose):
            numbers = map(int, re.findall(r"\d+", columns[1]))
            found.append(" by ".join(names[n] for n in numbers if n < len(names)))
    return tuple(filter(None, dict.fromkeys(found)))


class _Diverged(Exception):
    """A replay asked for a draw that the first run did not make."""


class _Tape:
    """Passes on a source's draws and keeps them, until `rewind` makes it repeat them."""

    def __init__(self, source: NoiseSource) -> None:
        self.description, self.publishable = source.description, source.publishable
        self._source: NoiseSource | None = source
        self._draws: list[tuple[object, Any]] = []

    def rewind(self) -> "_Tape":
        replay = copy.copy(self)
        replay._source, replay._draws = None, self._draws[::-1]
        return replay

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        return self._draw("laplace", counts, scale)

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        return self._draw("gaussian", counts, sigma)

    def select(self, scores: np.ndarray, scale: float) -> int:
        return self._draw("select", scores, scale)

    def _draw(self, kind: str, exact: np.ndarray, scale: float) -> Any:
        request = kind, np.shape(exact), scale
        if self._source is not None:
            self._draws.append((request, getattr(self._source, kind)(exact, scale)))
            return copy.copy(self._draws[-1][1])
        if not self._draws or self._draws[-1][0] != request:
            raise _Diverged
        return self._draws.pop()[1]


def _others(people: Population) -> Population:
    """About half of the households, at random, which keep every rule that all of them do."""
    household = np.arange(len(people)) if people.household is None else people.household
    distinct, number = np.unique(household, return_inverse=True)
    kept = np.random.default_rng(0).permutation(len(distinct)) < len(distinct) / 2 - 0.25
    return people.take(np.flatnonzero(kept[number]))


def _published(output: Output, workload: Workload) -> list[np.ndarray | None]:
    records = output.records
    columns = ("codes", "region", "household", "weight")
    return [output.answer(workload), *(getattr(records, name, None) for name in columns)]


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-9, equal_nan=True)
