"""What went wrong in a run, kept for its last words and for the results."""

import zipfile
from pathlib import Path
from typing import Any

from popbench.io.files import atomic_path
from popbench.study.plan import StudyPlan

_FAILURE = "failure.txt"


def faults_file(config_file: Path) -> Path:
    return config_file.with_suffix(".faults")


def note_fault(config_file: Path, message: str) -> None:
    with open(faults_file(config_file), "a", encoding="utf-8") as faults:
        faults.write(f"{message}\0")


def noted_faults(config_file: Path) -> list[str]:
    file = faults_file(config_file)
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    return list(dict.fromkeys(text.split("\0")[:-1]))


def save_failure(scores: Path, reason: str) -> None:
    with atomic_path(scores) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_FAILURE, reason)


def failure_in(scores: Path) -> str | None:
    with zipfile.ZipFile(scores) as archive:
        return archive.read(_FAILURE).decode() if _FAILURE in archive.namelist() else None


def incomplete(plan: StudyPlan) -> list[dict[str, Any]]:
    """An entry for each mechanism that failed on a dataset, with its first reason."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for batch in plan.batches.values():
        if (reason := failure_in(plan.scores(batch))) is not None:
            first = {"dataset": batch.dataset, "mechanism": batch.mechanism, "reason": reason}
            entry = found.setdefault((batch.dataset, batch.mechanism), first)
            entry["missing_releases"] = entry.get("missing_releases", 0) + plan.releases_in(batch)
    return list(found.values())
