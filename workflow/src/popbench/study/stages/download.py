"""The job that fetches one Census file."""

from pathlib import Path

from popbench.config.dataset import BlocksSource, CensusSource
from popbench.datasets.acs.download import fetch_person_file, fetch_redistricting_zip
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan, path: Path, source: CensusSource | BlocksSource, state: str) -> None:
    # The Census's files never change, and one put here by hand may be the only copy.
    if not path.exists():
        fetch = fetch_redistricting_zip if isinstance(source, BlocksSource) else fetch_person_file
        fetch(plan.study.cache_dir, source.year, state, source.base_url)
