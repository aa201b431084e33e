"""Which chart each figure's name stands for."""

from collections.abc import Callable
from dataclasses import replace

from popbench.reporting.figures import paper_charts, privacy_charts, risk_chart
from popbench.reporting.figures.charts import MOST_PANELS, Chart
from popbench.reporting.view import StudyView, Unsupported

# The title serves where the study cannot support the figure.
CHARTS: dict[str, tuple[str, Callable[[StudyView], Chart]]] = {
    "headline": ("Error at equal privacy", privacy_charts.headline),
    "accountings": ("Error under both accountings", privacy_charts.accountings),
    "unknown_queries": ("Error on unknown queries", privacy_charts.unknown_queries),
    "crossover": ("Where noisy tables lose to synthetic data", privacy_charts.crossover),
    "by_level": ("Error by level", privacy_charts.by_level),
    "by_region_size": ("Error by region size", privacy_charts.by_region_size),
    "risk": ("Error against risk", risk_chart.error_against_risk),
    "fig1": ("Figure 1. Accuracy on known and unknown queries", paper_charts.accuracy_in_and_out),
    "fig2": ("Figure 2. Error on known queries", paper_charts.error_against_epsilon),
    "fig3": ("Figure 3. Distribution of errors", paper_charts.error_distributions),
    "fig4": ("Figure 4. Two mechanisms, answer by answer", paper_charts.paired_differences),
    "fig5": ("Figure 5. Quality of synthetic records", paper_charts.synthetic_quality),
}


def chart(view: StudyView, name: str) -> Chart:
    """Where the study cannot support the figure, it has no panels and its caption says why."""
    title, build = CHARTS[name]
    try:
        built = build(view)
    except Unsupported as reason:
        return Chart(title, str(reason), [], 1, list(view.datasets))
    if len(built.panels) <= MOST_PANELS:
        return built
    note = f"Only the first {MOST_PANELS} of {len(built.panels)} panels fit; see the tables."
    return replace(built, panels=built.panels[:MOST_PANELS], notes=[*built.notes, note])
