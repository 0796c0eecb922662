"""PeacoQC (Emmaneel et al. 2022), as the `peacoqc-rs` package implements it."""

from importlib import metadata

import numpy as np

from cytolake.cohort.events import Sample
from cytolake.errors import UsageError
from cytolake.quality.layout import Inapplicable

MOST_VALUES = 50_000_000
"""It needs all of a sample's prepared values at once."""


def installed_version() -> str:
    try:
        return metadata.version("peacoqc-rs")
    except metadata.PackageNotFoundError:
        raise UsageError(
            "`unstable: peacoqc` needs an extra package. Run `pip install 'cytolake[peacoqc]'`, "
            "or set `unstable: true`."
        ) from None


def unstable_events(sample: Sample) -> np.ndarray:
    """For each event of an ungated sample, whether PeacoQC rejects it."""
    import peacoqc
    import polars

    assert sample.recipe is not None
    if sample.size * len(sample.recipe.markers) > MOST_VALUES:
        raise Inapplicable(f"PeacoQC holds a sample in memory, up to {MOST_VALUES:,} values.")
    blocks = sample.open().all_blocks()
    values = np.concatenate([block.values.astype(np.float32) for block in blocks])
    finite = np.isfinite(values).all(axis=1)
    if not finite.any():
        raise Inapplicable("No event has a finite value in every marker.")
    columns = {f"m{number}": column[finite] for number, column in enumerate(values.T)}
    ranges = {name: (float(x.min()), float(x.max())) for name, x in columns.items()}
    try:
        result = peacoqc.run_qc(polars.DataFrame(columns), list(columns), ranges)
    except (RuntimeError, ValueError) as error:
        raise Inapplicable(f"PeacoQC could not judge it: {error}.") from error
    rejected = np.zeros(len(values), bool)
    rejected[finite] = np.logical_not(result.good_cells)
    return rejected
