"""HPD's tuned trainer beside the plain JAX one, and beside the matrix-multiply rate."""

from functools import cache, partial
from pathlib import Path

import numpy as np

import popbench
from benchmarks import inputs
from benchmarks.harness import Row, Timing, measure, median_of
from popbench.mechanisms.hpd import HPD, HPDFixed, HPDGen
from popbench.mechanisms.hpd.model import ValueRows
from popbench.mechanisms.hpd.parameters import Generator

# The trainers differ by rounding, which changes later selections as another seed would.
ERROR_TOLERANCE = 1.1


def matmul_rate() -> float:
    """Operations a second, in float32, at the shape of the network's largest product."""
    rng = np.random.default_rng(0)
    a, b = rng.random((512, 1024), dtype=np.float32), rng.random((1024, 1000), dtype=np.float32)
    out = np.empty((512, 1000), dtype=np.float32)
    timing = median_of(9, lambda: [np.matmul(a, b, out=out) for _ in range(20)])
    return 20 * 2 * a.size * b.shape[1] / timing.seconds


def release(data: Path, mechanism: HPD) -> popbench.Population:
    arguments = (inputs.population(data), inputs.workload(data), inputs.BUDGET)
    return popbench.make_release(mechanism, *arguments, np.random.default_rng(0)).records


def against_plain(data: Path, variant: type[HPD], target: str) -> Row:
    release(data, variant(rounds=1))
    ours, peer = (measure(partial(release, data, variant(engine=e))) for e in ("native", "jax"))
    workload = inputs.workload(data)
    truth = popbench.count(inputs.population(data), workload)
    error = [np.abs(popbench.count(t.result, workload) - truth).mean() for t in (ours, peer)]
    check = f"mean error {error[0]:.2f} against {error[1]:.2f}"
    agrees = error[0] <= ERROR_TOLERANCE * error[1]
    return Row(
        f"one {variant.label} release",
        ours,
        "plain JAX, compiled once",
        peer,
        target,
        check,
        agrees,
    )


@cache
def run(data: Path) -> list[Row]:
    fixed, gen = against_plain(data, HPDFixed, "5×"), against_plain(data, HPDGen, "none")
    mechanism, rows = HPDGen(), ValueRows(inputs.population(data).schema).rows
    network = Generator(rows, mechanism.components, mechanism.network(), np.random.default_rng(0))
    flops, rate = network.flops_per_step * mechanism.rounds * mechanism.steps, matmul_rate()
    check = f"{network.flops_per_step / 1e9:.1f} GFLOP a step, at {rate / 1e9:.0f} GFLOP/s"
    bound = Timing(None, flops / rate, 0)
    return [fixed, gen, Row(gen.part, gen.ours, "its products alone", bound, "0.6×", check, True)]
