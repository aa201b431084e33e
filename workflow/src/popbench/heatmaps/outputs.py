"""Score one map and fill a folder with the results."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

from popbench.common.wording import in_full
from popbench.config.dataset import TotalBudgetConfig
from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps import publishing
from popbench.heatmaps.geography.cells import MapData
from popbench.heatmaps.inputs.baseline import PublicLegend, baseline_of
from popbench.heatmaps.inputs.reading import read_map
from popbench.heatmaps.presentation.drawing import CONFIDENTIAL, draw_maps, draw_scores, draw_sweeps
from popbench.heatmaps.presentation.findings import NOTICE, findings, tables, write_summary
from popbench.heatmaps.scoring.analysis import Analysis, analyse
from popbench.heatmaps.scoring.sweeps import CURRENT
from popbench.io.tables import write_table
from popbench.privacy.account import Account
from popbench.release.publication import new_folder

_FILES = (
    *("utility.csv", "overlap.csv", "sweeps.csv", "stability.csv"),
    *("comparison.png", "scores.png", "sweeps.png", "summary.json", NOTICE),
)


def write_heatmap(
    config: HeatmapConfig,
    title: str,
    seed: int | None,
    out: Path,
    total_budget: TotalBudgetConfig | None = None,
) -> list[str]:
    """Returns the findings, and any charge. Without a seed, the published map has secure noise."""
    if config.simulated and "simulated" not in title.lower():
        title += " (simulated data)"
    baseline = baseline_of(config)
    _check_folder(config, out)
    account = _account(total_budget, config, out) if total_budget else None
    if config.publish:
        publishing.check_baseline(baseline, seed)
    data = read_map(config)
    if account:
        account.check(publishing.budget_of(data, config), "pure")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as name:
        scratch, release = Path(name), out / publishing.FOLDER
        with new_folder(release) if config.publish else nullcontext() as folder:
            said = _write_analysis(data, config, baseline, title, seed, scratch)
            if folder:
                noisy, guarantee = publishing.measure(data, config, publishing.noise_for(seed))
                if account:
                    what = f"a map of {config.table}, to {release}"
                    said.append(account.charge(publishing.budget_of(data, config), guarantee, what))
                publishing.write(
                    noisy, guarantee, data.geography, data.periods, config, baseline, title, folder
                )
        is_rerun = (out / NOTICE).exists()
        for file in _FILES:
            if (scratch / file).exists():
                os.replace(scratch / file, out / file)
            elif is_rerun:
                (out / file).unlink(missing_ok=True)
    return said


def _account(total: TotalBudgetConfig, config: HeatmapConfig, out: Path) -> Account:
    if not config.publish:
        raise PopbenchError("`total_budget` needs `publish`, since scoring a map spends nothing.")
    if config.unit != "person":
        raise PopbenchError(
            f"`total_budget` adds up the cost to one person, but this map protects one "
            f"{config.unit}. Name the column `person`, or give `counts_people` if nobody is "
            "counted twice in a period."
        )
    results = [(out / name).resolve() for name in (*_FILES, publishing.FOLDER)]
    if any(map(Path(total.file).resolve().is_relative_to, results)):
        raise PopbenchError(
            f"{total.file}, the file of `total_budget`, would be among the results in {out}. "
            "Keep it in a place of its own."
        )
    return Account(total.file, total.epsilon)


def _write_analysis(
    data: MapData,
    config: HeatmapConfig,
    baseline: PublicLegend,
    title: str,
    seed: int | None,
    folder: Path,
) -> list[str]:
    """Returns the findings."""
    analysis = analyse(data, config.model_copy(update={"legend": baseline.edges or []}), seed or 0)
    figures = _write_scores(analysis, title, folder)
    if config.publish:
        figures[f"{publishing.FOLDER}/map.png"] = (
            f"The map for publication, at ε = {in_full(config.publish)}."
            if seed is None
            else "The map as it would be published. Its noise is seeded, so this copy is not."
        )
    found = findings(analysis)
    write_summary(folder, title, found, figures, tables(analysis))
    return found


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
    draw_scores(analysis.utility, analysis.overlap, title, folder / "scores.png")
    at_focus = f"at ε = {in_full(analysis.focus)}"
    figures = {
        "comparison.png": f"The truth and one trial release {at_focus}, on one legend.",
        "scores.png": "Hotspot overlap for each length of list, beside chance, and every score "
        "against ε. Shading is the 95% interval of the mean.",
    }
    if (analysis.sweeps["setting"] != CURRENT).any():
        top = analysis.trial.config.metrics[0]
        draw_sweeps(analysis.sweeps, top, title, folder / "sweeps.png")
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
