"""The job that scores every release as a map of one query."""

from popbench.common.style import dashes
from popbench.heatmaps.presentation.release_maps import score_release_maps
from popbench.io.files import atomic_path, read_json
from popbench.study.plan import StudyPlan


def run(plan: StudyPlan) -> None:
    study = read_json(plan.tables / "study.json")
    mechanisms = study["mechanisms"]
    labels = {
        "datasets": {name: dataset["label"] for name, dataset in study["datasets"].items()},
        "mechanisms": {
            name: entry["label"] + (" (no guarantee)" if entry["accounting"] == "none" else "")
            for name, entry in mechanisms.items()
        },
        "kinds": {name: entry["kind"] for name, entry in mechanisms.items()},
        "dashes": {
            name: dashes(baseline=entry["baseline"], guaranteed=entry["accounting"] != "none")
            for name, entry in mechanisms.items()
        },
    }
    with atomic_path(plan.release_maps) as folder:
        folder.mkdir()
        score_release_maps(plan.tables / "map_answers.csv", labels, folder)
