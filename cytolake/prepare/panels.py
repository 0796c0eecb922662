"""The panels in a cohort, and which of them are analysed together."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cytolake.errors import counted, some
from cytolake.formats.recording import Header
from cytolake.prepare.channels import NO_ALIASES, default_markers, describe_channels
from cytolake.prepare.compensation import Matrices, matrix_for, matrix_of
from cytolake.prepare.spelling import marker_key, natural_order

AGREEMENT = 2 / 3
"""The share of its markers that every panel keeps in a joint analysis."""


@dataclass(frozen=True)
class Panel:
    """Samples that have the same markers."""

    markers: tuple[str, ...]
    samples: tuple[str, ...]
    reason: str = ""
    """For a planned analysis: why these samples and markers."""


def group_panels(
    headers: Mapping[str, Header],
    aliases: Mapping[str, str] = NO_ALIASES,
    matrix: Matrices | str = None,
    setting: str | None = None,
) -> list[Panel]:
    """Samples grouped by their default markers, largest group first.

    A panel spells a marker as most of its own files do. `matrix` is the user's; a sample
    without one follows the `compensation` `setting`. A matrix's dyes count as markers.
    """
    groups = defaultdict(list)
    spellings: dict[tuple[frozenset[str], str], Counter[str]] = defaultdict(Counter)
    for sample, header in headers.items():
        own = matrix if isinstance(matrix, str) else matrix_of(sample, matrix)
        spillover = matrix_for(header, own or setting)
        infos = default_markers(describe_channels(header, aliases, spillover))
        keys = frozenset(info.key for info in infos)
        groups[keys].append(sample)
        for info in infos:
            spellings[keys, info.key][info.label] += 1
    labels = {key: commonest(counts) for key, counts in spellings.items()}
    panels = [
        Panel(
            tuple(sorted((labels[keys, key] for key in keys), key=natural_order)),
            tuple(sorted(ids)),
        )
        for keys, ids in groups.items()
    ]
    return sorted(panels, key=_precedence)


def commonest(counts: Counter[str]) -> str:
    return min(counts, key=lambda label: (-counts[label], label))


def lacking(markers: Sequence[str], others: Sequence[str]) -> list[str]:
    """The markers that are not among the others, in any spelling."""
    keys = set(map(marker_key, others))
    return [marker for marker in markers if marker_key(marker) not in keys]


def plan_analyses(panels: Sequence[Panel]) -> list[Panel]:
    """Analyses that hold each sample once, largest first. Samples without markers are in none.

    A panel joins a larger one if all keep two thirds of their markers and the analysis does not
    shrink, counted in samples times markers. So a rare odd file costs the others nothing.
    """
    waiting = sorted((panel for panel in panels if panel.markers), key=_precedence)
    keys = [set(map(marker_key, panel.markers)) for panel in waiting]
    remaining, analyses = list(zip(waiting, keys, strict=True)), []
    while remaining:
        seed, shared = remaining.pop(0)
        joined, size, widest, asked = [seed], len(seed.samples), len(shared), 0
        # Each newcomer changes what is shared, so those passed over are asked again.
        while asked < len(joined):
            asked, passed_over = len(joined), []
            for panel, own in remaining:
                kept, grown = shared & own, size + len(panel.samples)
                agrees = len(kept) >= AGREEMENT * max(widest, len(own))
                if agrees and len(kept) * grown >= len(shared) * size:
                    joined.append(panel)
                    shared, size, widest = kept, grown, max(widest, len(own))
                else:
                    passed_over.append((panel, own))
            remaining = passed_over
        markers = tuple(marker for marker in seed.markers if marker_key(marker) in shared)
        samples = tuple(sorted(sample for panel in joined for sample in panel.samples))
        analyses.append(Panel(markers, samples, _reason(joined, markers, len(panels))))
    return sorted(analyses, key=_precedence)


def _precedence(panel: Panel) -> tuple[int, int, tuple[str, ...]]:
    return -len(panel.samples), -len(panel.markers), panel.markers


def _reason(joined: Sequence[Panel], markers: Sequence[str], panels: int) -> str:
    samples = counted(sum(len(panel.samples) for panel in joined), "sample")
    if len(joined) > 1:
        union = {marker_key(marker): marker for panel in joined[::-1] for marker in panel.markers}
        lost = lacking(list(union.values()), markers)
        return (
            f"{len(joined)} panels that mostly agree, in {samples}, are joined on the markers "
            f"they share, which leaves out {some(sorted(lost, key=natural_order), 10)}."
        )
    if panels == 1:
        return f"One panel covers the {samples}."
    return f"The panel of {samples} stays apart: joining another would cost too many markers."
