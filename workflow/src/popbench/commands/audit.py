"""`popbench audit`: test a mechanism's privacy claim by experiment."""

import argparse
import json

from popbench.audit.neighbours import HOUSEHOLD_SIZE
from popbench.audit.shrinking import shrunk
from popbench.config.loading import load_config
from popbench.config.study import StudyConfig
from popbench.errors import PopbenchError
from popbench.privacy.budget import Budget

RUNS = 2000
QUICK_RUNS = 150
# A violation shows only in events that happen often enough to count; δ merely sets ρ.
DELTA = 0.01
_RUNS_ALLOWED = (10, 1_000_000)
_SCALES_ALLOWED = (0.001, 1000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--mechanism", required=True, metavar="M", help="a name, or path/to/file.py:Class")
    add("--epsilon", required=True, type=float, metavar="E", help="the ε to run it at")
    add("--config", help="a study config whose `mechanisms` section defines M")
    add("--delta", type=float, default=DELTA, metavar="D", help=f"the δ to run it at ({DELTA})")
    add("--unit", choices=["person", "household"], default="person", help="who is protected")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--runs", type=int, metavar="N", help=f"test runs on each dataset ({RUNS})")
    size("--quick", action="store_true", help=f"the same as --runs {QUICK_RUNS}")
    add("--noise-scale", type=float, default=1.0, metavar="S", help="plant a fault: noise times S")
    add("--margins", action="store_true", help="audit releases that have margins of error")
    add("--full-size", action="store_true", help="do not shrink the model (slow)")
    add("--seed", type=int, default=0, metavar="S", help="another seed gives a fresh audit")


def main(arguments: argparse.Namespace) -> None:
    runs = arguments.runs
    if runs is None:
        runs = QUICK_RUNS if arguments.quick else RUNS
    _check_range("--runs", runs, *_RUNS_ALLOWED)
    _check_range("--noise-scale", arguments.noise_scale, *_SCALES_ALLOWED)
    unit_size = HOUSEHOLD_SIZE if arguments.unit == "household" else 1
    budget = Budget(arguments.epsilon, arguments.delta, arguments.unit, unit_size)
    config = StudyConfig() if arguments.config is None else load_config(arguments.config)
    mechanism = config.mechanism(arguments.mechanism)

    from popbench.audit.procedure import audit

    findings = audit(
        mechanism if arguments.full_size else shrunk(mechanism),
        budget,
        runs,
        noise_scale=arguments.noise_scale,
        seed=arguments.seed,
        margins=arguments.margins,
    )
    print(json.dumps({"mechanism": arguments.mechanism, **findings}, indent=2))


def _check_range(flag: str, given: float, least: float, most: float) -> None:
    if not least <= given <= most:
        raise PopbenchError(f"{flag} must be between {least:,} and {most:,}, not {given:,}.")
