import numpy as np
import pytest

import cytolake as cl
from cytolake.formats.recording import Channel
from cytolake.prepare import describe_channels
from cytolake.quality import QualitySettings, apply_masks, check_samples, clean
from tests.quality.planting import ingested, masked

pytestmark = pytest.mark.filterwarnings("ignore::cytolake.CytolakeWarning")

FILES = [
    "cohorts/activation/**/Activation_25.fcs",
    "fcs/**/bc-cytoflex-s_c3*",
    "fcs/**/bc-gallios_lmd.*",
    "fcs/**/bd-facscalibur_b08*",
    "fcs/**/cytek-nl2000*",
    "fcs/**/miltenyi-vyb*",
]
FAULTS = {"clog": (0.05, 0.3), "long clog": (0.2, 0.3), "burst": (0.02, 3.0)}
"""The share of the events, and what their signals are multiplied by."""


def cleaned(folder, path):
    lake = cl.Lake(folder / "source")
    lake.ingest(path)
    return clean(lake.cohort(compensation="if-present"))


def planted_and_found(folder, path):
    """For each fault in the shuffled file, the masked share of its events and of the rest."""
    lake = cl.Lake(folder / "source")
    lake.ingest(path)
    name = lake.samples.index[0]
    header = lake.cohort(compensation="none").headers[name]
    signals = np.array([info.role != "time" for info in describe_channels(header)])
    rng, shuffled = np.random.default_rng(0), lake.read(name).values
    shuffled[:, signals] = rng.permutation(shuffled[:, signals])
    files, planted = {"clean": shuffled}, {"clean": np.zeros(len(shuffled), bool)}
    for fault, (share, factor) in FAULTS.items():
        start = rng.integers(int(0.75 * len(shuffled)))
        planted[fault] = np.isin(range(len(shuffled)), start + np.arange(share * len(shuffled)))
        files[fault] = np.where(planted[fault][:, None] & signals, factor, 1) * shuffled
    channels = [Channel(channel.name, channel.marker) for channel in header.channels]
    cohort = ingested(folder, files, channels).cohort(compensation="none")
    done = apply_masks(cohort, QualitySettings(margins=False, doublets=False))
    assert done.skipped.empty
    hidden = {fault: masked(done, fault) for fault in files}
    return {
        f: (hidden[f][p].mean() if p.any() else 1, hidden[f][~p].mean()) for f, p in planted.items()
    }


@pytest.mark.parametrize("pattern", FILES)
def test_planted_faults_are_masked_and_a_shuffled_file_is_not(data, tmp_path, pattern):
    found = planted_and_found(tmp_path, next(data.glob(pattern)))
    assert found["clean"][1] < 0.01
    for fault in FAULTS:
        assert found[fault][0] >= 0.95 and found[fault][1] < 0.1, fault


@pytest.mark.parametrize(
    ("pattern", "mask", "least", "most"),
    [
        ("bc-fc500*", "margins", 0.001, 0.01),  # A fifth of its side scatter is off the scale.
        ("bc-moflo-xdp*", "margins", 0, 0.01),
        ("miltenyi-vyb*", "margins", 0, 0),  # Its values run far past $PnR.
        ("bd-accuri-c6_bad*", "doublets", 0, 0.005),  # One size of bead has longer pulses.
        ("attune-classic*", "doublets", 0.03, 0.06),
        ("cytek-nl2000*", "unstable", 0.05, 0.2),
    ],
)
def test_what_the_defaults_remove(data, tmp_path, pattern, mask, least, most):
    row = cleaned(tmp_path, next(data.glob(f"fcs/**/{pattern}"))).attrition.iloc[0]
    assert least <= row[mask] / row["events"] <= most


def test_a_clean_mass_cohort_loses_nothing_and_raises_no_flag(data, tmp_path):
    done = cleaned(tmp_path, sorted(data.glob("cohorts/bcrxl/**/*.fcs")))
    assert (done.attrition["kept"] == done.attrition["events"]).all()
    assert "It does not apply to a mass cytometer." in set(done.skipped["reason"])
    assert check_samples(done.cohort).flags.empty
