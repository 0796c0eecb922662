"""Distances between samples. Each metric plugs into the engine's tiles."""

from cytolake.metrics.matrix import distances

__all__ = ["distances"]
