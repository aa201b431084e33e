"""Where a mechanism that wins overall loses at one level."""

from collections.abc import Mapping
from dataclasses import dataclass

from popbench.reporting.view import Entrant

# A loss is bad from this ratio of errors, unless it is too few people to matter.
BAD_RATIO, LEAST_GAP = 1.5, 0.25

ByLevel = Mapping[int, float]


@dataclass(frozen=True)
class Loss:
    level: int
    error: float
    winner: Entrant
    winners_error: float

    @property
    def bad(self) -> bool:
        gap = self.error - self.winners_error
        return self.error >= BAD_RATIO * self.winners_error and gap >= LEAST_GAP


def losses(errors: ByLevel, rivals: list[tuple[Entrant, ByLevel]]) -> list[Loss]:
    """The levels at which some rival has less error."""
    found = []
    for level, error in errors.items():
        ahead = [(e, theirs[level]) for e, theirs in rivals if theirs.get(level, error) < error]
        if ahead:
            found.append(Loss(level, error, *min(ahead, key=lambda pair: pair[1])))
    return found
