"""The `quality:` block of `pipeline.yaml`."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cytolake.gating.typed import TypedGate
from cytolake.prepare.transforms import optional
from cytolake.settings import Settings

Mask = Literal["unstable", "margins", "doublets", "gate"]
MASKS: tuple[Mask, ...] = get_args(Mask)
"""In the order in which an event that fails several is counted."""


def _is_off(given: object) -> bool:
    return given is False or (isinstance(given, str) and given.strip().lower() in ("none", "off"))


def _switch(variant: str) -> BeforeValidator:
    def read(given: object) -> object:
        word = str(given).strip().lower()
        meanings = {"true": True, "on": True, "yes": True, "no": False, "false": False}
        if given is None:
            raise ValueError("write true or false after it")
        if not (_is_off(given) or word in meanings or word == variant):
            raise ValueError(f"expected true, false or {variant}")
        return variant if word == variant else meanings.get(word, False)

    return BeforeValidator(read)


def _masks_named(given: object) -> object:
    if not isinstance(given, str | list | tuple):
        return given
    words = [str(word).strip().lower() for word in ([given] if isinstance(given, str) else given)]
    return MASKS if "all" in words else words


class QualitySettings(Settings):
    """Which events are masked, and whether samples are checked. `none` switches all of it off."""

    unstable: Annotated[bool | Literal["peacoqc"], _switch("peacoqc")] = True
    """Mask clogs and bursts: stretches of the acquisition in which the signal jumps."""
    margins: Annotated[bool | Literal["all"], _switch("all")] = True
    """Mask events at a detector's upper limit; `all` includes scatter and crowded limits."""
    doublets: Annotated[bool | Literal["plain"], _switch("plain")] = True
    """Mask doublets by FSC-A / FSC-H; `plain` drops the allowances that protect large cells."""
    gate: Annotated[TypedGate | str | None, Field(union_mode="left_to_right")] = optional()
    """The events to keep, such as live cells: a typed gate, or a population of a label set."""
    unmasked: dict[str, tuple[Mask, ...]] = Field(default_factory=dict)
    """For a sample's id, the masks that are switched off for it alone, or `all`."""
    checks: bool = True
    """Look for samples with few events, a faulty channel or a likely compensation error."""

    @model_validator(mode="before")
    @classmethod
    def _as_word(cls, given: object) -> object:
        if _is_off(given):
            return dict.fromkeys(["unstable", "margins", "doublets", "checks"], False)
        return {} if given is None or given is True else given

    @field_validator("gate", mode="before")
    @classmethod
    def _named(cls, given: object) -> object:
        if isinstance(given, dict):
            if given.get("quadrants") or given.get("parent"):
                raise ValueError("give one shape, or make a label set and name its population")
            return {"name": "gate"} | given
        return None if _is_off(given) else given

    @field_validator("unmasked", mode="before")
    @classmethod
    def _as_lists(cls, given: Any) -> object:
        if given is None:
            return {}
        if isinstance(given, str):
            return {given: MASKS}
        if isinstance(given, list | tuple):
            return dict.fromkeys(map(str, given), MASKS)
        if not isinstance(given, dict):
            return given
        return {sample: _masks_named(masks) for sample, masks in given.items()}

    @property
    def masks(self) -> list[Mask]:
        """Those that are switched on."""
        return [mask for mask in MASKS if getattr(self, mask)]
