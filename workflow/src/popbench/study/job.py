"""Run one job of a study. The Snakemake rules call this module."""

import argparse
import os
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path

from popbench.errors import PopbenchError
from popbench.exits import guarded

_STOPPED = {128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}


def limit_threads(threads: int) -> None:
    """Must run before numpy, numba or JAX is imported."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    # XLA sizes its thread pools by NPROC.
    os.environ["NPROC"] = os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)


def run_job(config_file: Path, rule: str, key: str, fingerprint: str, died: int | None) -> None:
    """A failed batch leaves its reason in place of scores, and no receipt, so it is tried again."""
    from popbench.config.loading import parse_config
    from popbench.io.files import read_json, write_text
    from popbench.study.faults import note_fault, save_failure
    from popbench.study.graph import Graph
    from popbench.study.receipts import Receipts

    graph = Graph(parse_config(read_json(config_file), config_file))
    plan, job = graph.plan, graph.jobs[rule, key]
    receipts = Receipts(plan, config_file.parent)
    try:
        receipts.file(job).unlink(missing_ok=True)
        if died is not None:
            cause = "was killed, most likely for lack of memory"
            cause = cause if died == 128 + signal.SIGKILL else f"ended with exit code {died}"
            raise PopbenchError(f"Its process {cause}.")
        made_from = receipts.text(job, fingerprint)
        import_module(job.module).run(plan, *job.arguments)
        write_text(receipts.file(job), made_from)
    except Exception as error:
        is_plain = isinstance(error, PopbenchError | OSError | MemoryError)
        reason = str(error) if is_plain else f"{type(error).__name__}: {error}"
        reason = "It ran out of memory." if isinstance(error, MemoryError) else reason
        if rule != "score":
            note_fault(config_file, reason)
            raise
        if not is_plain:
            traceback.print_exc()
        batch = plan.batches[key]
        message = f"The mechanism '{batch.mechanism}' failed on '{batch.dataset}'. {reason}"
        print(f"popbench: {message}", file=sys.stderr)
        note_fault(config_file, message)
        save_failure(plan.scores(batch), reason)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rule")
    parser.add_argument("--key", required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--fingerprint", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--died", type=int, help="note that the job ended with this exit code")
    given = parser.parse_args()
    if given.died in _STOPPED:
        return given.died
    limit_threads(given.threads)
    arguments = (given.config, given.rule, given.key, given.fingerprint, given.died)
    return guarded(lambda: run_job(*arguments))


if __name__ == "__main__":
    sys.exit(main())
