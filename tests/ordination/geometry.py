"""Distances between simulated samples that are points."""

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist


def distances(points, measure="euclidean", *, ids=None, **attrs):
    ids = [f"s{number:04d}" for number in range(len(points))] if ids is None else list(ids)
    return xr.Dataset(
        {"distance": (("sample", "other"), cdist(points, points, measure))},
        coords={"sample": ids, "other": ids},
        attrs=attrs,
    )


def marker_wise(points, markers, *, ids=None):
    """City-block distances with each marker's part, which is lazy as the EMD's is."""
    d = distances(points, "cityblock", ids=ids, metric="emd").assign_coords(marker=list(markers))
    values = xr.DataArray(points, dims=("sample", "marker")).chunk(sample=250)
    return d.assign(by_marker=np.abs(values - values.rename(sample="other")))
