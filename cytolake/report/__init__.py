"""A study's findings, figures and HTML page. Each figure function returns an Altair chart."""

from cytolake.report.figures import arrows, coexpression, heatmap, samples
from cytolake.report.figures.style import as_chart
from cytolake.report.page import write_report
from cytolake.report.study import Study
from cytolake.report.summary import findings

sample_map = as_chart(samples.sample_map)
explanatory_arrows = as_chart(arrows.explanatory_arrows)
log_odds_boxes = as_chart(coexpression.log_odds_boxes)
distance_heatmap = as_chart(heatmap.distance_heatmap)

__all__ = [
    "Study",
    "distance_heatmap",
    "explanatory_arrows",
    "findings",
    "log_odds_boxes",
    "sample_map",
    "write_report",
]
