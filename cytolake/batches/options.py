"""The `normalise:` block of `pipeline.yaml`."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from cytolake.settings import Settings

_NEEDS = {
    "clusters": ("splines",),
    "percentiles": ("percentiles", "rescale"),
    **dict.fromkeys(["batch", "controls", "name"], ("splines", "percentiles")),
}
"""The methods that a setting means something to."""


class Normalisation(Settings):
    """How batch effects are taken out of prepared events. Stored events never change."""

    method: Literal["splines", "percentiles", "rescale"] = "splines"
    """`splines` matches each batch's quantiles within clusters, `percentiles` matches two of each
    marker's, and `rescale` sends two percentiles of every single sample to 0 and 1."""
    batch: str | None = None
    """The sheet's column that names each sample's batch. By default, the design's."""
    controls: str | None = None
    """A filter for the samples of one specimen that was run with every batch, such as
    "role == 'reference'". Without it, each batch is measured on its own samples."""
    keep_controls: bool = False
    """Whether those controls are analysed as samples too."""
    protect: tuple[str, ...] | None = None
    """Columns whose differences must survive. By default, the design's group and visit."""
    clusters: int | None = Field(default=None, ge=1, le=100)
    """For `splines`: the most kinds of cell that get curves of their own. By default, 16."""
    percentiles: tuple[float, float] | None = None
    """For `percentiles` and `rescale`. By default, 1 and 99."""
    name: str | None = None
    """Cohorts that differ in `where` share a model if they give it the same name."""

    @field_validator("protect", mode="before")
    @classmethod
    def _as_list(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for setting, methods in _NEEDS.items():
            if getattr(self, setting) is not None and self.method not in methods:
                raise ValueError(
                    f"`{setting}` has no effect on the method {self.method}. Remove it"
                )
        if self.percentiles and not 0 < self.percentiles[0] < 50 < self.percentiles[1] < 100:
            raise ValueError("give `percentiles` on either side of the median, as in [1, 99]")
        return self

    @property
    def cluster_count(self) -> int:
        return (self.clusters or 16) if self.method == "splines" else 1

    @property
    def knots(self) -> list[float]:
        """The percentiles that are matched."""
        if self.method == "splines":
            return np.arange(1.0, 100).tolist()
        return list(self.percentiles or (1.0, 99.0))
