"""What a release promises."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from popbench.privacy.budget import NeighbourRelation, epsilon_for
from popbench.privacy.ledger import Accounting, Entry, Ledger
from popbench.privacy.noise import NoiseSource

FORMAT_VERSION = 1

_REFUSALS = (
    "Refusals are not protected. Whether a run is refused, and what its message says, can depend "
    "on one row, such as an undeclared value or a broken rule. Keep failed runs confidential, and "
    "warnings about rows too."
)


class Leak(str):
    """A caveat which means that private data got round the ledger, so nothing may be published."""


@dataclass(frozen=True)
class ExactTotals:
    """What is published with no noise, and what holds between datasets that agree on it."""

    disclosed: tuple[str, ...]
    neighbours: str
    epsilon: float
    delta: float
    rho: float


@dataclass(frozen=True)
class Guarantee:
    """`epsilon`, `delta` and `rho` are None where the release has no guarantee.

    With `exact_totals` they describe the noise alone, and `exact_totals` the whole release.
    """

    statement: str
    accounting: Accounting
    epsilon: float | None
    delta: float | None
    rho: float | None
    unit: str
    neighbours: str | None
    unprotected: tuple[str, ...]
    noise_source: str
    for_publication: bool
    budget: float  # in ρ under zcdp accounting, otherwise in ε; likewise `spent` and each cost
    spent: float
    ledger: tuple[Entry, ...]
    relation: NeighbourRelation
    exact_totals: ExactTotals | None
    not_for_publication_because: tuple[str, ...]
    replacement_factor: Literal[2, 4] = 4  # replacing one unit by another costs this many times ρ

    @property
    def holds(self) -> bool:
        return self.accounting != "none"

    def to_json(self) -> dict[str, Any]:
        stated = {"format_version": FORMAT_VERSION, **asdict(self)}
        del stated["replacement_factor"]  # `exact_totals` states the result
        return stated


def guarantee_of(
    ledger: Ledger, noise: NoiseSource, unprotected: Sequence[str], void: str | None = None
) -> Guarantee:
    """`void` says why the ledger does not vouch for the release, which then has no guarantee."""
    budget, relation = ledger.budget, ledger.relation
    accounting = "none" if void else ledger.accounting
    factor = replacement_factor(ledger)
    epsilon = delta = rho = neighbours = totals = None
    statement = "No differential privacy guarantee for the release as a whole."
    statement += f" {void}" if void else ""
    obstacles = [] if accounting != "none" else [statement]
    if accounting != "none":
        epsilon, neighbours = budget.epsilon, relation.change
        pure = ledger.accounting == "pure"
        delta, rho = (0.0, epsilon**2 / 2) if pure else (budget.delta, budget.rho)
        statement = _statement(epsilon, delta, rho, neighbours)
        if ledger.disclosed:
            wider = replacement_epsilon(epsilon, delta, factor * rho)
            totals = ExactTotals(ledger.disclosed, relation.exchange, wider, delta, factor * rho)
            neighbours += ", for the noise alone: the exact totals are not protected"
            statement = (
                f"Exact totals are published outside differential privacy: {_named(ledger)}. "
                "Between datasets with the same totals: "
                f"{_statement(wider, delta, totals.rho, relation.exchange)} "
                f"The noise is that of ε = {epsilon:g} ({relation.change})."
            )
    unfit = _unfit(noise, unpaid=accounting != "none" and not ledger.entries)
    obstacles += [str(note) for note in unprotected if isinstance(note, Leak)] + unfit
    notes = [*map(str, unprotected), *_assumptions(ledger), *unfit]
    return Guarantee(
        statement=statement,
        accounting=accounting,
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        unit=relation.unit,
        neighbours=neighbours,
        unprotected=tuple(dict.fromkeys(notes)),
        noise_source=noise.description,
        for_publication=not obstacles,
        budget=ledger.total,
        spent=ledger.spent,
        ledger=ledger.entries,
        relation=relation,
        exact_totals=totals,
        not_for_publication_because=tuple(dict.fromkeys(obstacles)),
        replacement_factor=factor,
    )


def replacement_factor(ledger: Ledger) -> Literal[2, 4]:
    """How many times ρ it costs to replace one unit by another.

    Removing one unit moves a measurement by −a and adding the other by b, each at most Δ long.
    In general ‖b − a‖² ≤ 4Δ². Among counts, a and b have no negative entry, so ⟨a, b⟩ ≥ 0 and
    ‖b − a‖² ≤ 2Δ². Pure ε goes by the L1 length, which still doubles.
    """
    return 2 if ledger.only_counts and ledger.accounting == "zcdp" else 4


def replacement_epsilon(epsilon: float, delta: float, replacement_rho: float) -> float:
    """The ε for replacing one unit by another, where `epsilon` is for adding or removing one."""
    return epsilon_for(replacement_rho, delta) if delta else 2 * epsilon


def _statement(epsilon: float, delta: float, rho: float, neighbours: str) -> str:
    if not delta:
        return f"Pure ε-differential privacy with ε = {epsilon:g} ({neighbours})."
    return (
        f"ρ-zCDP with ρ = {rho:.5g}, hence (ε, δ)-differential privacy with "
        f"ε = {epsilon:g} and δ = {delta:.3g} ({neighbours})."
    )


def _named(ledger: Ledger) -> str:
    return " and ".join(ledger.disclosed)


def _assumptions(ledger: Ledger) -> list[str]:
    notes = ["The schema, the regions and the workload are treated as public."]
    if ledger.disclosed:
        notes.append(
            f"Exact totals have no protection: {_named(ledger)}. Someone who knows everyone "
            "else in such a total learns from it how many more people it holds."
        )
    if ledger.relation.unit in ("person", "household"):
        notes.append(
            "Unless a column ties a person's rows together, the guarantee takes one row for each "
            "person or, in a table of counts, each person counted once. Someone who appears more "
            "often is protected less."
        )
    return [*notes, _REFUSALS]


def _unfit(noise: NoiseSource, unpaid: bool) -> list[str]:
    notes = []
    if not noise.publishable:
        notes.append("Not for publication: the noise is seeded, so the seed undoes it.")
    if unpaid:
        notes.append(
            "Not for publication: the mechanism paid for no measurement, so it either ignored "
            "the data or read it without noise."
        )
    return notes
