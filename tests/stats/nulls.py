"""Simulated studies in which the arm does nothing, and how often each test says that it does.

`python -m tests.stats.nulls` prints the table of docs/statistics.md.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from cytolake import CytolakeError, stats
from cytolake.stats.observations import observe
from cytolake.stats.partition import Shuffling, _Model
from cytolake.stats.regression import Untestable

ROLES = {"subject": "subject", "visit": "visit", "group": "arm", "batch": "site"}


@dataclass(frozen=True)
class Scenario:
    treated: int = 9
    placebo: int = 9
    dropout: float = 0.0
    """The chance that a treated subject misses a later visit. For placebo it is half of that."""
    lean: float = 0.0
    """The share of the treated who are moved to the first site."""
    spread: float = 1.0
    """The treated arm's standard deviation, relative to placebo's."""
    shape: str = "normal"

    def sheet(self, rng):
        n = self.treated + self.placebo
        treated = np.arange(n) < self.treated
        site = np.where(treated & (rng.random(n) < self.lean), 0, np.arange(n) % 3)
        subject, visit = np.divmod(np.arange(3 * n), 3)
        table = pd.DataFrame(
            {
                "subject": subject,
                "visit": visit,
                "arm": np.where(treated, "treated", "placebo")[subject],
                "site": np.array(list("ABC"))[site[subject]],
            }
        )
        missed = rng.random(3 * n) < self.dropout * np.where(treated, 1, 0.5)[subject]
        return table[(visit == 0) | ~missed].reset_index(drop=True)

    def values(self, sheet, rng, count, trend=1.0):
        """Subjects differ and drift, sites differ, and unless `trend` is 0 so do visits."""
        n = self.treated + self.placebo
        walks = (rng.normal(size=(n, 3, count)) * [[1], [0.3], [0.8]]).cumsum(axis=1)
        if not trend:  # Skew would turn a growing spread into a growing mean.
            walks /= np.sqrt([[1], [1.09], [1.73]])
        noise = walks[sheet["subject"], sheet["visit"]]
        noise *= np.where(sheet["arm"] == "treated", self.spread, 1)[:, None]
        site = sheet["site"].map("ABC".index).to_numpy()[:, None]
        x = noise + site / 2 + trend * sheet[["visit"]].to_numpy() * (1 + site) / 4
        if self.shape == "normal":
            return pd.DataFrame(x).add_prefix("level ")
        if self.shape == "skewed":
            return pd.DataFrame(np.exp(x / 1.5)).add_prefix("level ")
        return pd.DataFrame(rng.poisson(np.exp(x - 1.5)) / 100).add_prefix("percent ")


SCENARIOS = {
    "9 and 9 subjects": Scenario(),
    "4 and 4": Scenario(4, 4),
    "14 and 61, missed visits": Scenario(14, 61, dropout=0.4),
    "12 and 12, arms lean to a site": Scenario(12, 12, dropout=0.2, lean=0.5),
    "8 and 24, the 8 spread threefold": Scenario(8, 24, spread=3),
    "24 and 8, the 24 spread threefold": Scenario(24, 8, spread=3),
    "8 and 30, skewed": Scenario(8, 30, shape="skewed"),
    "8 and 30, rare cells with zeros": Scenario(8, 30, shape="rare"),
}


def comparison_p(scenario, function, designs=5, count=400, **options):
    rng, found = np.random.default_rng(0), []
    for _ in range(designs):
        sheet = scenario.sheet(rng)
        values = scenario.values(sheet, rng, count, trend=function is not stats.compare_visits)
        with warnings.catch_warnings(action="ignore"), suppress(CytolakeError):
            found += list(function(sheet, values, **ROLES, **options)["p"].dropna())
    return np.array(found)


def permanova_p(scenario, term, designs=5, count=40, column="p"):
    rng, found = np.random.default_rng(0), []
    for _ in range(designs):
        seen = observe(scenario.sheet(rng), [], ROLES)
        sheet = seen.sheet.astype({"subject": int, "visit": int, "site": str})
        # Without a trend, so that the arm's main effect is null whoever misses a visit.
        values = scenario.values(sheet, rng, 5 * count, trend=term == "arm x visit").to_numpy()
        for seed, points in enumerate(np.split(values, count, axis=1)):
            model = _Model(seen, squareform(pdist(points)))
            with suppress(Untestable):
                found.append(model.test(term, Shuffling(permutations=99, seed=seed))[column])
    return np.array(found)


def log_rank_p(scenario, studies=200):
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        sheet = scenario.sheet(rng)
        site = sheet.groupby("subject")["site"].first().map("ABC".index).to_numpy()
        life, seen = rng.exponential(1 + site), rng.uniform(0.5, 5, len(site))
        sheet["time"] = np.minimum(life, seen)[sheet["subject"]]
        sheet["died"] = (life < seen)[sheet["subject"]]
        with warnings.catch_warnings(action="ignore"):
            found.append(stats.survival(sheet, time="time", event="died", **ROLES).p)
    return np.array(found)[~np.isnan(found)]


def rate(p, level=0.05):
    return np.mean(p <= level)


def table_row(name):
    scenario, kinds = SCENARIOS[name], (stats.compare, stats.compare_visits, stats.compare_changes)
    found = [comparison_p(scenario, function, 5, 1000) for function in kinds]
    for test in ("welch", "mann-whitney"):
        found += [comparison_p(scenario, stats.compare, 5, 1000, test=test)]
    found += [permanova_p(scenario, term, 10, 100) for term in ("arm", "visit", "arm x visit")]
    found += [permanova_p(scenario, "arm", 10, 50, "dispersion_p")]
    return f"| {name} | {' | '.join(f'{100 * rate(p):.1f}' for p in found)} |"


if __name__ == "__main__":
    for name in SCENARIOS:
        print(table_row(name), flush=True)
    print(f"Log-rank: {100 * rate(log_rank_p(Scenario(8, 20, lean=0.5), 400)):.1f}")
