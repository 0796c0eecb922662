"""Auditing the uniform draws that methods take for themselves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cytolake.audit.bounded.parts import UNDIVIDED
from cytolake.audit.transport.measuring import outcome
from cytolake.audit.transport.results import Auditing, TransportAudit
from cytolake.audit.transport.tallies import Draws, Ruler, Tally
from cytolake.audit.transport.verdict import judge
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.store.derived import Arrays


def audit_draws(
    cohort: Cohort, sizes: Mapping[str, int], settings: Auditing | None = None
) -> list[TransportAudit]:
    """An audit of `events.draw(size)` on prepared values, for each method that names its size.

    Samples that a method takes whole are not read, and such an audit lists no samples. A uniform
    draw's variance is known, so tail bounds take the place of replays.
    """
    usable, settings = cohort.census.usable, settings or Auditing()
    distinct = tuple(sorted(set(sizes.values())))
    larger = [name for name, events in usable.items() if distinct and events > distinct[0]]
    members = [replace(cohort.members[name], labels=None) for name in larger]
    measured = map_samples("Auditing draws", members, _UniformDraws(sizes=distinct))
    markers = {"markers": np.array(cohort.columns)}
    # The audits share one rate of false alarms.
    each = settings.model_copy(
        update={"false_alarms": settings.false_alarms / (len(distinct) or 1)}
    )
    return [
        judge(
            {
                name: _of_size(found, size) | markers
                for name, found in zip(larger, measured, strict=True)
                if usable[name] > size
            },
            UNDIVIDED,
            each,
            blind=True,
            name=method,
            sha256=None,
            sampling=None,
        ).model_copy(update={"settings": settings})
        for method, size in sizes.items()
    ]


def _of_size(found: Arrays, size: int) -> Arrays:
    prefix = f"{size} "
    return {key.removeprefix(prefix): found[key] for key in found if key.startswith(prefix)}


class _UniformDraws(Summary):
    name, version = "draw-audit", 2
    sizes: tuple[int, ...]
    """Rising."""

    def summarise(self, events: Events) -> Arrays:
        drawn = [events.draw(size).values for size in self.sizes]
        measured = measure_uniform((block.values for block in events.blocks()), drawn)
        return {
            f"{size} {name}": array
            for size, found in zip(self.sizes, measured, strict=True)
            for name, array in found.items()
        }


def measure_uniform(chunks: Iterable[np.ndarray], draws: Sequence[np.ndarray]) -> list[Arrays]:
    """Errors and scores of each draw, the largest last, from one pass over the full sample."""
    columns, weights = np.arange(draws[0].shape[1]), np.ones(1)
    # With no replay to be favoured over, a draw may place the bins itself.
    ruler = Ruler.of(draws[-1], np.zeros(len(draws[-1]), np.int16), weights)

    def tally(pieces: Iterable[np.ndarray], *, squares: bool = False) -> Tally:
        sums = Tally(ruler, weights, squares=squares)
        for values in pieces:
            sums.add(values, columns, np.zeros(len(values), np.int16))
        return sums

    full, parts = tally(chunks, squares=True), [tally([values]) for values in draws]
    return [outcome(full, part, Draws.of(part, 0), [part.usable], blind=True) for part in parts]
