"""The transforms of Gating-ML 2.0: settings in `pipeline.yaml`, and functions of arrays.

Parameters that are left out are chosen from a cohort's data. Called on an array, a transform
has no cohort to look at and takes the customary values instead.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_validator

from cytolake.errors import suggest
from cytolake.settings import Settings

if TYPE_CHECKING:
    from cytolake.kernels.transforms import Curve, Curves

LN10 = math.log(10)
TOP, DECADES, WIDTH, COFACTOR = 262144.0, 4.5, 0.5, 5.0


def optional(**limits: Any) -> Any:
    """A field that may be left out, and is then not written either."""
    return Field(default=None, exclude_if=lambda value: value is None, **limits)


class BaseTransform(Settings):
    """A rising function that keeps NaN as NaN."""

    compresses: ClassVar[bool] = True
    """Whether it is meant for raw intensities, and would distort transformed ones."""

    def __call__(self, values: ArrayLike) -> np.ndarray:
        """Transform linear values of any shape and numeric type, giving float64."""
        from cytolake.kernels.transforms import as_floats, transform

        values = np.asarray(values)
        out = np.empty(values.shape)
        transform(as_floats(values).reshape(-1), out.reshape(-1), packed((self,)), 0)
        return out

    def __str__(self) -> str:
        parameters = self.model_dump()
        name = parameters.pop("name")
        listed = ", ".join(f"{key} {value:.10g}" for key, value in parameters.items())
        return f"{name} ({listed})" if listed else name

    @property
    def resolved(self) -> bool:
        """Whether no parameter remains to be chosen."""
        return all(value is not None for _, value in self)

    def curve(self) -> "Curve":
        raise NotImplementedError


class Biexponential(BaseTransform):
    """Linear around zero and logarithmic beyond: t maps to 1, and 0 to (w + a) / (m + a)."""

    name: str
    t: float | None = optional(gt=0)
    """The top of the linear scale."""
    w: float | None = optional(ge=0, le=10)
    """The decades on each side of zero that are nearly linear."""
    m: float | None = optional(gt=0, le=20)
    """The decades that the scale covers."""
    a: float = 0.0
    """Further decades of negative values."""

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if self.w is not None and self.m is not None and 2 * self.w > self.m:
            raise ValueError("w can be at most half of m")
        w, m = self.widths()
        if not -w <= self.a <= m - 2 * w:
            raise ValueError(f"a must lie between -w and m - 2w, here {-w:g} and {m - 2 * w:g}")
        return self

    def widths(self) -> tuple[float, float]:
        """w and m, with customary values for those left out."""
        m = self.m or max(DECADES, 2 * (self.w or 0) + self.a)
        return min(WIDTH, m / 4) if self.w is None else self.w, m

    def _curve(self, p: float = 0.0, k: float = 0.0) -> "Curve":
        from cytolake.kernels.transforms import TABULATED, Curve, Shape

        (w, m), shape = self.widths(), Shape(p, k)
        width = (self.t or TOP) / float(shape.value((m - w) * LN10))
        return Curve(
            TABULATED, width, 1 / ((m + self.a) * LN10), (w + self.a) / (m + self.a), shape
        )


class Logicle(Biexponential):
    """For fluorescence. The output is 1 at t, as in Gating-ML, and is not clipped."""

    name: Literal["logicle"] = "logicle"

    def curve(self) -> "Curve":
        # p solves 2 ln p = w ln 10 (1 + 1 / p), by an iteration that contracts for every w.
        half_width, p = self.widths()[0] * LN10 / 2, 1.0
        for _ in range(100):
            p = math.exp(half_width * (1 + 1 / p))
        return self._curve(p=p)


class Hyperlog(Biexponential):
    """Like logicle, with a linear term in place of its second exponential. 1 at t."""

    name: Literal["hyperlog"] = "hyperlog"
    w: float | None = optional(gt=0, le=10)
    """The decades on each side of zero that are nearly linear."""

    def curve(self) -> "Curve":
        w, _ = self.widths()
        return self._curve(k=10**w / (w * LN10))


class Arcsinh(BaseTransform):
    """asinh(x / cofactor); or, given t, m or a, Gating-ML's form, which is 1 at t."""

    name: Literal["arcsinh"] = "arcsinh"
    cofactor: float | None = optional(gt=0)
    """The value at which the scale turns from linear to logarithmic."""
    t: float | None = optional(gt=0)
    """The top of the linear scale."""
    m: float | None = optional(gt=0, le=20)
    """The decades that the scale covers."""
    a: float | None = optional(ge=0, le=20)
    """Further decades of negative values."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.cofactor is not None and self.in_decades:
            raise ValueError("give either cofactor, or t, m and a")
        return self

    @property
    def in_decades(self) -> bool:
        return (self.t, self.m, self.a) != (None, None, None)

    @property
    def resolved(self) -> bool:
        return self.cofactor is not None or (self.t is not None and self.m is not None)

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import TABULATED, Curve, Shape

        twice_sinh = Shape(p=1.0)
        if not self.in_decades:
            return Curve(TABULATED, (self.cofactor or COFACTOR) / 2, 1.0, 0.0, twice_sinh)
        m, a = self.m or DECADES, self.a or 0.0
        width = (self.t or TOP) / (2 * math.sinh(m * LN10))
        return Curve(TABULATED, width, 1 / ((m + a) * LN10), a / (m + a), twice_sinh)


class Log(BaseTransform):
    """1 + log10(x / t) / m. Zero gives minus infinity, and a negative value NaN."""

    name: Literal["log"] = "log"
    t: float | None = optional(gt=0)
    """The value that maps to 1."""
    m: float | None = optional(gt=0, le=20)
    """The decades between 0 and 1."""

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import LOGARITHMIC, Curve

        return Curve(LOGARITHMIC, self.t or TOP, 1 / ((self.m or DECADES) * LN10), 1.0)


class Linear(BaseTransform):
    """(x + a) / (t + a)."""

    compresses: ClassVar[bool] = False
    name: Literal["linear"] = "linear"
    t: float | None = optional(gt=0)
    """The value that maps to 1."""
    a: float = Field(default=0.0, ge=0)
    """Minus the value that maps to 0."""

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import LINEAR, Curve

        span = (self.t or TOP) + self.a
        return Curve(LINEAR, span, 1.0, self.a / span)


class NoTransform(BaseTransform):
    """Values stay as they are."""

    compresses: ClassVar[bool] = False
    name: Literal["none"] = "none"

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import LINEAR, Curve

        return Curve(LINEAR, 1.0, 1.0, 0.0)


@lru_cache(maxsize=32)
def packed(transforms: tuple[BaseTransform, ...]) -> "Curves":
    """Transforms as the kernels take them."""
    from cytolake.kernels.transforms import pack

    return pack([transform.curve() for transform in transforms])


Name = Literal["logicle", "arcsinh", "hyperlog", "log", "linear", "none"]
AnyTransform = Logicle | Arcsinh | Hyperlog | Log | Linear | NoTransform


def _spell_out(given: object) -> object:
    """Accept a bare name, and the capitals in which papers write T, W, M and A."""
    if isinstance(given, str):
        given = {"name": given}
    if not isinstance(given, dict):
        return given
    fields = {str(key).lower(): value for key, value in given.items()}
    name = fields["name"] = str(fields.get("name", "")).strip().lower()
    if name not in (names := get_args(Name)):
        raise ValueError(f"no transform has the name {name!r}. {suggest(name, names)}")
    return fields


Transform = Annotated[
    AnyTransform,
    Field(discriminator="name"),
    BeforeValidator(_spell_out, json_schema_input_type=Name | AnyTransform),
]
