"""Private heatmaps: how far one can be trusted, and the map itself."""

from popbench.heatmaps.geography.rendering import adjacency_of
from popbench.heatmaps.scoring.scores import score_map
from popbench.heatmaps.scoring.trials import heatmap_utility

__all__ = ["adjacency_of", "heatmap_utility", "score_map"]
