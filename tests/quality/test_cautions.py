from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cytolake.errors import CytolakeWarning, InputError, UsageError
from cytolake.quality import QualitySettings, apply_masks, clean
from cytolake.quality.settings import MASKS
from tests.quality.planting import CD3, CD19, CHANNELS, RANGE, ingested, masked, steady


def flux(seed):
    values = steady(seed, 6_000)
    values[1_000:1_600, CD3] += 20_000
    return values


@pytest.fixture(scope="module")
def stimulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flux")
    files = {f"s{n}": flux(n) if n < 4 else steady(n, 6_000) for n in range(8)}
    sheet = {"file": [f"{name}.fcs" for name in files], "group": ["on"] * 4 + ["off"] * 4}
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    return ingested(folder, files, samples=folder / "sheet.csv")


def test_a_response_that_is_masked_in_one_group_is_pointed_out(stimulated):
    with pytest.warns(CytolakeWarning) as warned:
        done = clean(stimulated.cohort())
    often, uneven = done.cautions
    assert len(warned) == 2 and "in 4 of 8 samples" in often.headline
    share = np.median([masked(done, f"s{n}").mean() for n in range(4)])
    assert f"`unstable` typically takes {share:.1%} in on and 0.0% in off" in uneven.detail
    assert not clean(stimulated.cohort(), unstable=False).cautions


@pytest.mark.parametrize(
    ("dye", "spared"), [("Indo-1 violet", 1), ("Fluo4", 1), ("CD3 Alexa Fluor 488", 0)]
)
def test_a_calcium_dye_keeps_its_response(tmp_path, dye, spared):
    channels = [replace(c, marker=dye) if c.marker == "CD3" else c for c in CHANNELS]
    done = apply_masks(ingested(tmp_path, {"a": flux(0)}, channels).cohort(), QualitySettings())
    assert masked(done, "a")[1_000:1_600].mean() == 1 - spared
    assert done.skipped["reason"].str.contains("kinetic").sum() == spared


def test_a_bright_population_does_not_vanish_in_silence(tmp_path):
    values = steady(0)
    values[::25, CD19] = RANGE - 1
    with pytest.warns(CytolakeWarning, match=r"4\.0% of a were set aside at the .* of CD19"):
        clean(ingested(tmp_path, {"a": values}).cohort())


def test_a_gate_that_keeps_nothing_or_is_not_made_yet(stimulated):
    nothing = clean(stimulated.cohort(), unstable=False, gate={"rectangle": {"CD3": (90, 99)}})
    with pytest.raises(InputError, match="masks leave none"):
        _ = nothing.cohort.census
    with pytest.raises(UsageError, match="before a pipeline's own `labels`"):
        clean(stimulated.cohort(), gate="Live")


def test_unmasked_is_checked_against_the_lake_and_read_as_people_type_it(stimulated):
    resting = stimulated.cohort(where="group == 'off'")
    assert clean(resting, unmasked="s0").skipped.empty
    with pytest.raises(UsageError, match="'s44', which is not a sample"):
        clean(resting, unmasked="s44")
    typed = QualitySettings(unmasked={"a": "All", "b": ["all"], "c": "Margins"})
    assert typed.unmasked == {"a": MASKS, "b": MASKS, "c": ("margins",)}


@pytest.mark.parametrize("blanks", [0, 1, 8])
def test_blanks_in_the_design_are_passed_over(stimulated, blanks):
    cohort = stimulated.cohort()
    sheet = cohort.samples.assign(donor=[1, 2, None, None, 5, 6, 7, 8])
    sheet["group"] = sheet["group"].where(np.arange(8) >= blanks)
    design = cohort.design.model_copy(update={"subject": "donor"})
    done = apply_masks(replace(cohort, samples=sheet, design=design), QualitySettings())
    assert sum("unequal" in caution.headline for caution in done.cautions) == (blanks < 8)
