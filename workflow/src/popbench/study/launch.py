"""What the Snakefile needs from the library."""

import fcntl
import hashlib
import json
import os
import shlex
import sys
from pathlib import Path
from typing import IO, Any

from popbench.config.loading import parse_config
from popbench.errors import PopbenchError
from popbench.io.files import write_text
from popbench.study.faults import faults_file, noted_faults
from popbench.study.graph import Graph, Job
from popbench.study.preflight import check_study
from popbench.study.receipts import Receipts

_STATE = Path(".snakemake") / "popbench"
# Set by `popbench run`, which has checked the study and holds the lock for its Snakemake.
SUPERVISED = "POPBENCH_SUPERVISED"


class Launch(Graph):
    """A study about to run."""

    def __init__(self, config: dict[str, Any], origin: str) -> None:
        super().__init__(parse_config(config, origin))
        # Named by its contents, so that a running study's never changes.
        text = json.dumps(config, default=str)
        self.config_file = _STATE / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
        if not self.config_file.exists():
            write_text(self.config_file, text)
        self.receipts = Receipts(self.plan, _STATE)

    def command(self, job: Job, threads: int, python: str = sys.executable) -> str:
        options = {"key": job.key, "config": self.config_file, "fingerprint": job.fingerprint}
        words = [f"--{name}={value}" for name, value in {**options, "threads": threads}.items()]
        return shlex.join([python, "-P", "-u", "-m", "popbench.study.job", job.rule, *words])

    def lock(self) -> IO[str]:
        """Hold the results folder against other runs, until the returned file is closed."""
        self.plan.state.mkdir(parents=True, exist_ok=True)
        # Opened to append, since a shared file system locks only what is open for writing.
        held = open(self.plan.state / "lock", "a")  # noqa: SIM115
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held.close()
            raise PopbenchError(
                f"Another run is writing to {self.plan.results}. Wait for it to end, or "
                "choose another folder with `--config results_dir=FOLDER`."
            ) from None
        return held

    def start(self) -> None:
        if SUPERVISED not in os.environ:
            try:
                self._held = self.lock()
            except PopbenchError as error:
                sys.exit(f"popbench: {error}")
        faults_file(self.config_file).unlink(missing_ok=True)

    def repeat_faults(self) -> None:
        """Snakemake buries a failed job's message under its own, so say it again, last."""
        for fault in noted_faults(self.config_file)[-1:]:
            print(f"\npopbench: {fault}\n", file=sys.stderr)

    def finish(self) -> None:
        """A run in which a mechanism failed has results, but it is no success."""
        if faults := noted_faults(self.config_file)[:5]:
            sys.exit(
                "".join(f"\npopbench: {fault}" for fault in faults)
                + f"\nThe other results are in {self.plan.results}, marked as incomplete. "
                "Running again repeats only what failed."
            )


def launch(config: dict[str, Any], origin: str, check: bool = True) -> Launch:
    """Ends the process with a plain message where the config is at fault."""
    try:
        study = Launch(config, origin)
        if check and SUPERVISED not in os.environ:
            check_study(study)
        return study
    except PopbenchError as error:
        sys.exit(f"popbench: {error}")
