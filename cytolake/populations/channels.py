"""The columns that a labeller reads: stored ones, such as labels, or a few of the markers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.tubes import MergedEvents
from cytolake.errors import UsageError, suggest
from cytolake.formats.recording import Channel
from cytolake.prepare import Recipe
from cytolake.prepare.spelling import plain_key


def stored_channels(cohort: Cohort) -> dict[str, Sequence[Channel]]:
    """The stored columns of each usable sample. Those of arrays are their markers."""
    if any(isinstance(member.stored, MergedEvents) for member in cohort.members.values()):
        raise UsageError(
            "Merged tubes keep only their markers, not their columns of labels. Label them with "
            "phenotypes or clusters, or analyse the tubes apart."
        )
    markers = tuple(map(Channel, cohort.markers))
    return {
        name: cohort.headers[name].channels if cohort.headers else markers for name in cohort.usable
    }


def find_column(wanted: str, channels: Sequence[Channel]) -> int | None:
    """The place of a column: by its exact name, then by a plain spelling, then by `$PnS`."""
    names = [channel.name for channel in channels]
    if wanted in names:
        return names.index(wanted)
    keys = [plain_key(text) for text in (*names, *(c.marker or "" for c in channels))]
    key = plain_key(wanted)
    return keys.index(key) % len(names) if key and key in keys else None


def lacking(wanted: str, channels: Sequence[Channel]) -> str:
    return f"It has no column {wanted!r}. {suggest(wanted, (c.name for c in channels))}"


def only(recipe: Recipe, places: Sequence[int]) -> Recipe:
    """The recipe for some of an unprojected recipe's markers."""
    weights = recipe.weights.take(places, axis=0)
    needed = np.flatnonzero(weights.any(axis=0))
    return replace(
        recipe,
        markers=tuple(recipe.markers[place] for place in places),
        transforms=tuple(recipe.transforms[place] for place in places),
        sources=recipe.sources.take(needed),
        rates=recipe.rates.take(needed),
        weights=weights.take(needed, axis=1),
    )
