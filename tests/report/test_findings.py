import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from cytolake.report import findings
from tests.report.studies import simulated_study


def about(study, words):
    (finding,) = (text for text in findings(study) if words in text)
    return finding


def test_a_link_gives_its_subjects_and_says_that_it_ignores_the_batch(study):
    assert "60 samples from 20 subjects" in about(study, "differ by site")
    assert "association, not adjusted for site" in about(study, "differ by visit")
    assert "age" in about(study, "No link")


def test_a_link_that_the_first_metric_misses_is_hedged(study):
    first = study.components["sinkhorn"].assign(q=lambda table: table["q"] * 0 + 0.5)
    doubtful = replace(study, components=study.components | {"sinkhorn": first})
    assert "only with Marker-wise EMD" in about(doubtful, "may differ by visit")


@pytest.mark.parametrize(
    ("floor", "verdict"), [(0.1, "well beyond"), (2.0, "little beyond"), (np.nan, "unknown")]
)
def test_distances_are_judged_against_the_noise_floor(study, floor, verdict):
    d = study.distances["sinkhorn"].assign(noise_floor=("sample", np.full(60, floor)))
    assert verdict in " ".join(
        findings(replace(study, distances=study.distances | {"sinkhorn": d}))
    )


def test_unconverged_pairs_are_counted(study):
    d = study.distances["sinkhorn"].copy(deep=True)
    d["converged"].values[[0, 1, 0, 5], [1, 0, 5, 0]] = False
    assert "2 pairs" in about(replace(study, distances={"sinkhorn": d}), "did not converge")
    assert not any("converge" in finding for finding in findings(study))


def test_too_few_subjects_are_not_tested():
    assert "at least 5 subjects" in about(simulated_study(12), "not tested")


def test_findings_do_not_load_altair():
    code = "import sys, cytolake.report; sys.exit('altair' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_column_that_follows_the_batch_gets_no_q_value(study):
    samples = study.samples.assign(
        status=study.samples["site"].eq("A").map({True: "x", False: "y"})
    )
    tested = {m: table.replace({"site": "status"}) for m, table in study.components.items()}
    told = about(replace(study, samples=samples, components=tested), "status")
    assert "cannot be told from site" in told and "q =" not in told
