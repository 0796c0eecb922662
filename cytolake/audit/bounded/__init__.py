"""Bounded samples: drawn in the lake or acquired from files, and frozen with a manifest."""
