"""`pipeline.yaml`: what it may say, how its defaults are resolved, and how it is run."""

from cytolake.pipeline.analysis import analyze
from cytolake.pipeline.running import run

__all__ = ["analyze", "run"]
