"""The running total of all releases from one dataset, kept in a file."""

import fcntl
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from popbench.errors import PopbenchError
from popbench.io.files import atomic_path
from popbench.privacy.budget import Budget, epsilon_for, rho_for
from popbench.privacy.guarantee import Guarantee
from popbench.privacy.ledger import ROUNDING, Accounting, Overdrawn
from popbench.privacy.relation import NeighbourRelation


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, strict=True)


class _Charge(_Stored):
    time: str
    what: str
    accounting: Literal["zcdp", "pure"]
    epsilon: float = Field(gt=0)
    rho: float = Field(gt=0)
    exact_totals: list[str]
    total_epsilon: float  # the limit in force at the time


class _Book(_Stored):
    """The first release fixes the unit and the δ in which the total is stated."""

    format_version: Literal[1]
    unit: str
    unit_size: int = Field(ge=1)
    delta: float = Field(gt=0, lt=1)
    releases: list[_Charge]

    @property
    def rho(self) -> float:
        return math.fsum(charge.rho for charge in self.releases)

    @property
    def pure_epsilon(self) -> float:
        """While every release is pure their ε simply add, which may give less than ρ does."""
        return math.fsum(c.epsilon if c.accounting == "pure" else math.inf for c in self.releases)

    @property
    def epsilon(self) -> float:
        return min(epsilon_for(self.rho, self.delta), self.pure_epsilon)


class Account:
    """Keeps all the releases recorded in `file` within a total of `epsilon`."""

    def __init__(self, file: str | Path, epsilon: float) -> None:
        self._name = str(file)
        self._path = Path(os.path.realpath(file))  # links to one file share one lock
        self._epsilon = epsilon

    def check(self, budget: Budget, accounting: Accounting) -> None:
        """Refuse early what `charge` would refuse. Nothing is recorded."""
        with self._locked():
            self._with_release(budget, accounting, "", ())

    def charge(self, budget: Budget, guarantee: Guarantee, what: str) -> str:
        """Record a release, before any of it is written or shown, and say what is left."""
        disclosed = guarantee.exact_totals.disclosed if guarantee.exact_totals else ()
        with self._locked():
            book = self._with_release(budget, guarantee.accounting, what, disclosed)
            self._write(book)
        first = len(book.releases) == 1
        place = "a new account" if first else f"release {len(book.releases)} of this account"
        exact = any(charge.exact_totals for charge in book.releases)
        aside = " Exact totals are outside this sum." if exact else ""
        return f"Recorded in {self._name} ({place}). {self._balance(book)}{aside}"

    def _with_release(
        self, budget: Budget, accounting: Accounting, what: str, disclosed: tuple[str, ...]
    ) -> _Book:
        if accounting == "none":
            raise PopbenchError(
                f"A release with no guarantee has no bounded cost, so it cannot be charged to "
                f"{self._name} (`total_budget`). Choose a mechanism that has a guarantee."
            )
        before = self._read(budget)
        charge = _Charge(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            what=what,
            accounting=accounting,
            epsilon=float(budget.epsilon),
            rho=budget.epsilon**2 / 2 if accounting == "pure" else budget.rho,
            exact_totals=list(disclosed),
            total_epsilon=float(self._epsilon),
        )
        after = before.model_copy(update={"releases": [*before.releases, charge]})
        share = min(
            after.rho / rho_for(self._epsilon, after.delta), after.pure_epsilon / self._epsilon
        )
        if share > 1 + ROUNDING:
            raise Overdrawn(
                f"A release at ε = {budget.epsilon:g} (ρ = {charge.rho:.4g}) would overspend "
                f"`total_budget`: it would bring {self._name} to ε = {after.epsilon:.4g}. "
                f"Nothing was released or charged. {self._balance(before, budget.delta)}"
            )
        return after

    def _balance(self, book: _Book, next_delta: float | None = None) -> str:
        spent = f"Spent so far: ε = {book.epsilon:.4g} of {self._epsilon:g} (δ = {book.delta:.3g})."
        left = rho_for(self._epsilon, book.delta) - book.rho
        room = {
            "a zCDP mechanism": epsilon_for(left, next_delta or book.delta) if left > 0 else 0.0,
            "a pure-ε mechanism": self._epsilon - book.pure_epsilon,
        }
        if not book.releases:
            del room["a pure-ε mechanism"]
        offers = [f"ε = {_rounded_down(e):g} with {kind}" for kind, e in room.items() if e >= 1e-3]
        if not offers:
            return f"{spent} Nothing is left."
        return f"{spent} One more release can have up to {' or '.join(offers)}."

    def _read(self, budget: Budget) -> _Book:
        try:
            book = _Book.model_validate_json(self._path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except FileNotFoundError:
            return _Book(
                format_version=1,
                unit=budget.unit,
                unit_size=budget.unit_size,
                delta=budget.delta,
                releases=[],
            )
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise PopbenchError(
                f"{self._name} is damaged, or is not an account that this version of popbench "
                f"wrote ({cause}). What has been spent is unknown, so nothing is released. Restore "
                "the file from a backup. For a first release, name a file that does not exist yet."
            ) from None
        kept = NeighbourRelation(book.unit, book.unit_size)
        if kept != budget.relation:
            raise PopbenchError(
                f"{self._name} counts the cost to {kept.one_unit}, but this release protects "
                f"{budget.relation.one_unit}. Costs for different units do not add up. Set the "
                "dataset's `unit` and `max_size` as they were for the earlier releases."
            )
        return book

    def _write(self, book: _Book) -> None:
        """On the disk before this returns, so that a power cut cannot keep only the release."""
        with atomic_path(self._path) as scratch, open(scratch, "w", encoding="utf-8") as handle:
            handle.write(book.model_dump_json(indent=2) + "\n")
            handle.flush()
            os.fsync(handle.fileno())
            if self._path.exists():
                shutil.copymode(self._path, scratch)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The system drops the lock when its holder dies, so a kill leaves none behind."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with open(self._path.with_name(f".{self._path.name}.lock"), "a") as handle:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield


def _rounded_down(epsilon: float) -> float:
    return math.floor(epsilon * 1000 * (1 + ROUNDING / 10)) / 1000
