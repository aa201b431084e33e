"""The job that fetches one Census file."""

from pathlib import Path

from popbench.config.dataset import CensusSource
from popbench.datasets.acs.download import fetch_person_file
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan, path: Path, source: CensusSource, state: str) -> None:
    # The Census's files never change, and one put here by hand may be the only copy.
    if not path.exists():
        fetch_person_file(plan.study.cache_dir, source.year, state, source.base_url)
