"""Labels from a classifier: each event counts towards each class by its probability."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.errors import InputError, UsageError, some
from cytolake.populations.channels import find_column, lacking, stored_channels
from cytolake.populations.labeller import Labelled, Labeller, Scheme
from cytolake.prepare.spelling import marker_key
from cytolake.store.keys import digest
from cytolake.store.labels import Population

_ROUNDING = 1e-4
_ROUNDED_SUM = 0.05


def _named_as_they_are(given: object) -> object:
    return (
        {column: column for column in map(str, given)} if isinstance(given, list | tuple) else given
    )


class Probabilities(Labeller):
    """A population for each column of probabilities, which are used as weights.

    Example::

        cl.label(cohort, Probabilities(columns={"p_T": "T cells", "p_B": "B cells"}))
    """

    kind, version = "probabilities", 1
    tallies: ClassVar[dict[str, str]] = {
        "missing": "A probability is missing, so they count towards no population.",
        "excess": "Their probabilities add up to more than 1, so they count more than once.",
    }

    columns: Annotated[
        dict[str, str],
        Field(min_length=1),
        BeforeValidator(_named_as_they_are, json_schema_input_type=dict[str, str] | list[str]),
    ]
    """The population of each column. In a list, each column names its own."""

    def scheme(self, cohort: Cohort) -> Scheme:
        own = set(map(marker_key, self.columns))
        if cohort.headers and (taken := [m for m in cohort.markers if marker_key(m) in own]):
            rest = [marker for marker in cohort.markers if marker not in taken]
            raise UsageError(
                f"The probabilities in {some(taken)} are also analysed as markers. "
                f"Leave them out by setting `markers` to {rest}."
            )
        rules: dict[str, _Weights | str] = {}
        for sample, channels in stored_channels(cohort).items():
            places = {name: find_column(name, channels) for name in self.columns}
            numeric = {
                n: at for n, at in places.items() if at is not None and not channels[at].levels
            }
            if (wrong := next((name for name in places if name not in numeric), None)) is None:
                rules[sample] = _Weights(sample, numeric)
            elif places[wrong] is None:
                rules[sample] = lacking(wrong, channels)
            else:
                rules[sample] = f"Its column {wrong!r} holds text. Save it as numbers from 0 to 1."
        populations = tuple(Population(name=name) for name in self.columns.values())
        return Scheme(populations, rules, reads=())


@dataclass(frozen=True)
class _Weights:
    sample: str
    columns: dict[str, int]

    @property
    def key(self) -> str:
        return digest(list(self.columns.values()))

    def __call__(self, block: Block) -> Labelled:
        weights = block.stored.take(list(self.columns.values()), axis=1).astype(np.float32)
        missing = np.isnan(weights).any(axis=1)
        weights[missing] = 0
        if (wild := np.abs(weights - 0.5) > 0.5 + _ROUNDING).any():
            row, column = np.argwhere(wild)[0]
            raise InputError(
                f"{self.sample}: {list(self.columns)[column]!r} holds {weights[row, column]:g}, "
                "which is no probability. Save it from 0 to 1, not as a percentage or a score."
            )
        excess = weights.sum(axis=1) > 1 + _ROUNDED_SUM
        tallies = {"missing": int(missing.sum()), "excess": int(excess.sum())}
        return Labelled(weights.clip(0, 1), tallies)
