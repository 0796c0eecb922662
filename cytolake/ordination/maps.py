"""Classical principal coordinates: a map of samples whose distances mimic the given ones."""

import warnings

import numpy as np
import xarray as xr
from scipy import linalg
from threadpoolctl import threadpool_limits

from cytolake.errors import CytolakeWarning, InputError, UsageError, counted, some

_ROUNDING = 1e-10
"""Eigenvalues below this fraction of the largest are rounding error."""


def pcoa(d: xr.Dataset, *, axes: int = 10) -> xr.Dataset:
    """Map the samples of `d["distance"]` (sample, other), raised to `d.attrs["map_power"]`.

    The result holds `coordinates` (sample, axis) on at most `axes` axes LSC1, LSC2, ..., and each
    axis's `eigenvalue` and `share` of all positive eigenvalues. `attrs["negative_share"]` is the
    part of the spectrum that no Euclidean map can show. Every axis points towards the sample that
    lies farthest along it.
    """
    if axes < 1:
        raise UsageError(f"A map needs at least one axis, not {axes}.")
    matrix = square_matrix(d)
    if len(matrix) < 2:
        raise InputError(f"A map needs at least 2 samples, and there is {len(matrix)}. Add more.")
    if not matrix.any():
        raise InputError(
            f"All {counted(len(matrix), 'sample')} are at distance 0, so there is nothing to map. "
            "Check that they are different files and that the chosen markers vary."
        )
    unconverged = int((~d["converged"]).sum()) // 2 if "converged" in d else 0
    if unconverged:
        message = f"The map rests on {counted(unconverged, 'distance')} that did not converge."
        warnings.warn(message, CytolakeWarning, stacklevel=2)
    power = float(d.attrs.get("map_power", 1))
    order = canonical_order(d, matrix)
    squared = matrix[np.ix_(order, order)] ** (2 * power)
    mean_square = squared.mean(axis=1)
    spectrum, vectors = _leading_eigenvectors(
        (mean_square[:, None] + mean_square - mean_square.mean() - squared) / 2, axes
    )
    eigenvalues = spectrum[: vectors.shape[1]]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(eigenvalues))])
    positive, negative = spectrum[spectrum > 0].sum(), np.abs(spectrum[spectrum < 0]).sum()
    back = np.argsort(order)
    return xr.Dataset(
        {
            "coordinates": (("sample", "axis"), (vectors * signs * np.sqrt(eigenvalues))[back]),
            "eigenvalue": ("axis", eigenvalues),
            "share": ("axis", eigenvalues / positive),
            "mean_square": ("sample", mean_square[back]),
        },
        coords={
            "sample": d["sample"].values,
            "axis": [f"LSC{number + 1}" for number in range(len(eigenvalues))],
        },
        attrs={
            "metric": d.attrs.get("metric", "distance"),
            "power": power,
            "unconverged_pairs": unconverged,
            "negative_share": float(negative / (positive + negative)),
        },
    )


def place(space: xr.Dataset, distances: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """Coordinates (sample, axis) of new samples on a map, which stays as it is.

    `distances` (sample, other) runs from each new sample to every sample of the map.
    """
    coordinates, mapped = coordinates_of(space).values, space["sample"].values
    if (metric := distances.attrs.get("metric")) not in (None, space.attrs["metric"]):
        raise UsageError(
            f"These are {metric} distances, and the map is of {space.attrs['metric']}. "
            "Measure the new samples as the map's were."
        )
    if isinstance(distances, xr.Dataset):
        distances = distances["distance"]
    if "sample" not in distances.dims:  # one was selected by its id
        distances = distances.expand_dims("sample")
    if missing := sorted(set(mapped) - set(distances["other"].values)):
        raise InputError(
            f"A new sample needs its distance to every sample on the map. Add: {some(missing)}."
        )
    values = distances.sel(other=mapped).transpose("sample", "other").values.astype(np.float64)
    _require_distances(values, distances["sample"].values)
    order = np.lexsort(coordinates.T)
    products = (space["mean_square"].values - values ** (2 * space.attrs["power"])) / 2
    with threadpool_limits(1):
        placed = products[:, order] @ coordinates[order] / space["eigenvalue"].values
    labels = {"sample": distances["sample"].values, "axis": space["axis"].values}
    return xr.DataArray(placed, dims=("sample", "axis"), coords=labels, name="coordinates")


def coordinates_of(space: xr.Dataset) -> xr.DataArray:
    if not isinstance(space, xr.Dataset) or "coordinates" not in space:
        raise UsageError("Expected a map. Make one from distances with `cytolake.pcoa`.")
    return space["coordinates"]


def square_matrix(d: xr.Dataset) -> np.ndarray:
    """The checked float64 distances of `d`, with the columns in the order of the rows."""
    if not isinstance(d, xr.Dataset) or "distance" not in d:
        raise UsageError("Expected the Dataset that `cytolake.distances` returns.")
    samples = d["sample"].values
    if missing := sorted(set(samples) - set(d["other"].values)):
        raise InputError(f"The distances lack columns for {some(missing)}. Select both dimensions.")
    matrix = d["distance"].sel(other=samples).transpose("sample", "other").values
    _require_distances(matrix, samples)
    if matrix.diagonal().any() or not np.allclose(matrix, matrix.T, rtol=1e-6, atol=0):
        raise InputError("Distances must be symmetric, and 0 from each sample to itself.")
    return matrix.astype(np.float64)


def canonical_order(d: xr.Dataset, matrix: np.ndarray) -> np.ndarray:
    """An order of the samples that follows from their content, not their names or places."""
    if "content" in d.coords:
        return np.argsort(d["content"].values, kind="stable")
    return np.lexsort(np.sort(matrix, axis=1).T)


def _require_distances(matrix: np.ndarray, samples: np.ndarray) -> None:
    wrong = ~(np.isfinite(matrix) & (matrix >= 0))
    if wrong.any():
        worst = samples[wrong.sum(axis=1) == wrong.sum(axis=1).max()]
        raise InputError(
            f"Some distances of {some(worst)} are missing, infinite or negative. "
            "Leave those samples out."
        )


def _leading_eigenvectors(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """All eigenvalues, largest first, and the vectors of the first `count` that are positive.

    `eigh` cannot give all values with few vectors, and calling it twice would repeat the
    reduction to tridiagonal form, which is nearly all of the work.
    """
    n = len(gram)
    with threadpool_limits(1):  # Rounding would follow the number of threads.
        work = int(linalg.lapack.dsytrd_lwork(n, lower=True)[0])
        reflectors, diagonal, beside, scales, _ = linalg.lapack.dsytrd(gram, lower=True, lwork=work)
        spectrum = linalg.eigvalsh_tridiagonal(diagonal, beside)[::-1]
        spectrum = np.where(np.abs(spectrum) > _ROUNDING * spectrum[0], spectrum, 0)
        count = min(count, int((spectrum > 0).sum()))
        vectors = linalg.eigh_tridiagonal(
            diagonal, beside, select="i", select_range=(n - count, n - 1)
        )[1]
        vectors[1:] = linalg.lapack.dormqr(
            "L", "N", reflectors[1:, :-1], scales, vectors[1:], lwork=64 * n
        )[0]
    return spectrum, vectors[:, ::-1]
