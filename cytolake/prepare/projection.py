"""Spectral map analysis: principal axes of events that have each lost their own mean."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from cytolake.errors import InputError, UsageError
from cytolake.prepare.transforms import optional
from cytolake.settings import Settings

DECIMALS = 6


class SpectralMap(Settings):
    """A projection of the markers. Its centre and loadings are fitted once, then kept."""

    dimensions: int = Field(ge=1)
    """How many axes to keep: fewer than there are markers."""
    centre: dict[str, float] | None = optional()
    """Each marker's pooled mean, after every event has lost its own mean."""
    loadings: dict[str, tuple[float, ...]] | None = optional()
    """Each marker's weight on each axis."""

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        centre, loadings = self.centre or {}, self.loadings or {}
        if set(centre) != set(loadings) or any(
            len(r) != self.dimensions for r in loadings.values()
        ):
            raise ValueError("centre and loadings do not fit the dimensions; remove both to refit")
        return self

    @property
    def resolved(self) -> bool:
        return bool(self.loadings)

    def arrays(self, markers: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The (p,) centre and the (dimensions, p) loadings, in the order of `markers`."""
        if not self.centre or not self.loadings or set(self.loadings) != set(markers):
            raise UsageError(
                "The SMA projection was fitted on other markers. "
                f"Write `sma: {self.dimensions}` to fit it again."
            )
        loadings = np.array([self.loadings[marker] for marker in markers])
        return np.array([self.centre[marker] for marker in markers]), loadings.T.copy()


def fit(events: np.ndarray, markers: Sequence[str], dimensions: int) -> tuple[SpectralMap, float]:
    """The map of (n, p) pooled events, and the share of their variance that it keeps."""
    if dimensions >= len(markers):
        raise UsageError(
            f"SMA needs more markers than dimensions, but {dimensions} were asked of "
            f"{len(markers)}. Lower `sma`, or analyse more markers."
        )
    events = events[np.isfinite(events).all(axis=1)]
    profiles = events - events.mean(axis=1, keepdims=True)
    if len(profiles) <= dimensions or not np.ptp(profiles, axis=0).any():
        raise InputError("Too few distinct, complete events to fit SMA on. Remove `sma`.")
    centre = profiles.mean(axis=0)
    deviations = profiles - centre
    # einsum, unlike BLAS, sums in one order for any number of threads.
    variances, axes = np.linalg.eigh(np.einsum("ni,nj->ij", deviations, deviations))
    axes = axes[:, ::-1][:, :dimensions]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dimensions)])
    fitted = SpectralMap(
        dimensions=dimensions,
        centre=dict(zip(markers, centre.round(DECIMALS).tolist(), strict=True)),
        loadings=dict(zip(markers, map(tuple, axes.round(DECIMALS).tolist()), strict=True)),
    )
    return fitted, float(variances[-dimensions:].sum() / variances.sum())


def _from_number(given: object) -> object:
    return {"dimensions": given} if type(given) is int else given


Projection = Annotated[
    SpectralMap, BeforeValidator(_from_number, json_schema_input_type=int | SpectralMap)
]
