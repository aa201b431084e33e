"""The audit: check the ledger's books, try to tell two neighbours apart, and give a verdict."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from popbench.audit.bounds import CONFIDENCE, Claim, power_of
from popbench.audit.distinguishing import distinguish
from popbench.audit.experiment import Experiment, Refused
from popbench.audit.neighbours import Scenario, large_scenarios, small_scenarios
from popbench.audit.spending import check_books
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.threads import one_thread
from popbench.privacy.budget import Budget

FORMAT_VERSION = 1

_RUNS_PER_ROUND, _MOST_ROUNDS = 100, 20  # a round replays one run of each scenario


def audit(
    mechanism: Mechanism,
    budget: Budget,
    runs: int,
    *,
    noise_scale: float = 1.0,
    seed: int = 0,
    margins: bool = False,
) -> dict[str, Any]:
    """The findings as JSON values."""
    if margins and not mechanism.gives_margins:
        raise PopbenchError("This mechanism gives no margins of error. Drop --margins.")
    claim = Claim.of(budget, mechanism.accounting)
    refusals: dict[str, Refused] = {}

    def runnable(scenarios: list[Scenario]) -> list[Experiment]:
        experiments = [Experiment(mechanism, budget, s, noise_scale, margins) for s in scenarios]
        for experiment in experiments:
            try:
                experiment.run(experiment.scenario.base, np.random.default_rng(0))
            except Refused as refusal:
                refusals[experiment.scenario.name] = refusal
        return [each for each in experiments if each.scenario.name not in refusals]

    levels = len(getattr(mechanism, "level_split", None) or ())
    with one_thread():
        if not (small := runnable(small_scenarios(budget.unit, levels or 2))):
            raise next(iter(refusals.values()))
        large = runnable(large_scenarios(budget.unit, levels or 3, prior=mechanism.uses_prior))
        rounds = min(math.ceil(runs / _RUNS_PER_ROUND), _MOST_ROUNDS)
        books = check_books([*small, *large], rounds, seed)
        found = distinguish(small, claim, runs, seed)

    power = power_of(claim, runs)
    reasons = [reason for reason in (books.overspent, books.leak) if reason]
    if claim.broken_by(found.epsilon, found.rho):
        reasons.append("An attack told the neighbours apart more often than the claim allows.")
    # Without a guarantee, noise priced by ε is still a claim of ε; the paper's TopDown makes one.
    claims = mechanism.accounting != "none" or books.measures
    if not claims:
        verdict, reasons = "no claim", []
    elif reasons:
        verdict = "violation"
    elif not books.measurements_repeat:
        verdict = "cannot be replayed"
        reasons = ["What it measures changes under one seed. Draw all randomness from `rng`."]
    else:
        verdict = "no violation found" if power.noise_scale_caught else "too few runs to tell"
    spent = books.spent if claims and books.measurements_repeat else None
    return {
        "format_version": FORMAT_VERSION,
        "verdict": verdict,
        "reasons": reasons,
        "claimed_epsilon": claim.epsilon if claims else None,
        "epsilon_lower_bound": found.epsilon,
        "epsilon_spent": None if mechanism.accounting == "zcdp" else spent,
        "delta": claim.delta,
        "claimed_rho": claim.rho if claims else None,
        "rho_lower_bound": found.rho,
        "rho_spent": spent if mechanism.accounting == "zcdp" else None,
        "repeats": books.output_repeats and books.measurements_repeat,
        "confidence": CONFIDENCE,
        "power": asdict(power),
        "accounting": mechanism.accounting,
        "unit": budget.unit,
        "options": mechanism.model_dump(mode="json"),
        "noise_scale": noise_scale,
        "margins": margins,
        "data": "simulated",
        "scenarios": [experiment.scenario.name for experiment in (*small, *large)],
        "scenarios_refused": {name: str(refusal.__cause__) for name, refusal in refusals.items()},
        "replays": books.replays,
        "workload": found.workload,
        "attack": found.attack,
        "runs": runs,
        "counts": {name: {"hits": h, "false_hits": f} for name, (h, f) in found.counts.items()},
        "seed": seed,
    }
