"""Run one job of a study. The Snakemake rules call this module."""

import argparse
import signal
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from popbench.errors import PopbenchError
from popbench.exits import guarded, missing_package
from popbench.usage import collect_garbage_rarely, limit_threads

if TYPE_CHECKING:
    from popbench.study.graph import Job, Receipts
    from popbench.study.plan import StudyPlan

# Their messages need no traceback.
_PLAIN = (PopbenchError, OSError, MemoryError, ModuleNotFoundError)
_STOPPED = {128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}


def run_job(config_file: Path, rule: str, key: str, fingerprint: str, died: int | None) -> None:
    from popbench.config.loading import parse_config
    from popbench.io.files import read_json, write_text
    from popbench.study.faults import note_fault
    from popbench.study.graph import Graph, Receipts

    graph = Graph(parse_config(read_json(config_file), config_file))
    plan, job = graph.plan, graph.jobs[rule, key]
    receipts = Receipts(plan, config_file.parent)
    try:
        if job.batches:
            return _run_batches(plan, job, receipts, config_file, fingerprint, died)
        receipts.file(job).unlink(missing_ok=True)
        made_from = receipts.text(job, fingerprint)
        import_module(job.module).run(plan, *job.arguments)
        write_text(receipts.file(job), made_from)
    except Exception as error:
        note_fault(config_file, _reason(error))
        raise


def _run_batches(
    plan: "StudyPlan",
    job: "Job",
    receipts: "Receipts",
    config_file: Path,
    fingerprint: str,
    died: int | None,
) -> None:
    """A failed batch leaves its reason in place of scores, and no receipt, so it is tried again."""
    from popbench.io.files import write_text
    from popbench.study.faults import note_fault, save_failure

    batches = receipts.stale_batches(job, fingerprint)
    if not batches and died is None:  # a job with nothing stale was forced
        batches = list(job.batches)
    for batch in batches:
        receipts.file(job, batch).unlink(missing_ok=True)
    since = 0.0
    for batch in batches:
        try:
            if died is not None:
                cause = "was killed, most likely for lack of memory"
                cause = cause if died == 128 + signal.SIGKILL else f"ended with exit code {died}"
                raise PopbenchError(f"Its process {cause}.")
            made_from = receipts.text(job, fingerprint)
            import_module(job.module).run(plan, batch, since)
            write_text(receipts.file(job, batch), made_from)
        except Exception as error:
            if not isinstance(error, _PLAIN):
                traceback.print_exc()
            reason = _reason(error)
            message = f"The mechanism '{batch.mechanism}' failed on '{batch.dataset}'. {reason}"
            print(f"popbench: {message}", file=sys.stderr)
            note_fault(config_file, message)
            save_failure(plan.scores(batch), reason)
        since = time.process_time()
    write_text(job.output, "".join(f"{plan.scores(batch)}\n" for batch in job.batches))


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    if isinstance(error, ModuleNotFoundError):
        return missing_package(error)
    return str(error) if isinstance(error, _PLAIN) else f"{type(error).__name__}: {error}"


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
    collect_garbage_rarely()
    arguments = (given.config, given.rule, given.key, given.fingerprint, given.died)
    return guarded(lambda: run_job(*arguments))


if __name__ == "__main__":
    sys.exit(main())
