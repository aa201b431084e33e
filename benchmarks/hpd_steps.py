"""How HPD's fit to its noisy measurements depends on the steps in a round.

Run as `python -m benchmarks.hpd_steps`. It uses simulated data and never the true error.
"""

import time

import popbench
from popbench.config.loading import parse_config
from popbench.mechanisms.hpd import HPDFixed, HPDGen
from popbench.mechanisms.hpd.rounds import train
from popbench.privacy.noise import SeededNoise
from popbench.seeding import generator


def main() -> None:
    source = {"people_per_state": 200_000}
    study = parse_config({"datasets": {"sim_state": {"source": source}}}, "hpd_steps")
    population = popbench.load_population(study, "sim_state")
    workload, _ = popbench.random_workloads(population.schema, 3, 3196, generator("queries"))
    trials = [HPDFixed(steps=steps) for steps in (2, 5, 10)]
    trials += [HPDGen(steps=steps) for steps in (2, 5, 7)]
    for mechanism in trials:
        budget = popbench.Budget(1, 1 / 200_000**2)
        ledger = popbench.Ledger(budget, "zcdp", SeededNoise(generator("noise")))
        start = time.process_time()
        chances, evidence = train(
            population, workload, ledger, generator("fit"), mechanism.settings()
        )
        print(
            f"{mechanism.label}, {mechanism.steps} steps: mean squared residual "
            f"{evidence.misfit(chances):.2f} σ², {time.process_time() - start:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
