"""What a release promises."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from popbench.privacy.ledger import Accounting, Entry, Ledger
from popbench.privacy.noise import NoiseSource

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Guarantee:
    """`epsilon`, `delta` and `rho` are None where the release has no guarantee."""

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

    @property
    def holds(self) -> bool:
        return self.accounting != "none"

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def guarantee_of(ledger: Ledger, noise: NoiseSource, unprotected: Sequence[str]) -> Guarantee:
    budget = ledger.budget
    neighbours = f"add or remove one {budget.unit}"
    if budget.unit == "household":
        neighbours += f" of at most {budget.unit_size} people"
    notes = [*unprotected, "The schema, the regions and the workload are treated as public."]
    if not noise.publishable:
        notes.append("Not for publication: the noise is seeded, so the seed undoes it.")
    epsilon = delta = rho = None
    statement = "No differential privacy guarantee for the release as a whole."
    if ledger.accounting == "pure":
        epsilon, delta, rho = budget.epsilon, 0.0, budget.epsilon**2 / 2
        statement = f"Pure ε-differential privacy with ε = {epsilon:g} ({neighbours})."
    elif ledger.accounting == "zcdp":
        epsilon, delta, rho = budget.epsilon, budget.delta, budget.rho
        statement = (
            f"ρ-zCDP with ρ = {rho:.5g}, hence (ε, δ)-differential privacy with "
            f"ε = {epsilon:g} and δ = {delta:.3g} ({neighbours})."
        )
    holds = epsilon is not None
    return Guarantee(
        statement=statement,
        accounting=ledger.accounting,
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        unit=budget.unit,
        neighbours=neighbours if holds else None,
        unprotected=tuple(notes),
        noise_source=noise.description,
        for_publication=holds and noise.publishable,
        budget=ledger.total,
        spent=ledger.spent,
        ledger=ledger.entries,
    )
