"""HPD's options as plain values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    inputs: int
    width: int


@dataclass(frozen=True)
class Settings:
    components: int
    rounds: int
    steps: int
    learning_rate: float
    measure: str
    selection_weight: float
    totals_share: float
    engine: str
    network: Network | None
