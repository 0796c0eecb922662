"""Two axes of a map, drawn to one scale so that distances and angles on paper are true."""

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.errors import UsageError, some
from cytolake.ordination.maps import coordinates_of
from cytolake.report.figures.style import Spec, layer, number

FIRST_AXES = ("LSC1", "LSC2")


def positions(space: xr.Dataset, axes: tuple[str, str]) -> pd.DataFrame:
    """Columns `x` and `y` by sample. A map of one axis lies on the line y = 0."""
    coordinates = coordinates_of(space).to_pandas()
    if len(axes) != 2 or (tuple(axes) != FIRST_AXES and not set(axes) <= set(coordinates)):
        raise UsageError(f"Choose two of this map's axes: {some(coordinates, 10)}.")
    return coordinates.reindex(columns=list(axes), fill_value=0.0).set_axis(["x", "y"], axis=1)


def axis_title(space: xr.Dataset, axis: str) -> str | None:
    if axis not in space["axis"].values:
        return None
    return f"{axis} ({space['share'].sel(axis=axis).item():.0%} of the variation)"


def arrowheads(tips: pd.DataFrame, towards: np.ndarray, **mark: object) -> Spec:
    """Triangles at the `x` and `y` of `tips`, pointing along the rows of `towards` (n, 2)."""
    return layer(
        tips.assign(angle=np.degrees(np.arctan2(towards[:, 0], towards[:, 1])) % 360),
        {"type": "point", "shape": "M0,-1L0.7,0.9L-0.7,0.9Z", "filled": True, **mark},
        x=number("x"),
        y=number("y"),
        angle=number("angle", scale=None),
    )


def segments(ends: pd.DataFrame, **mark: object) -> Spec:
    """Lines from `x`, `y` to `x2`, `y2`."""
    return layer(
        ends,
        {"type": "rule", **mark},
        x=number("x"),
        y=number("y"),
        x2={"field": "x2"},
        y2={"field": "y2"},
    )
