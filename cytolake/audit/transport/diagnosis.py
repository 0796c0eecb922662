"""From the checks that failed to the few causes behind them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cytolake.audit.transport.results import Cause, Fault
from cytolake.audit.transport.scores import CHECKS
from cytolake.errors import counted, some
from cytolake.store.derived import Arrays


@dataclass(frozen=True)
class Diagnosis:
    """One fault upsets many checks, so those that follow from another are not listed."""

    sample: str
    found: Arrays
    classes: tuple[str, ...]
    threshold: float
    blind: bool

    def faults(self) -> list[Fault]:
        # A wrong composition moves every marker, so then only classes are compared.
        of_classes = list(self._of_classes())
        failing = self.found["marker_scores"].max(axis=2) > self.threshold
        overall = failing[0] & (not of_classes)
        faults = [self._of_marker(int(j), overall=True) for j in np.flatnonzero(overall)]
        broken = {} if of_classes else dict(self._of_pairs(overall))
        within = np.flatnonzero(failing[1:].any(axis=0) & ~overall).tolist()
        faults += broken.values()
        faults += [self._of_marker(j, overall=False) for j in within if j not in broken]
        faults.sort(key=lambda fault: -(fault.score or 0))
        return [*of_classes, *self._of_gaps(), *faults]

    def _of_gaps(self) -> Iterator[Fault]:
        """No other check sees events that are not finite. An honest draw cannot add any."""
        drawn, full = int(self.found["drawn_unusable"]), int(self.found["unusable"])
        if drawn > full:
            detail = f"It has {counted(drawn, 'event')} with missing values, and the full sample"
            yield self._fault("missing values", f"{detail} {full:,}.")

    def _of_classes(self) -> Iterator[Fault]:
        events, drawn, allotment = (self.found[name] for name in ("events", "drawn", "allotment"))
        if self.blind:
            if drawn.sum() != allotment.sum():
                wanted = (
                    f"{counted(drawn.sum(), 'event')}, and its design calls for {allotment[0]:,}"
                )
                yield self._fault("size", f"It holds {wanted}.")
            expected, scores = events * drawn.sum() / events.sum(), self.found["class_scores"]
            wrong = scores > self.threshold
        else:
            expected, wrong = allotment, drawn != allotment
        surprise = (drawn - expected) ** 2 / np.maximum(expected, 1)
        for k in sorted(np.flatnonzero(wrong), key=lambda k: -surprise[k]):
            yield self._fault(
                "composition" if drawn[k] else "lost class",
                f"Class {self.classes[k]} has {counted(drawn[k], 'event')} where "
                f"{'about ' * self.blind}{expected[k]:,.0f} should be.",
                population=self.classes[k],
                score=scores[k] if self.blind else None,
            )

    def _of_marker(self, j: int, *, overall: bool) -> Fault:
        scores = self.found["marker_scores"][:, j]
        by_class = scores[1:].max(axis=1)
        worst = int(by_class.argmax()) if (by_class > self.threshold).any() else None
        group = 0 if overall or worst is None else worst + 1
        cause = self._cause(dict(zip(CHECKS, scores[group], strict=True)))
        error = {
            name: self.found[f"{name}_error"][group, j]
            for name in ("mean", "spread", "quantile", "tail")
        }
        marker = str(self.found["markers"][j])
        population = None if worst is None else self.classes[worst]
        where = f" in class {population}" if group else ""
        said = {
            "shift": f"is shifted{where}: its mean is off by {error['mean']:+.2g} SD",
            "spread": f"has the wrong spread{where}: its SD is off by {error['spread']:+.0%}",
            "shape": f"has the wrong shape{where}: a quantile is off by {error['quantile']:.1%}",
        }.get(cause, f"has the wrong {cause}{where}: {error['tail']:.2%} of events are misplaced")
        plainest = f" That is plainest in class {population}." if population and not group else ""
        detail = f"{marker} {said}.{plainest}"
        return self._fault(cause, detail, population=population, marker=marker, score=scores.max())

    def _cause(self, scores: dict[str, float]) -> Cause:
        """A shift upsets the tails as well, but clipping leaves the body of the events alone."""
        tail: Cause = "lower tail" if scores["lower tail"] > scores["upper tail"] else "upper tail"
        body = max(scores[check] for check in ("location", "spread", "quantiles"))
        if scores[tail] > self.threshold and body < max(self.threshold, scores[tail] / 4):
            return tail
        if max(scores["location"], scores["spread"]) < self.threshold / 2:
            return "shape"
        return "shift" if 1.5 * scores["location"] >= scores["spread"] else "spread"

    def _of_pairs(self, explained: np.ndarray) -> Iterator[tuple[int, Fault]]:
        """Blame the marker that is in the most disturbed pairs, until no pair fails."""
        scores, markers = self.found["pair_scores"].copy(), self.found["markers"]
        scores[explained] = scores[:, explained] = 0
        while (failing := scores > self.threshold).any():
            j = int(((scores**2).sum(axis=1) * failing.any(axis=1)).argmax())
            partners = markers[np.argsort(-scores[j])[: failing[j].sum()]]
            detail = (
                f"{markers[j]} has the right values on the wrong events: its correlation with "
                f"{some(partners, 3)} differs."
            )
            yield j, self._fault("correlation", detail, marker=markers[j], score=scores[j].max())
            scores[j] = scores[:, j] = 0

    def _fault(self, cause: Cause, detail: str, **where: Any) -> Fault:
        return Fault(sample=self.sample, cause=cause, detail=detail, **where)
