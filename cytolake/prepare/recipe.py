"""One sample's plan for turning stored values into prepared events."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cytolake.errors import InputError, UsageError, some
from cytolake.formats.recording import Header
from cytolake.prepare import scale
from cytolake.prepare.channels import ChannelInfo
from cytolake.prepare.compensation import Matrix, mixing
from cytolake.prepare.markers import describe
from cytolake.prepare.preparation import Preparation
from cytolake.prepare.rawness import State, state_of, telling_columns
from cytolake.prepare.spelling import marker_key
from cytolake.prepare.transforms import AnyTransform, packed

ALGORITHM = 1
"""Raise this when the same recipe would give other values."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """Scale, compensate, transform and project. Made by `make_recipe`."""

    markers: tuple[str, ...]
    compensated: str
    """How, in a few words."""
    channels: int
    sources: np.ndarray
    """(k,): the stored columns that the markers depend on."""
    rates: np.ndarray
    """(k,): see `scale.rate`."""
    weights: np.ndarray
    """(markers, k): gains and compensation together."""
    transforms: tuple[AnyTransform, ...]
    projection: tuple[np.ndarray, np.ndarray] | None
    """The centre and the loadings of SMA."""
    expects: State | None
    telling: tuple[int, ...]
    """The stored columns that show whether the sample is as expected."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of what `apply` returns."""
        if self.projection is None:
            return self.markers
        return tuple(f"SMA{axis + 1}" for axis in range(len(self.projection[1])))

    @cached_property
    def key(self) -> str:
        """A digest of what determines the values that `apply` returns; names do not."""
        arrays = (self.sources, self.rates, self.weights, *(self.projection or ()))
        described = {t: t.model_dump_json() for t in set(self.transforms)}
        parts = ALGORITHM, [a.shape for a in arrays], [described[t] for t in self.transforms]
        digest = hashlib.sha256(repr(parts).encode())
        for array in arrays:
            digest.update(array.astype("<f8").tobytes())
        return digest.hexdigest()

    def apply(
        self, stored: np.ndarray, adjust: Callable[[np.ndarray], None] | None = None
    ) -> np.ndarray:
        """(n, channels) stored values as (n, columns) float64. Rows do not affect each other.

        `adjust` changes the transformed markers in place, before any projection.
        """
        from cytolake.kernels.transforms import as_floats, prepare, project, read_only

        if stored.ndim != 2 or stored.shape[1] != self.channels:
            raise InputError(
                f"Expected events by {self.channels} channels, not the shape {stored.shape}. "
                "Pass all of the sample's stored channels."
            )
        events, curves = np.empty((len(stored), len(self.markers))), packed(self.transforms)
        sources, rates, weights = map(read_only, (self.sources, self.rates, self.weights))
        prepare(as_floats(stored), sources, rates, weights, curves, events)
        if adjust:
            adjust(events)
        if self.projection is None:
            return events
        scores = np.empty((len(stored), len(self.columns)))
        centre, loadings = map(read_only, self.projection)
        project(events, centre, loadings, scores)
        return scores

    def without_projection(self) -> "Recipe":
        """The recipe that stops at the markers."""
        return self if self.projection is None else replace(self, projection=None)


def make_recipe(header: Header, preparation: Preparation, matrix: Matrix | None = None) -> Recipe:
    """Plan one sample under a resolved preparation.

    `matrix` is the user's, or the sample's own `file` or `none`; None follows the preparation.
    """
    markers = preparation.chosen_markers()
    transforms = tuple(t for m in markers if (t := preparation.transform_of(m)) and t.resolved)
    if len(transforms) < len(markers) or preparation.compensation is None:
        raise UsageError("The preparation has settings still to be chosen. Call `resolve` first.")
    refuse_second_preparation(preparation)
    matrix = _select_matrix(header, preparation, matrix)
    infos = describe(header, preparation, matrix)
    places = locate(markers, infos)
    mixed = mixing(header, infos, places, matrix)
    sources = np.flatnonzero(mixed.weights.any(axis=0))
    channels = [header.channels[source] for source in sources]

    expects = preparation.stored_values
    if expects is None and (mixed.compensates or any(t.compresses for t in transforms)):
        expects = "raw"
    return Recipe(
        markers=markers,
        compensated="transformed already" if expects == "transformed" else mixed.how,
        channels=len(header.channels),
        sources=sources,
        rates=np.array([scale.rate(channel) for channel in channels]),
        weights=mixed.weights[:, sources] * [scale.factor(channel) for channel in channels],
        transforms=transforms,
        projection=preparation.sma.arrays(markers) if preparation.sma else None,
        expects=None if expects == "unchecked" else expects,
        telling=telling_columns(header, infos, places),
    )


def scale_conflict(recipe: Recipe, stored_block: np.ndarray) -> str | None:
    """Why a sample with these (n, channels) values does not belong in its cohort, if so."""
    found = recipe.expects and state_of(stored_block, recipe.telling, plainly=True)
    if found in (None, recipe.expects):
        return None
    return (
        f"Its values look {found}, but the analysis is set up for {recipe.expects} ones. "
        "Export it like the other samples, or set `stored_values: unchecked` if it is like them."
    )


def refuse_second_preparation(preparation: Preparation) -> None:
    """Transformed values are neither compensated nor transformed again."""
    if preparation.stored_values == "transformed" and preparation.needs_raw_values:
        raise UsageError(
            "The values are transformed already, so compensating or transforming them would "
            "distort them. Set `compensation` and `transform` to `none` or, if the values are "
            "in fact raw, set `stored_values: unchecked`."
        )


def locate(markers: Sequence[str], infos: Sequence[ChannelInfo]) -> list[int]:
    """The place of each marker among a sample's channels and unmixed dyes."""
    places = {info.key: place for place, info in enumerate(infos) if info.role != "detector"}
    if missing := [marker for marker in markers if marker_key(marker) not in places]:
        raise InputError(
            f"It lacks {some(missing, 12)}. If it has them under other names, give those in a "
            "panel sheet (--panel) or in `aliases`; otherwise take them out of `markers`."
        )
    return [places[marker_key(marker)] for marker in markers]


def _select_matrix(header: Header, preparation: Preparation, matrix: Matrix | None) -> Matrix:
    if preparation.stored_values == "transformed":
        return "none"
    if matrix is not None:
        return matrix
    if preparation.matrix_address:
        raise UsageError(f"Read the matrix in {preparation.compensation} and pass it as `matrix`.")
    optional = preparation.compensation == "if-present" and header.spillover is None
    return "none" if optional or preparation.compensation == "none" else "file"
