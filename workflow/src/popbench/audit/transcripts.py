"""Noise sources that weaken, record and replay a mechanism's measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from popbench.privacy.noise import NoiseSource


class _AuditNoise:
    """Sends all three kinds of draw through one method."""

    description = "audit"
    publishable = False

    def draw(self, kind: str, exact: np.ndarray, scale: float) -> Any:
        raise NotImplementedError

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        return self.draw("laplace", counts, scale)

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        return self.draw("gaussian", counts, sigma)

    def select(self, scores: np.ndarray, scale: float) -> int:
        return int(self.draw("select", scores, scale))


class ScaledNoise(_AuditNoise):
    """A planted fault: `factor` times the noise that the ledger asked for."""

    def __init__(self, source: NoiseSource, factor: float) -> None:
        self._source = source
        self._factor = factor

    def draw(self, kind: str, exact: np.ndarray, scale: float) -> Any:
        return getattr(self._source, kind)(exact, scale * self._factor)


@dataclass(frozen=True)
class NoiseDraw:
    """One noisy measurement or choice. It holds nothing exact."""

    request: tuple[str, tuple[int, ...], float]  # the kind of noise, the shape and the scale
    result: np.ndarray


class Recorder(_AuditNoise):
    def __init__(self, source: NoiseSource) -> None:
        self._source = source
        self.draws: list[NoiseDraw] = []

    def draw(self, kind: str, exact: np.ndarray, scale: float) -> Any:
        result = getattr(self._source, kind)(exact, scale)
        self.draws.append(NoiseDraw((kind, exact.shape, scale), np.array(result)))
        return result


class Diverged(BaseException):
    """The replay asked for another draw than the recorded run did. No mechanism may catch this."""


class Replay(_AuditNoise):
    """Hands back recorded draws, and adds up how likely they are under the data now in use.

    Terms that are the same for any data are left out of `log_likelihood`.
    """

    def __init__(self, draws: list[NoiseDraw]) -> None:
        self.left = draws[::-1]
        self.log_likelihood = 0.0
        self.exact: list[np.ndarray] = []

    def draw(self, kind: str, exact: np.ndarray, scale: float) -> Any:
        if not self.left or self.left[-1].request != (kind, exact.shape, scale):
            raise Diverged
        result = self.left.pop().result
        self.exact.append(np.array(exact))
        if kind == "select":
            self.log_likelihood += exact[result] / scale - np.logaddexp.reduce(exact / scale)
        elif kind == "gaussian":
            self.log_likelihood -= np.square((result - exact) / scale).sum() / 2
        else:
            self.log_likelihood -= np.abs(result - exact).sum() / scale
        return result.copy()
