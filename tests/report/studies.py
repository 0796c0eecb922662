"""Simulated studies: three sites, and two arms of which one changes over three visits."""

from itertools import combinations

import numpy as np
import pandas as pd

from cytolake.notes import Choice, Omission
from cytolake.ordination import components, outliers, pcoa
from cytolake.report import Study
from cytolake.settings import Design
from tests.ordination.geometry import distances, marker_wise

VISITS = ["baseline", "week 2", "week 12"]


def simulated_study(n=60, markers=6, *, sheet=True, name=str, permutations=199):
    """`name` respells every id, marker, column and level."""
    rng = np.random.default_rng(1)
    markers = [name(f"CD{number + 1}") for number in range(markers)]
    subject, visit = np.divmod(np.arange(n), 3)
    ids = pd.Index([name(f"P{s:03d}_{v}") for s, v in zip(subject, visit, strict=True)])
    points = rng.normal(0, 0.3, (n, len(markers)))
    points += rng.normal(0, 0.4, points.shape)[subject]
    points[:, 0] += 2 * (subject % 3)
    points[:, 1 % len(markers)] += 1.5 * visit * (subject % 2)
    points[-1, -1] -= 5 + len(markers)
    columns = {
        "patient": [name(f"P{s:03d}") for s in subject],
        "visit": [name(VISITS[v]) for v in visit],
        "arm": [name(["placebo", "treated"][s % 2]) for s in subject],
        "site": [name("ABC"[s % 3]) for s in subject],
        "age": np.where(subject == 1, np.nan, rng.integers(20, 80, n)[subject]),
    }
    covariates = pd.DataFrame(columns if sheet else {}, index=ids).rename(columns=name)
    design = Design(**dict(zip(Design.model_fields, covariates, strict=False)))
    means = pd.DataFrame(points, ids, markers)
    odds = {
        f"{a} & {b}": 0.3 * (means[a] - means[b]) + rng.normal(0.2, 0.1, n)
        for a, b in combinations(markers, 2)
    }
    kinds = {"U1": 1 / (1 + np.exp(-means)), "U2": means + 3, "U3": pd.DataFrame(odds)}
    quantities = pd.concat(kinds | {"covariate": covariates}, axis=1)
    emd = marker_wise(points, markers, ids=ids)
    matrices = {"sinkhorn": distances(points, ids=ids, metric="sinkhorn"), "emd": emd}
    matrices["sinkhorn"]["converged"] = matrices["sinkhorn"]["distance"] >= 0
    for d in matrices.values():
        d["noise_floor"] = "sample", np.full(n, 0.1)
    maps = {metric: pcoa(d) for metric, d in matrices.items() if n > 1}
    subjects = covariates[design.subject] if sheet else None
    return Study(
        title=name("Simulated trial"),
        samples=covariates.assign(events=10_000),
        design=design,
        markers=markers,
        choices=[Choice("prepare.transform", name("logicle"), name("The values are linear."))],
        omissions=[
            Omission("channel", name("Time"), name("It is not a marker.")),
            Omission("file", name("torn.fcs"), name("It ends early. Export it again."), 1, True),
        ],
        distances=matrices,
        maps=maps,
        components={
            metric: components(space, quantities, subjects=subjects, permutations=permutations)
            for metric, space in maps.items()
        },
        quantities=quantities,
        outliers=pd.concat([outliers(d, emd).assign(metric=m) for m, d in matrices.items()]),
        pipeline={"prepare": {"markers": markers}, "exclude": [name("P999_0")]},
        provenance={"versions": {"cytolake": "1.0"}, "finished": "2027-01-02T10:00:00+00:00"},
    )
