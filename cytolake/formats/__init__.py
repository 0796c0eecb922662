"""Files in and out: no Dask, and no knowledge of the lake."""
