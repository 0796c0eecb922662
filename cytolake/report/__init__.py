"""A study's findings, figures and HTML page. Each figure function returns an Altair chart."""

from cytolake.report import figures
from cytolake.report.figures import arrows, coexpression, density, heatmap, samples, trajectories
from cytolake.report.figures.style import as_chart
from cytolake.report.page import write_report
from cytolake.report.sections import findings
from cytolake.report.study import Study

sample_map = as_chart(samples.sample_map)
explanatory_arrows = as_chart(arrows.explanatory_arrows)
log_odds_boxes = as_chart(coexpression.log_odds_boxes)
distance_heatmap = as_chart(heatmap.distance_heatmap)
density_plots = as_chart(density.density_plots)
composition_bars = as_chart(figures.composition.composition_bars)
population_ranges = as_chart(figures.composition.population_ranges)
enrichment_heatmap = as_chart(figures.composition.enrichment_heatmap)
population_graph = as_chart(figures.graphs.population_graph)
graph_series = as_chart(figures.graphs.graph_series)
comparison_graph = as_chart(figures.graphs.comparison_graph)
trajectory_lines = as_chart(trajectories.trajectory_lines)
interval_plot = figures.intervals.interval_plot
survival_curves = as_chart(figures.outcomes.survival_curves)
roc_curves = as_chart(figures.outcomes.roc_curves)

__all__ = [
    "Study",
    "comparison_graph",
    "composition_bars",
    "density_plots",
    "distance_heatmap",
    "enrichment_heatmap",
    "explanatory_arrows",
    "findings",
    "graph_series",
    "interval_plot",
    "log_odds_boxes",
    "population_graph",
    "population_ranges",
    "roc_curves",
    "sample_map",
    "survival_curves",
    "trajectory_lines",
    "write_report",
]
