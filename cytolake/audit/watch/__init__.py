"""Watching a whole lake: its bytes, its bounded samples and its new batches, audit after audit."""
