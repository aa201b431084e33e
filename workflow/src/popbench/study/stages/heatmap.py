"""The job that scores and draws one private map."""

from popbench.heatmaps.outputs import write_heatmap
from popbench.io.files import atomic_path, slug
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan, name: str) -> None:
    """A study's noise is seeded, so its maps are never for publication."""
    study = plan.study
    config = study.heatmaps[name].located(study.data_dir)
    with atomic_path(plan.heatmaps / slug(name)) as folder:
        folder.mkdir()
        write_heatmap(config, config.label or name, study.run.seed, folder)
