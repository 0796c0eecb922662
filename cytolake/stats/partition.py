"""PERMANOVA: whether whole samples differ by the design's columns, with the subject as the unit."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from cytolake.errors import InputError, UsageError, some
from cytolake.settings import Settings, from_arguments
from cytolake.stats import columns
from cytolake.stats.comparisons import announced
from cytolake.stats.contrasts import require_subjects
from cytolake.stats.observations import (
    FEWEST_SUBJECTS,
    Data,
    Observations,
    Roles,
    observe,
    sheet_of,
    with_hidden_visits,
)
from cytolake.stats.rearrangements import Partition, without
from cytolake.stats.regression import Untestable, basis, separate
from cytolake.stats.switching import switching

_COLUMNS = ("term", "unit", "subjects", "samples", "df", "pseudo_f", "r2", "p", "permutations")
_UNEQUAL_SPREAD = 0.05
_COUNTS = dict.fromkeys(("subjects", "samples", "df", "permutations"), "Int64")


class Shuffling(Settings):
    permutations: int = Field(999, ge=19, le=1_000_000)
    seed: int = Field(0, ge=0)


def permanova(
    distances: Any,
    data: Data,
    *,
    terms: str | Sequence[str] | None = None,
    permutations: int = 999,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> pd.DataFrame:
    """Test the group, the visit, their interaction, the batch and covariates, each given the rest.

    Args:
        distances: From `cl.distances`, or a square table labelled by sample, or a square array in
            the order of `data`.
        data: A cohort, or a table of samples indexed by their ids.
        terms: The columns to test, if not all. The interaction is called `arm x visit`.

    Returns:
        By term: `unit` (between or within subjects), `pseudo_f`, `r2` (its share of that unit's
        variation), `p`, and `dispersion_p`, which is small if groups differ in spread.

    Example::

        cl.stats.permanova(cl.distances(cohort), cohort, covariates=["age"])
    """
    asked = from_arguments(Shuffling, {"permutations": permutations, "seed": seed})
    seen, matrix = observe_distances(distances, data, roles)
    seen.warn()
    return announced(
        partition_terms(seen, matrix, asked, [terms] if isinstance(terms, str) else terms)
    )


def observe_distances(distances: Any, data: Data, roles: Roles) -> tuple[Observations, np.ndarray]:
    """The samples, and their distances in the same order and on the scale of their map."""
    table, design = sheet_of(data)
    power = 1
    if hasattr(distances, "data_vars"):
        power, distances = distances.attrs.get("map_power", 1), distances["distance"]
    if hasattr(distances, "to_pandas"):
        distances = distances.to_pandas()
    if isinstance(distances, pd.DataFrame) and set(distances.index) == set(distances.columns):
        ids, matrix = distances.index, distances[distances.index].to_numpy(np.float64)
        if not ids.isin(table.index).any() and "sample" in table:
            table = table.set_index("sample")
    else:
        table = table if table.index.is_unique else table.reset_index(drop=True)
        ids, matrix = table.index, np.asarray(distances)
    if matrix.shape != (len(ids), len(ids)) or matrix.dtype.kind not in "fiu":
        raise InputError(f"The distances must be a square of numbers for {len(ids):,} samples.")
    if len(unknown := ids[~ids.isin(table.index)]):
        raise InputError(f"The table lacks samples ({some(unknown, 3)}). Index it by sample id.")
    largest, sums = matrix.max(axis=1), matrix.sum(axis=1)
    sound = np.isfinite(sums).all() and matrix.min() >= 0
    if not (sound and max(abs(matrix - matrix.T).max(), matrix.trace()) <= 1e-6 * largest.max()):
        raise InputError(
            "These are not distances. Give a symmetric matrix with zeros on its diagonal, and "
            "nothing negative or missing."
        )
    keys = pd.DataFrame({"largest": largest, "sum": sums.astype(np.float32)}, ids)
    seen = observe(table, keys, {"design": design, **roles})
    rows = ids.get_indexer(seen.sheet.index)
    matrix = matrix.take(rows, axis=0).take(rows, axis=1).astype(np.float64, copy=False)
    return with_hidden_visits(seen), matrix if power == 1 else matrix**power


def partition_terms(
    seen: Observations, matrix: np.ndarray, asked: Shuffling, terms: Sequence[str] | None = None
) -> pd.DataFrame:
    model = _Model(seen, matrix)
    known = [*model.terms, *filter(None, [model.interaction])]
    if not known:
        raise UsageError("There is nothing to test. Name a `group`, `visit` or `batch`.")
    if unknown := set(terms or ()) - set(known):
        raise UsageError(f"There is no term {unknown.pop()!r}. Choose from: {some(known, 30)}.")
    rows = []
    for term in terms or known:
        try:
            rows.append({"term": term, **model.test(term, asked), "note": ""})
        except Untestable as reason:
            rows.append({"term": term, "note": str(reason)})
    return pd.DataFrame(rows, columns=[*_COLUMNS, "dispersion_p", "note"]).astype(_COUNTS)


class _Model:
    def __init__(self, seen: Observations, matrix: np.ndarray) -> None:
        self.seen, self.gram = seen, np.square(matrix)
        self.gram *= -0.5
        design, n = seen.design, len(matrix)
        self.visits = np.bincount(seen.subject)
        share = 1 / self.visits[seen.subject]
        self.averaging = sparse.csr_array((share, (seen.subject, np.arange(n))))
        names = filter(None, [design.group, design.visit, *seen.adjusted_for])
        self.terms = {name: columns.coded(seen.sheet[name]) for name in names}
        crossed = design.group and design.visit and len(self.visits) < n
        crossed = crossed and not switching(seen).crossover
        self.interaction = f"{design.group} x {design.visit}" if crossed else None

    def test(self, name: str, asked: Shuffling) -> dict[str, Any]:
        rng = np.random.default_rng(asked.seed)
        nuisance = {key: x for key, x in self.terms.items() if key != name}
        if name == self.interaction:
            group, visit = str(self.seen.design.group), str(self.seen.design.visit)
            self._require(group)
            self._require(visit)
            for key in self.seen.adjusted_for:  # A site's own trend must not pass for a group's.
                nuisance[key] = self._crossed(key, visit)
            term, within = self._crossed(group, visit), True
        else:
            self._require(name)
            term = self.terms[name]
            within = self._varying(term) > len(self.visits) / 2
        if name == self.interaction or self.seen.sheet[name].dtype == "category":
            rare = (self.averaging @ term > 0).sum(axis=0) < FEWEST_SUBJECTS
            if term[:, rare].any():  # Nothing measures their error, so they are only adjusted for.
                nuisance["its rarest levels"] = term[:, rare]
        if within:
            return self._within(name, term, nuisance, asked.permutations, rng)
        return self._between(name, term, nuisance, asked.permutations, rng)

    def _between(
        self, name: str, term: np.ndarray, nuisance: dict[str, np.ndarray], count: int, rng: Any
    ) -> dict[str, Any]:
        subjects, gram = len(self.visits), self.gram
        if subjects < len(gram):
            gram = self.averaging @ (self.averaging @ gram).T
        mean = np.full((subjects, 1), subjects**-0.5)
        nuisance = {key: self.averaging @ x for key, x in nuisance.items()}
        others, own = separate(name, self.averaging @ term, mean, nuisance)
        total = gram.trace() - gram.sum() / subjects
        parts = Partition(without(gram, others), basis(others, mean), own, mean[:, 0] ** 2)
        found = _summary(parts, total) | {"unit": "between subjects", "subjects": subjects}
        chances = parts.permuted_p(count, rng)
        found |= chances._asdict()
        if chances.dispersion_p <= _UNEQUAL_SPREAD:
            # Dealing residuals out mixes wide ones with narrow; reversing them in place does not.
            in_place = Partition(parts.gram, others, own, np.zeros(subjects))
            found["p"] = max(chances.p, in_place.flipped_p(np.arange(subjects), count, rng).p)
        if self.seen.sheet[name].dtype != "category":
            del found["dispersion_p"]
        return found | {"samples": len(self.gram)}

    def _within(
        self, name: str, term: np.ndarray, nuisance: dict[str, np.ndarray], count: int, rng: Any
    ) -> dict[str, Any]:
        if self._varying(term) < FEWEST_SUBJECTS:
            raise Untestable(f"Fewer than {FEWEST_SUBJECTS} subjects have two visits.")
        visits = self.visits[self.seen.subject]
        kept = visits > 1
        gram = self._departures(self._departures(self.gram).T)[np.ix_(kept, kept)]
        nuisance = {key: self._departures(x)[kept] for key, x in nuisance.items()}
        others, own = separate(name, self._departures(term)[kept], gram[:, :0], nuisance)
        parts = Partition(without(gram, others), others, own, 1 / visits[kept])
        subject = pd.factorize(self.seen.subject[kept])[0]
        found = _summary(parts, gram.trace()) | {"unit": "within subjects", "samples": kept.sum()}
        p, _, drawn = parts.flipped_p(subject, count, rng)
        return found | {"subjects": subject.max() + 1, "p": p, "permutations": drawn}

    def _require(self, name: str) -> None:
        column = self.seen.sheet[name]
        if column.dtype == "category":
            subjects = (self.averaging @ self.terms[name] > 0).sum(axis=0)
            if name != self.seen.design.group and (subjects >= FEWEST_SUBJECTS).sum() >= 2:
                return  # A stray small batch or visit does not spoil the test of the others.
            require_subjects(name, dict(zip(column.unique().sort_values(), subjects, strict=True)))
        elif column.nunique() < 2:
            require_subjects(name, {})

    def _crossed(self, first: str, second: str) -> np.ndarray:
        products = self.terms[first][:, :, None] * self.terms[second][:, None]
        return products.reshape(len(products), -1)

    def _departures(self, x: np.ndarray) -> np.ndarray:
        return x - (self.averaging @ x)[self.seen.subject]

    def _varying(self, term: np.ndarray) -> int:
        return len(set(self.seen.subject[np.abs(self._departures(term)).max(axis=1) > 1e-8]))


def _summary(parts: Partition, total: float) -> dict[str, Any]:
    explained, residuals = parts.squares()
    df, spare = parts.own.shape[1], parts.free.sum()
    if spare < 1.5:
        raise Untestable("There are too few subjects for so many visits, groups and batches.")
    if not residuals.sum() > 1e-12 * abs(total):
        raise Untestable("The samples do not vary apart from the design.")
    return {
        "df": df,
        "pseudo_f": explained / df / (residuals.sum() / spare),
        "r2": explained / total,
    }
