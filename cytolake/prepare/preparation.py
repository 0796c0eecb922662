"""The `prepare:` block of `pipeline.yaml`."""

import os
from typing import Literal

from pydantic import Field, field_validator

from cytolake.errors import UsageError
from cytolake.prepare.projection import Projection
from cytolake.prepare.roles import instrument_role
from cytolake.prepare.spelling import marker_key
from cytolake.prepare.transforms import AnyTransform, Transform
from cytolake.settings import Settings

COMPENSATION_WORDS = ("file", "if-present", "none")


class Preparation(Settings):
    """How stored values become the events that are analysed. What is left out is chosen."""

    markers: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Markers or channels to analyse, in any plain spelling. Scatter joins when named here."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """The marker that a channel name, or another spelling, stands for."""
    stored_values: Literal["raw", "transformed", "unchecked"] | None = None
    """What the files hold. A sample that plainly differs is left out, unless `unchecked`."""
    compensation: str | None = None
    """`file` for each file's own matrix, `if-present` to allow files without, `none`, or a CSV."""
    transform: Transform | None = None
    """One transform for the whole cohort: logicle, arcsinh, hyperlog, log, linear or none."""
    marker_transforms: dict[str, Transform] = Field(default_factory=dict)
    """Exceptions to `transform`, such as the scale that makes scatter comparable."""
    sma: Projection | None = None
    """Project the markers to this many dimensions by spectral map analysis. Off by default."""

    @field_validator("markers", mode="before", json_schema_input_type=list[str] | str | None)
    @classmethod
    def _one_or_more(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @field_validator("compensation", mode="before")
    @classmethod
    def _as_keyword_or_address(cls, given: object) -> object:
        if isinstance(given, str) and given.strip().lower() in COMPENSATION_WORDS:
            return given.strip().lower()
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @property
    def matrix_address(self) -> str | None:
        """Where the user's own matrix is, if `compensation` names one."""
        return None if self.compensation in COMPENSATION_WORDS else self.compensation

    @property
    def resolved(self) -> bool:
        """Whether nothing remains to be chosen from events."""
        return (
            self.markers is not None
            and self.compensation is not None
            and all((t := self.transform_of(m)) is not None and t.resolved for m in self.markers)
            and (self.sma is None or self.sma.resolved)
        )

    @property
    def needs_raw_values(self) -> bool:
        """Whether it asks for what would distort values that are transformed already."""
        compresses = self.transform is not None and self.transform.compresses
        return compresses or self.compensation not in (None, "none", "if-present")

    def override_of(self, marker: str) -> AnyTransform | None:
        key = marker_key(marker)
        return next((t for m, t in self.marker_transforms.items() if marker_key(m) == key), None)

    def transform_of(self, marker: str) -> AnyTransform | None:
        """None while it is still to be chosen. Scatter and time need a scale of their own."""
        return self.override_of(marker) or (None if instrument_role(marker) else self.transform)

    def chosen_markers(self) -> tuple[str, ...]:
        if self.markers is None:
            raise UsageError("The markers are not chosen yet. Call `choose_markers` first.")
        return self.markers
