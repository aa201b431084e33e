import os
import subprocess
import sys
from pathlib import Path

# A fresh process, in which numpy's is the only BLAS.
PROGRAM = """
import numpy as np, popbench, threadpoolctl
from builders import make_population, make_schema

def show():
    print(threadpoolctl.threadpool_info()[0]["num_threads"])

class Shown(popbench.SyntheticRecords):
    def answer(self, workload):
        show()

class Shows(popbench.Mechanism):
    def run(self, population, workload, ledger, rng):
        show()
        return Shown(population)

threadpoolctl.threadpool_limits(2)
population = make_population(make_schema())
workload = popbench.Workload(population.schema, ((),))
rng = np.random.default_rng(0)
popbench.make_release(Shows(), population, workload, popbench.Budget(1), rng).answer(workload)
show()
"""


def test_a_release_uses_one_thread_and_gives_the_others_back():
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    shown = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert shown.split() == ["1", "1", "2"]
