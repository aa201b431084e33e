"""Private heatmaps: how far one can be trusted, and the map itself."""

from popbench.heatmaps.rendering import adjacency_of
from popbench.heatmaps.scores import score_map
from popbench.heatmaps.trials import heatmap_utility

__all__ = ["adjacency_of", "heatmap_utility", "score_map"]
