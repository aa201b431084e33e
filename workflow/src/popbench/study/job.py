"""Run one job of a study: `python -m popbench.study.job CONFIG THREADS STAGE KEY`."""

import os
import sys
from importlib import import_module
from pathlib import Path


def limit_threads(threads: int) -> None:
    """Must run before numpy, numba or JAX is imported."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    # XLA sizes its thread pools by NPROC.
    os.environ["NPROC"] = os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)


def run_job(config_file: Path, stage: str, key: str) -> None:
    from popbench.config.loading import parse_config
    from popbench.errors import PopbenchError
    from popbench.io.files import read_json
    from popbench.study.graph import STAGES, Graph
    from popbench.study.launch import faults_file

    graph = Graph(parse_config(read_json(config_file), config_file))
    module, _, function = STAGES[stage].partition(":")
    try:
        getattr(import_module(module), function)(graph.plan, *graph.jobs[stage, key].arguments)
    except (PopbenchError, OSError) as error:
        with open(faults_file(config_file), "a", encoding="utf-8") as faults:
            faults.write(f"{error}\0")
        raise


def main() -> int:
    from popbench.exits import guarded

    config_file, threads, stage, key = sys.argv[1:]
    limit_threads(int(threads))
    return guarded(lambda: run_job(Path(config_file), stage, key))


if __name__ == "__main__":
    sys.exit(main())
