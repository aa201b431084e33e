"""The table of audits in docs/results.md.

Run as `python -m benchmarks.audits [--quick] [MECHANISM ...]`.
"""

import argparse
import time
from typing import Any

from popbench.audit.procedure import audit
from popbench.audit.shrinking import shrunk
from popbench.commands.audit import DELTA, QUICK_RUNS, RUNS
from popbench.mechanisms.registry import BUILT_IN, mechanism_class
from popbench.privacy.budget import Budget

WITHOUT_NOISE = ["zeros", "sample", "file"]
WITHOUT_NOISE += [name for name in BUILT_IN if not mechanism_class(name).uses_epsilon]


def cells(found: dict[str, Any]) -> str:
    unit = "rho" if found["accounting"] == "zcdp" else "epsilon"
    spent = found[f"{unit}_spent"] / found[f"claimed_{unit}"]
    return f"{spent:.3f} | {found['epsilon_lower_bound']:.2f} | {found['verdict']}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=[n for n in BUILT_IN if n not in WITHOUT_NOISE])
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    runs, budget = QUICK_RUNS if arguments.quick else RUNS, Budget(1, DELTA)
    print(f"Claimed ε = 1; {runs:,} test runs on each dataset.\n")
    print(
        "| mechanism | spent / claimed | ε ≥ | verdict | ¼ noise: spent / claimed | ε ≥ | verdict "
        "| core-seconds |\n|---|--:|--:|---|--:|--:|---|--:|"
    )
    for name in arguments.names:
        mechanism, start = shrunk(mechanism_class(name)()), time.process_time()
        honest = audit(mechanism, budget, runs)
        seconds = time.process_time() - start
        weakened = audit(mechanism, budget, runs, noise_scale=0.25)
        print(
            f"| `{name}` | {cells(honest)} | {cells(weakened)} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
