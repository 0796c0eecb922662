"""Figures, findings and the HTML page."""

from cytolake.report.study import Study

__all__ = ["Study"]
