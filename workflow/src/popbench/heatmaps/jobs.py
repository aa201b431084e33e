"""What the workflow's rules call."""

from pathlib import Path

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.outputs import write_heatmap
from popbench.heatmaps.presentation.release_maps import score_release_maps

__all__ = ["run_heatmap", "score_release_maps"]


def run_heatmap(name: str, config: HeatmapConfig, data_dir: str, seed: int, out_dir: Path) -> None:
    """A study's noise is seeded, so its maps are never for publication."""
    write_heatmap(config.located(data_dir), config.label or name, seed, Path(out_dir))
