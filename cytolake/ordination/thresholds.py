"""Where a marker's negative events end and its positive ones begin."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

_BINS = 400


def positivity_threshold(values: np.ndarray) -> tuple[float, str]:
    """The level above which an event is positive, and a few words on how it was found.

    `values` are one marker's prepared events (n,), pooled over the cohort.
    """
    values = np.asarray(values, dtype=np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, "no values"
    low, high = np.quantile(values, [0.001, 0.9995])
    if low == high:
        return float(high), "constant"
    counts, edges = np.histogram(values, _BINS, (low, high))
    centres = (edges[:-1] + edges[1:]) / 2
    density = gaussian_filter1d(counts.astype(float), _BINS / 50)
    rim = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    deep = (density < 0.8 * rim) & (np.cumsum(counts) > 0.03 * len(values))
    if deep.any():
        start = int(deep.argmax())
        end = start + int((~deep[start:]).argmax())
        return float(centres[start + density[start:end].argmin()]), "the valley between two peaks"
    return float(np.median(values)), "one peak, split at its median"
