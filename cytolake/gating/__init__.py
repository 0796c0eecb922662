"""Hierarchies of gates: their models, their files, and their verdict on a chunk. No Dask."""
