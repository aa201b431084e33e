"""The figures that every study draws. The workflow reads this without importing matplotlib."""

FIGURES = ("fig1", "fig2", "fig3", "fig4", "fig5")
