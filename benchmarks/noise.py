"""Exact discrete Gaussian noise, beside OpenDP's sampler."""

from pathlib import Path

import numpy as np
import opendp.prelude as dp
from scipy.stats import ks_2samp

from benchmarks.harness import Row, measure
from popbench.privacy.noise import SecureNoise

CELLS, PEER_CELLS = 3_000_000, 100_000


def beside_opendp(sigma: float) -> Row:
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="i64")
    theirs = dp.m.make_gaussian(*space, sigma)
    ours = measure(lambda: SecureNoise().gaussian(np.zeros(CELLS, dtype=np.int64), sigma))
    peer = measure(lambda: theirs([0] * PEER_CELLS)).scaled(CELLS / PEER_CELLS)
    alike = ks_2samp(ours.result, peer.result).pvalue > 1e-6
    name = f"OpenDP, scaled from {PEER_CELLS:,}"
    part = f"exact noise on {CELLS:,} cells, σ = {sigma:.3g}"
    return Row(part, ours, name, peer, "20×", "one distribution, by a KS test", alike)


def run(data: Path) -> list[Row]:
    return [beside_opendp(sigma) for sigma in (0.6, 12.7, 1e8 / 0.999)]
