"""The words that are particular to maps."""

CONFIDENTIAL = "Confidential: computed from the true counts. Not for publication."
_METRICS = {
    "band": "band agreement",
    "spearman": "rank correlation",
    "empty": "empty-cell agreement",
    "coloured": "coloured-cell agreement",
}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or f"top-{metric.removeprefix('top_')} overlap"
