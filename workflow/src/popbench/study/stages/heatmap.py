"""The job that scores and draws one private map."""

from popbench.heatmaps.jobs import run_heatmap
from popbench.io.files import atomic_path, slug
from popbench.study.plan import Plan


def run(plan: Plan, name: str) -> None:
    study = plan.study
    with atomic_path(plan.heatmaps / slug(name)) as folder:
        folder.mkdir()
        run_heatmap(name, study.heatmaps[name], study.data_dir, study.run.seed, folder)
