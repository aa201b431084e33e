"""What the Snakefile needs from the library."""

import fcntl
import hashlib
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from popbench.config.loading import parse_config
from popbench.errors import PopbenchError
from popbench.io.files import write_text
from popbench.study.graph import Graph

_STATE = Path(".snakemake") / "popbench"


def stored_config(config: dict[str, Any]) -> Path:
    """The config as a JSON file named by its contents, so that a running study's never changes."""
    text = json.dumps(config, default=str)
    path = _STATE / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        write_text(path, text)
    return path


class Launch(Graph):
    """A checked study, and the shell command that runs one of its jobs."""

    def __init__(self, config: dict[str, Any], origin: str) -> None:
        super().__init__(parse_config(config, origin))
        self.check_inputs()
        config_file = stored_config(config)
        self._faults = faults_file(config_file)
        job = [sys.executable, "-P", "-m", "popbench.study.job", str(config_file)]
        self.command = shlex.join(job)

    @contextmanager
    def sole_run(self) -> Iterator[None]:
        """Hold the results folder against other runs, for as long as this process lives."""
        name = hashlib.sha256(bytes(self.plan.results.resolve())).hexdigest()[:16]
        with open(_STATE / f"{name}.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PopbenchError(
                    f"Another run is writing to {self.plan.results}. Wait for it to end, or "
                    "choose another folder with `--config results_dir=FOLDER`."
                ) from None
            yield

    def announce(self) -> None:
        self._faults.unlink(missing_ok=True)

    def repeat_faults(self) -> None:
        """Snakemake buries a failed job's message under its own, so say it again, last."""
        if self._faults.exists():
            first = self._faults.read_text(encoding="utf-8").split("\0")[0]
            print(f"\npopbench: {first}\n", file=sys.stderr)


def faults_file(config_file: Path) -> Path:
    return config_file.with_suffix(".faults")


def launch(config: dict[str, Any], origin: str) -> Launch:
    """Ends the process with a plain message where the config is at fault."""
    try:
        return Launch(config, origin)
    except PopbenchError as error:
        sys.exit(f"popbench: {error}")
