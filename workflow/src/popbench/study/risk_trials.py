"""The batches that hold people out of the data, make releases from the rest, and attack them."""

from collections.abc import Iterator

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, Release, make_release
from popbench.metrics import withheld
from popbench.metrics.comparison import Comparison, Row, Truth
from popbench.metrics.risk.attacks import Attacker, Readings, attacked_features
from popbench.metrics.risk.control import HoldOut
from popbench.privacy.guarantee import Guarantee
from popbench.privacy.plain_words import best_guess
from popbench.queries.workload import Workload
from popbench.release.contents import margins_from
from popbench.seeding import generator
from popbench.study.plan import Batch, StudyPlan


def trials(
    plan: StudyPlan, batch: Batch, population: Population, workload: Workload
) -> Iterator[Row]:
    """In one trial, every mechanism has the same people held out and the same regions attacked."""
    study, risk, dataset = plan.study, plan.study.run.risk, plan.study.dataset(batch.dataset)
    assert risk is not None
    features = attacked_features(population.schema, risk.known, risk.secret)
    budget = dataset.budget(batch.epsilon, population.schema.max_household_size)
    # Without some of its members, a household with a head would no longer be one.
    by_household = budget.unit == "household" or population.schema.households is not None
    is_protected = by_household == (budget.unit == "household")
    everyone, configured = population.one_row_each(), plan.mechanisms[batch.mechanism]
    asked = workload if configured.uses_workload else Workload(population.schema, ())
    for seed in batch.seeds:
        rng = generator(study.run.seed, batch.dataset, "hold-out", seed)
        hold_out = HoldOut(everyone, by_household, risk.hold_out, rng)
        attacker = Attacker(workload, features, risk.most_counts, rng)
        truth = Truth(hold_out.data, {"in": workload})
        for strength, mechanism in _sweep(plan, batch):
            names = batch.dataset, batch.mechanism, strength or 0, seed, "risk"
            rng = generator(study.run.seed, *names)
            release = make_release(mechanism, hold_out.data, asked, budget, rng)
            comparison = Comparison(truth, release, seed)
            if "in" not in comparison.answers:
                continue
            about = {
                "seed": seed,
                "workload": batch.workloads[0],
                "strength": strength,
                "configured": mechanism == configured,
                "regions": len(attacker.leaves),
                "ceiling": ceiling(release.guarantee) if is_protected else None,
                **withheld.scores(withheld.sums_by_level(comparison).sum(axis=0)),
            }
            rebuilt = attacker.rebuild(
                comparison, mechanism.true_range, readings_of(release, workload)
            )
            successes = attacker.successes(rebuilt)
            yield from (about | row for row in hold_out.rows(attacker, successes))


def readings_of(release: Release, workload: Workload) -> Readings | None:
    if (kept := getattr(release.output, "measurements", None)) is None:
        return None
    # An attacker does not mind that clipped counts are not quite unbiased.
    return margins_from(workload.schema, kept.arrays() | {"is_clipped": False}).unbiased


def ceiling(guarantee: Guarantee) -> float | None:
    """No attack's expected advantage passes the total variation between releases with and without
    a unit. Exact totals show who is in the data, so there is then no such bound."""
    epsilon, delta, rho = guarantee.epsilon, guarantee.delta, guarantee.rho
    if epsilon is None or delta is None or rho is None or guarantee.exact_totals:
        return None
    return 2 * best_guess(epsilon, delta, rho) - 1 if guarantee.ledger else 0.0


def _sweep(plan: StudyPlan, batch: Batch) -> list[tuple[float | None, Mechanism]]:
    mechanism = plan.mechanisms[batch.mechanism]
    if mechanism.uses_epsilon:
        return [(batch.epsilon, mechanism)]
    return [*plan.study.sweep(batch.mechanism).items()] or [(None, mechanism)]
