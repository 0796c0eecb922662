"""Calibration and power in brief. experiments.py runs the same over many seeds."""

import numpy as np
import pytest

from cytolake.audit.transport.results import Auditing
from cytolake.audit.transport.verdict import threshold_and_p
from cytolake.errors import UsageError
from cytolake.settings import from_arguments
from cytolake.store.bounded import Sampling
from tests.audit import experiments as ex


@pytest.mark.parametrize("design", ex.DESIGNS.values(), ids=ex.DESIGNS)
def test_honest_samples_fail_at_the_stated_rate(design):
    fulls, failures = [ex.simulated(0, events=1_000)], 0
    for seed in range(100):
        sampling = Sampling(budget=150, seed=seed, **design)
        measured = ex.honest(fulls, sampling, replays=19)
        failures += not ex.verdict(measured, fulls[0], sampling, false_alarms=0.1).honest
    assert 3 <= failures <= 18  # 99% of Binomial(100, 0.1)


def test_the_rate_holds_for_thousands_of_samples():
    rng = np.random.default_rng(0)
    corpora = (rng.random((2_000, 200), np.float32).max(axis=0) + 1.0 for _ in range(500))
    failures = sum(largest[0] > threshold_and_p(largest, 1, 0.01)[0] for largest in corpora)
    assert 1 <= failures <= 11


@pytest.fixture(scope="module")
def marrows(data):
    fulls, sampling = ex.flowcyt(data, [1, 2, 3]), Sampling(budget=2_000)
    return ex.honest(fulls, sampling), fulls, sampling


def test_real_marrows_pass(marrows):
    measured, fulls, sampling = marrows
    assert ex.verdict(measured, fulls[0], sampling).honest


@pytest.mark.parametrize("fault", ex.FAULTS)
def test_each_fault_fails_with_its_cause(marrows, fault):
    measured, fulls, sampling = marrows
    for full, marker in zip(fulls, (4, 8, 13), strict=True):
        assert ex.caught(measured, full, sampling, fault, marker) == "right"


def test_a_fault_within_one_class_names_it():
    full, sampling = ex.simulated(0, events=30_000), Sampling(budget=3_000, minimum=150)
    drawn = full.draw(sampling)
    drawn.stored[drawn.classes == 2, 1] *= 1.6
    [fault] = ex.verdict({"s": full.measure(drawn, sampling)}, full, sampling).faults
    assert (fault.sample, fault.population, fault.marker, fault.cause) == ("s", "C", "M1", "shift")


def test_a_blind_draw_that_lost_a_class():
    full, sampling = ex.simulated(0, events=30_000), Sampling(budget=3_000, blind=True)
    drawn = full.take(
        np.random.default_rng(0).permutation(np.flatnonzero(full.classes < 2))[:3_000]
    )
    [fault] = ex.verdict({"s": full.measure(drawn, sampling)}, full, sampling).faults
    assert (fault.cause, fault.population) == ("lost class", "C")


def test_the_budget_that_is_called_for_is_adequate():
    full, small = ex.simulated(0, events=60_000), Sampling(budget=200)
    audit = ex.verdict(ex.honest([full], small), full, small)
    assert audit.honest and not audit.adequate
    budget = audit.by_class().loc["B", "budget_needed"]
    assert budget < 40_000
    samplings = [Sampling(budget=budget, seed=seed) for seed in range(20)]
    tables = [
        ex.verdict(ex.honest([full], s, 19), full, s, false_alarms=0.1).table() for s in samplings
    ]
    assert sum(table.set_index("class").loc["B", "adequate"] for table in tables) >= 18


def test_uniform_draws_need_no_replays_and_can_fail():
    full, whole, blind = (
        ex.simulated(0, 20_000),
        ex.Full("", None, None, ("all",), None),
        Sampling(blind=True),
    )
    assert all(
        ex.verdict({"s": ex.uniform(full, 2_000, n)}, whole, blind).honest for n in range(30)
    )
    shuffled = full.values[:2_000].copy()
    np.random.default_rng(0).shuffle(shuffled[:, 0])
    [found] = ex.measure_uniform([full.values], [shuffled])
    audit = ex.verdict({"s": found | {"markers": np.array(full.markers)}}, whole, blind)
    assert not audit.honest and audit.replays == 0


def test_too_few_replays_are_refused():
    with pytest.raises(UsageError, match="Use 99 or more"):
        from_arguments(Auditing, {"replays": 50})
