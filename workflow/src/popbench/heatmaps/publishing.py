"""The one map that may leave: noise through the ledger, then post-processing only."""

from pathlib import Path

import numpy as np
import pandas as pd

from popbench.common.wording import in_full
from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.cells import Geography, MapData
from popbench.heatmaps.geography.rendering import Legend, Renderer
from popbench.heatmaps.inputs.baseline import MAP_FORMAT_VERSION, PublicLegend, tidy_edges
from popbench.heatmaps.presentation.drawing import band_labels, draw_maps
from popbench.heatmaps.scoring.trials import STEPS_PER_COUNT, noise_interval, rolling_mean
from popbench.io.files import sha256_of, write_json
from popbench.io.tables import write_table
from popbench.privacy.budget import Budget, NeighbourRelation
from popbench.privacy.guarantee import Guarantee, guarantee_of
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import NoiseSource, SecureNoise, SeededNoise
from popbench.progress import with_progress
from popbench.release.stored import GUARANTEE
from popbench.seeding import generator

FOLDER = "release"
SEEDED = "NOT FOR PUBLICATION: the noise is seeded, so the seed undoes it."


def check_baseline(baseline: PublicLegend, seed: int | None) -> None:
    if seed is None and not baseline.publishable:
        raise PopbenchError(
            "The `previous` release was seeded, so its legend is not for publication. "
            "Give a published release, or leave `previous` out."
        )


def noise_for(seed: int | None) -> NoiseSource:
    return SecureNoise() if seed is None else SeededNoise(generator("published map", seed))


def budget_of(data: MapData, config: HeatmapConfig) -> Budget:
    """Of all the periods together, since someone may be in every one."""
    assert config.publish is not None
    return Budget(config.publish * len(data.periods))


def measure(
    data: MapData, config: HeatmapConfig, noise: NoiseSource
) -> tuple[np.ndarray, Guarantee]:
    assert config.publish is not None
    relation = NeighbourRelation(config.unit, periods=len(data.periods))
    ledger = Ledger(budget_of(data, config), "pure", noise, relation)
    steps = np.rint(data.bounded).astype(np.int64) * STEPS_PER_COUNT
    noisy = [
        ledger.laplace(
            counts,
            config.publish,
            f"every cell's count in thousandths{f', {period}' if period else ''}",
            sensitivity=config.max_per_person * STEPS_PER_COUNT,
        ).counts
        for period, counts in zip(data.periods, steps, strict=True)
    ]
    notes = [
        f"The set of cells is treated as public. It comes from {data.geography.origin}.",
        "Settings that were chosen by looking at the confidential scores are not covered.",
        "Whether a map is made at all depends on the table: it is refused for an unreadable or "
        "blank value, a repeated cell, two spellings of one person, or no row on the map.",
    ]
    if len(data.periods) > 1:
        notes.append(f"The periods are public. Within one period, ε is {config.publish:g}.")
    if config.person:
        notes.append(
            f"All rows with one '{config.person}' are taken as one person, who adds at most "
            f"{config.max_per_person} to a period's counts."
        )
    elif config.counts_people:
        notes.append(
            "The table is declared to count each person at most once in a period: "
            "someone who is counted m times has m times the ε."
        )
    else:
        notes.append(
            f"The guarantee is for each {config.unit}, not each person: "
            "someone who is counted m times in a period has m times the ε."
        )
    if config.simulated:
        notes.append("The data is simulated.")
    return np.array(noisy) / STEPS_PER_COUNT, guarantee_of(ledger, noise, notes)


def picture_name(period: int, periods: int) -> str:
    return "map.png" if period == periods - 1 else f"map-{period + 1}.png"


def write(
    noisy: np.ndarray,
    guarantee: Guarantee,
    geography: Geography,
    periods: list[str],
    config: HeatmapConfig,
    baseline: PublicLegend,
    title: str,
    folder: Path,
) -> None:
    """Fill a scratch folder. Only public facts and released counts are at hand."""
    folder.mkdir()
    render = Renderer(geography.adjacency, config.smoothing, config.radius)
    values = [render(c) for c in (rolling_mean(noisy, config.window) if config.rolling else noisy)]
    legend = Legend(config.floor, baseline.edges or tidy_edges(values[0], config))
    colours = [legend.colour(period) for period in values]
    total = baseline.epsilon_before + guarantee.budget
    face = _face(geography, config, baseline.origin, total, render.smooths)
    warning = "" if guarantee.for_publication else SEEDED
    canvas = geography.canvas()
    for place in with_progress(range(len(periods)), "Drawing the periods"):
        path = folder / picture_name(place, len(periods))
        draw_maps(canvas, [(periods[place], colours[place])], legend, title, face, warning, path)
    table = {
        "period": np.repeat(periods, len(geography.cells)),
        "cell": np.tile(geography.cells, len(periods)),
        "noisy_count": noisy.ravel(),
        "value": np.concatenate(values).round(3),
        "band": np.array(band_labels(legend))[np.concatenate(colours) + 1],
    }
    write_table(pd.DataFrame(table), folder / "map.csv")
    record = {
        "format_version": MAP_FORMAT_VERSION,
        "title": title,
        "for_publication": guarantee.for_publication,
        "epsilon": config.publish,
        "total_epsilon": total,
        "unit": config.unit,
        "max_per_person": config.max_per_person,
        "periods": [name for name in periods if name],
        "floor": legend.floor,
        "legend": legend.edges.tolist(),
        "face": [warning, *face] if warning else face,
    }
    write_json(folder / "map.json", record)
    files = {path.name: sha256_of(path) for path in sorted(folder.iterdir())}
    write_json(folder / GUARANTEE, {**guarantee.to_json(), "files": files})


def _face(
    geography: Geography, config: HeatmapConfig, legend: str, total: float, smooths: bool
) -> list[str]:
    assert config.publish is not None
    privacy = f"Differential privacy: ε = {in_full(config.publish)} for each {config.unit}"
    if config.person:
        privacy += f", who adds at most {config.max_per_person:,} to the counts"
    if total > config.publish:
        privacy += f"; all releases of this series together spend ε = {in_full(total)}"
    interval = in_full(noise_interval(config.max_per_person / config.publish), 3)
    noise = f"Every count has random noise, within ±{interval} in 95% of cells."
    if config.rolling:
        noise += f" The map is the mean of the last {config.window} periods, or all there are."
    if smooths:
        noise += (
            f" Each cell is then blended with its neighbours "
            f"(weight {config.smoothing:g}, radius {config.radius})."
        )
    return [
        f"{privacy}.",
        f"Resolution: {geography.resolution}. The legend is {legend}.",
        noise,
        f"“No data” means a released value below the floor of {in_full(config.floor)}. "
        "It does not mean zero.",
    ]
