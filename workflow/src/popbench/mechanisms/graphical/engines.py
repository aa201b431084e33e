"""The choice of engine that fits a model to noisy marginals."""

from collections.abc import Sequence
from typing import Literal

from popbench.mechanisms.graphical.marginals import Model, NoisyMarginal

Engine = Literal["native", "private-pgm"]


def estimate(
    engine: Engine, sizes: Sequence[int], measured: list[NoisyMarginal], total: float, steps: int
) -> Model:
    if engine == "private-pgm":
        from popbench.mechanisms.graphical.with_private_pgm import PrivatePgmModel

        return PrivatePgmModel(sizes, measured, total, steps)
    from popbench.mechanisms.graphical.native import NativeModel

    return NativeModel(sizes, measured, total).fit(steps)
