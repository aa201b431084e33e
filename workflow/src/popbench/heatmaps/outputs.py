"""Score one map and fill a folder with the results."""

import os
import tempfile
from pathlib import Path
from typing import Any

from popbench.common.wording import in_full
from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.inputs.baseline import baseline_of
from popbench.heatmaps.inputs.reading import read_map
from popbench.heatmaps.presentation import charts
from popbench.heatmaps.presentation.drawing import draw_maps
from popbench.heatmaps.presentation.findings import findings, tables
from popbench.heatmaps.presentation.summary import NOTICE, write_summary
from popbench.heatmaps.release import publishing
from popbench.heatmaps.scoring.analysis import Analysis, analyse
from popbench.heatmaps.scoring.sweeps import CURRENT
from popbench.heatmaps.wording import CONFIDENTIAL
from popbench.io.tables import write_table

_FILES = (
    *("utility.csv", "overlap.csv", "sweeps.csv", "stability.csv"),
    *("comparison.png", "scores.png", "sweeps.png", "summary.json", NOTICE),
)


def write_heatmap(config: HeatmapConfig, title: str, seed: int | None, out: Path) -> dict[str, Any]:
    """Returns the summary. Without a seed, the published map gets secure noise."""
    if config.simulated and "simulated" not in title.lower():
        title += " (simulated data)"
    baseline = baseline_of(config)
    _check_folder(config, out)
    if config.publish:
        publishing.check_can_publish(out / publishing.FOLDER, baseline, seed)
    data = read_map(config)
    out.mkdir(parents=True, exist_ok=True)
    analysis = analyse(data, config.model_copy(update={"legend": baseline.edges or []}), seed or 0)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as name:
        scratch = Path(name)
        figures = _write_scores(analysis, title, scratch)
        if config.publish:
            figures[f"{publishing.FOLDER}/map.png"] = (
                f"The map for publication, at ε = {in_full(config.publish)}."
                if seed is None
                else "The map as it would be published. Its noise is seeded, so this copy is not."
            )
        summary = write_summary(scratch, title, findings(analysis), figures, tables(analysis))
        if config.publish:
            publishing.publish(data, config, baseline, title, seed, out / publishing.FOLDER)
        is_rerun = (out / NOTICE).exists()
        for file in _FILES:
            if (scratch / file).exists():
                os.replace(scratch / file, out / file)
            elif is_rerun:
                (out / file).unlink(missing_ok=True)
    return summary


def _check_folder(config: HeatmapConfig, out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise PopbenchError(f"{out} is a file. Give a folder as `--out`.")
    if any((folder / "guarantee.json").exists() for folder in (out, out.resolve().parent)):
        raise PopbenchError(
            f"{out} is in a release, which must hold nothing confidential. Choose another `--out`."
        )
    written = {(out / file).resolve() for file in _FILES}
    for path in config.input_files(""):
        if Path(path).resolve() in written:
            raise PopbenchError(f"{path} would be replaced by a result. Choose another `--out`.")


def _write_scores(analysis: Analysis, title: str, folder: Path) -> dict[str, str]:
    """Returns each figure's caption."""
    write_table(analysis.utility, folder / "utility.csv")
    write_table(analysis.overlap, folder / "overlap.csv")
    write_table(analysis.sweeps, folder / "sweeps.csv")
    if analysis.periods is not None:
        write_table(analysis.periods, folder / "stability.csv")
    _draw_comparison(analysis, title, folder / "comparison.png")
    charts.draw_scores(analysis.utility, analysis.overlap, title, folder / "scores.png")
    at_focus = f"at ε = {in_full(analysis.focus)}"
    figures = {
        "comparison.png": f"The truth and one trial release {at_focus}, on one legend.",
        "scores.png": "Hotspot overlap for each length of list, beside chance, and every score "
        "against ε. Shading is the 95% interval of the mean.",
    }
    if (analysis.sweeps["setting"] != CURRENT).any():
        top = analysis.trial.config.metrics[0]
        charts.draw_sweeps(analysis.sweeps, top, title, folder / "sweeps.png")
        figures["sweeps.png"] = f"Scores {at_focus}, with one setting changed at a time."
    return figures


def _draw_comparison(analysis: Analysis, title: str, path: Path) -> None:
    trial, geography = analysis.trial, analysis.data.geography
    legend = trial.legend.for_display()
    views = {
        "Raw truth": trial.references["total"],
        f"A trial release at ε = {in_full(analysis.focus)}": next(trial.releases(analysis.focus)),
    }
    panels = [(heading, legend.colour(view.values)) for heading, view in views.items()]
    note = f"Resolution: {geography.resolution}."
    if trial.render.smooths:
        note += f" The release is smoothed with weight {trial.config.smoothing:g}."
    if period := analysis.data.periods[-1]:
        note += f" Period: {period}."
    draw_maps(geography.canvas(), panels, legend, title, [note], CONFIDENTIAL, path)
