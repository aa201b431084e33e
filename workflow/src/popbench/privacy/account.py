"""The running total of all releases from one dataset, kept in a file."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from popbench.errors import PopbenchError
from popbench.io.files import atomic_path
from popbench.limits import MAX_EPSILON
from popbench.privacy.budget import Budget, NeighbourRelation, epsilon_for, rho_for
from popbench.privacy.guarantee import Guarantee
from popbench.privacy.ledger import ROUNDING, Accounting, Overdrawn


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, strict=True)


class _Charge(_Stored):
    time: str
    what: str
    accounting: Literal["zcdp", "pure"]
    epsilon: float = Field(gt=0, le=MAX_EPSILON)
    rho: float = Field(gt=0, le=MAX_EPSILON**2)
    # Replacing one unit by another costs this many times ρ. Version 1 has no such key.
    replacement_factor: Literal[2, 4] = 4
    exact_totals: list[str]
    total_epsilon: float  # the limit in force at the time


class _Book(_Stored):
    """The first release fixes the unit, the exact totals and the δ in which the total is stated."""

    format_version: Literal[1, 2]
    unit: str
    unit_size: int = Field(ge=1)
    delta: float = Field(gt=0, lt=1)
    exact_regions: str | None = None  # a digest of the regions whose totals are exact
    releases: list[_Charge]
    withdrawn: list[_Charge] = Field(default_factory=list)  # never written, so they cost nothing

    @model_validator(mode="after")
    def _upgrade(self) -> "_Book":
        self.format_version = 2
        return self

    @property
    def rho(self) -> float:
        return math.fsum(charge.rho for charge in self.releases)

    @property
    def pure_epsilon(self) -> float:
        """While every release is pure their ε simply add, which may give less than ρ does."""
        return math.fsum(c.epsilon if c.accounting == "pure" else math.inf for c in self.releases)

    @property
    def epsilon(self) -> float:
        """For adding or removing one unit. Beside exact totals, it describes the noise alone."""
        return min(epsilon_for(self.rho, self.delta), self.pure_epsilon)

    @property
    def replacement_epsilon(self) -> float:
        """For replacing one unit by another, between datasets with the same exact totals."""
        rho = math.fsum(charge.replacement_factor * charge.rho for charge in self.releases)
        return min(epsilon_for(rho, self.delta), 2 * self.pure_epsilon)

    @property
    def exact_totals(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.releases for name in each.exact_totals))


class Account:
    """Keeps the noise of all the releases recorded in `file` within a total of `epsilon`.

    `exact_regions` are the paths of the regions whose totals the next release gives exactly.
    """

    def __init__(
        self, file: str | Path, epsilon: float, exact_regions: Iterable[Sequence[str]] = ()
    ) -> None:
        paths = sorted(map(tuple, exact_regions))
        self._regions = hashlib.sha256(json.dumps(paths).encode()).hexdigest() if paths else None
        self._name = str(file)
        self._path = Path(os.path.realpath(file))  # links to one file share one lock
        self._epsilon = epsilon
        self._latest: _Charge | None = None

    def check(
        self, budget: Budget, accounting: Accounting, exact_totals: Sequence[str] = ()
    ) -> None:
        """Refuse early what `charge` would refuse. Nothing is recorded."""
        with self._lock():
            self._with_release(budget, accounting, exact_totals, what="")

    def charge(self, budget: Budget, guarantee: Guarantee, what: str) -> str:
        """Record a release, before any of it is written or shown, and say what is left."""
        with self._lock():
            book = self._with_release(
                budget,
                guarantee.accounting,
                guarantee.exact_totals.disclosed if guarantee.exact_totals else (),
                what=what,
                replacement_factor=guarantee.replacement_factor,
            )
            self._write(book)
        self._latest = book.releases[-1]
        first = len(book.releases) == 1
        place = "a new account" if first else f"release {len(book.releases)} of this account"
        return f"Recorded in {self._name} ({place}). {self._balance(book)}"

    def has(self, what: str) -> bool:
        """Whether a release of this description is recorded."""
        with self._lock():
            book = self._read()
        return book is not None and any(charge.what == what for charge in book.releases)

    def withdraw(self) -> bool:
        """Take back this object's last charge, for a release of which nothing was kept or shown."""
        with self._lock():
            book, charge, self._latest = self._read(), self._latest, None
            if book is None or charge is None or charge not in book.releases:
                return False
            book.releases.remove(charge)
            book.withdrawn.append(charge)
            self._write(book)
        return True

    def _with_release(
        self,
        budget: Budget,
        accounting: Accounting,
        exact_totals: Sequence[str],
        **details: Any,
    ) -> _Book:
        if accounting == "none":
            raise PopbenchError(
                f"A release with no guarantee has no bounded cost, so it cannot be charged to "
                f"{self._name} (`total_budget`). Choose a mechanism that has a guarantee."
            )
        before = self._read()
        if before and before.releases:
            self._check_terms(before, budget.relation, exact_totals)
        else:
            before = _Book(
                format_version=2,
                unit=budget.unit,
                unit_size=budget.unit_size,
                delta=budget.delta,
                releases=[],
                withdrawn=before.withdrawn if before else [],
            )
        charge = _Charge(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            accounting=accounting,
            epsilon=float(budget.epsilon),
            rho=budget.epsilon**2 / 2 if accounting == "pure" else budget.rho,
            exact_totals=list(exact_totals),
            total_epsilon=float(self._epsilon),
            **details,
        )
        after = before.model_copy(update={"releases": [*before.releases, charge]})
        if exact_totals:
            after.exact_regions = before.exact_regions or self._regions
        share = min(
            after.rho / rho_for(self._epsilon, after.delta), after.pure_epsilon / self._epsilon
        )
        if share > 1 + ROUNDING:
            whole = f"the noise in {self._name}" if after.exact_totals else self._name
            raise Overdrawn(
                f"A release at ε = {budget.epsilon:g} (ρ = {charge.rho:.4g}) would overspend "
                f"`total_budget`: it would bring {whole} to ε = {after.epsilon:.4g}. "
                f"Nothing was released or charged. {self._balance(before, budget.delta)}"
            )
        return after

    def _check_terms(
        self, book: _Book, relation: NeighbourRelation, exact_totals: Sequence[str]
    ) -> None:
        """Costs add up only while the neighbours stay the same."""
        if (book.unit, book.unit_size) != (relation.unit, relation.size):
            kept = NeighbourRelation(book.unit, book.unit_size)
            raise PopbenchError(
                f"{self._name} counts the cost to {kept.one_unit}, but this release protects "
                f"{relation.one_unit}. Costs for different units do not add up. Set the "
                "dataset's `unit` and `max_size` as they were for the earlier releases."
            )
        if new := [name for name in exact_totals if name not in book.exact_totals]:
            raise PopbenchError(
                f"This release would publish {' and '.join(new)} with no noise, but the earlier "
                f"releases in {self._name} fixed what is exact: "
                f"{' and '.join(book.exact_totals) or 'nothing'}. Other exact totals would undo "
                "their guarantee. Set `exact_totals` as it was for them, or leave it out."
            )
        if exact_totals and len({book.exact_regions, self._regions} - {None}) > 1:
            raise PopbenchError(
                f"This release would publish exact totals for other regions than the earlier "
                f"releases in {self._name} did, which would undo their guarantee. Set `hierarchy` "
                "as it was for them, or leave out `exact_totals`."
            )

    def _balance(self, book: _Book, next_delta: float | None = None) -> str:
        spent = f"Spent so far: ε = {book.epsilon:.4g} of {self._epsilon:g} (δ = {book.delta:.3g})."
        if book.exact_totals:
            spent = (
                f"The guarantee that holds for all its releases is ε = "
                f"{book.replacement_epsilon:.4g} (δ = {book.delta:.3g}), between datasets with the "
                f"same exact totals. Those are not protected: {' and '.join(book.exact_totals)}. "
                f"The limit of {self._epsilon:g} is on the noise alone, which stands at "
                f"{book.epsilon:.4g}."
            )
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

    def _read(self) -> _Book | None:
        try:
            return _Book.model_validate_json(self._path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except FileNotFoundError:
            return None
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise PopbenchError(
                f"{self._name} is damaged, or is not an account that this version of popbench "
                f"wrote ({cause}). What has been spent is unknown, so nothing is released. Restore "
                "the file from a backup. For a first release, name a file that does not exist yet."
            ) from None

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

    def _lock(self) -> FileLock:
        """The system drops the lock when its holder dies, so a kill leaves none behind."""
        return FileLock(self._path.with_name(f".{self._path.name}.lock"))


def _rounded_down(epsilon: float) -> float:
    return math.floor(epsilon * 1000 * (1 + ROUNDING / 10)) / 1000
