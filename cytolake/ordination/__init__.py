"""Maps of samples, and what explains them."""

from cytolake.kernels.valleys import positivity_threshold
from cytolake.ordination.explanation import explain
from cytolake.ordination.explanatory import components
from cytolake.ordination.maps import pcoa, place
from cytolake.ordination.outlying import outliers

__all__ = ["components", "explain", "outliers", "pcoa", "place", "positivity_threshold"]
