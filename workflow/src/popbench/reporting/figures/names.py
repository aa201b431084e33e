"""The figures that every study draws. The workflow reads this without importing matplotlib."""

FIGURES = (
    "headline",
    "accountings",
    "unknown_queries",
    "crossover",
    "by_level",
    "by_region_size",
    "risk",
    "fig1",
    "fig2",
    "fig3",
    "fig4",
    "fig5",
)
