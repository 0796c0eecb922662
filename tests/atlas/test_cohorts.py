"""Atlases on cohorts that are masked, normalised, or changed since the fit."""

import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from cytolake.atlas import Atlas, Level
from cytolake.batches import normalise
from cytolake.errors import InputError, UsageError
from cytolake.populations import population_table
from cytolake.quality import clean

# SSC-A is no marker of the cohort, which therefore has to be prepared anew.
SCATTERED = Atlas(
    reference="group == 'recovered'",
    markers=("CD10", "CD19", "CD45", "SSC-A"),
    levels=(Level(embedding="pca", clusters=4),),
)


def _rescaled(cohort):
    return normalise(cohort, method="rescale", protect=[])


def test_masked_events_are_not_monitored(small):
    cleaned = clean(small.cohort(), gate={"rectangle": {"CD45": (0.3, None)}})
    kept = cleaned.attrition["kept"]
    assert (kept < 590).all()
    cl.label(cleaned.cohort, SCATTERED)
    found = cl.atlas.monitor(cleaned.cohort.within("cluster 1"))
    assert found.samples["cells"].to_dict() == kept.to_dict()
    table = population_table(cleaned.cohort, "atlas")
    pd.testing.assert_series_equal(found.table["count"], table["count"])
    assert len(cl.atlas.cells(cleaned.cohort)) == kept.sum()
    assert len(cl.atlas.cells(small.cohort())) == 600 * len(kept)


def test_a_normalised_cohort_is_labelled_on_its_normalised_values(small):
    cohort = _rescaled(small.cohort())
    cl.label(cohort, SCATTERED)
    atlas, wide = cl.atlas.load(cohort, "atlas"), cohort.with_markers(["SSC-A"])
    events = wide.events().compute()
    expected = atlas.place(events)["population"]
    cells = cl.atlas.cells(cohort).compute()
    np.testing.assert_array_equal(cells[list(atlas.markers)], events[list(atlas.markers)])
    np.testing.assert_array_equal(cells["population"], expected)
    counts = population_table(cohort, "atlas")["count"].groupby("population").sum()
    assert counts.to_dict() == expected.value_counts().to_dict()


def test_normalisation_on_one_side_only_is_told_or_refused(small):
    cl.atlas.fit(small.cohort(), **dict(SCATTERED) | {"freeze_as": "plain"})
    with pytest.warns(cl.CytolakeWarning, match="This cohort is normalised, and the atlas's"):
        cl.label(_rescaled(small.cohort()), Atlas(frozen="plain"))
    other = _rescaled(small.cohort(transform={"name": "arcsinh", "cofactor": 9}))
    with pytest.raises(InputError, match="normalised under other transforms"):
        cl.label(other, Atlas(frozen="plain"))
    cl.atlas.fit(_rescaled(small.cohort()), **dict(SCATTERED) | {"freeze_as": "even"})
    with pytest.warns(cl.CytolakeWarning, match="reference was normalised, and this cohort is not"):
        cl.label(small.cohort(), Atlas(frozen="even"))


def test_cells_are_not_placed_from_other_values_than_were_labelled(small):
    cl.label(small.cohort(), SCATTERED)
    with pytest.raises(UsageError, match="other compensation"):
        cl.atlas.cells(small.cohort(compensation="none"))
    with pytest.raises(UsageError, match="other normalisation"):
        cl.atlas.monitor(_rescaled(small.cohort()))


def test_a_donor_who_leaves_the_reference_is_told_of(small, tmp_path):
    cl.label(small.cohort(), SCATTERED)
    sheet = tmp_path / "small/samples.csv"
    rows = pd.read_csv(sheet)
    rows.loc[rows["subject"] == "R002", "group"] = "relapse"
    rows.to_csv(sheet, index=False)
    small.ingest(tmp_path / "small/fcs", samples=sheet)
    with pytest.warns(cl.CytolakeWarning, match="cells of R002 for normal"):
        cl.label(small.cohort(), SCATTERED)
    assert "R002 for normal" in cl.atlas.monitor(small.cohort()).cautions[0]
    cl.label(small.cohort(refit=True), SCATTERED)
    assert len(cl.atlas.load(small.cohort(), "atlas").cells) == 1_200
    assert "R002" not in " ".join(cl.atlas.monitor(small.cohort()).cautions)


def test_an_excluded_donor_is_told_of(small):
    cl.label(small.cohort(), SCATTERED)
    with pytest.warns(cl.CytolakeWarning, match="1 reference sample that this cohort leaves out"):
        cl.label(small.cohort(exclude=["R002"]), SCATTERED)
    patients = cl.atlas.monitor(small.cohort(where="group != 'recovered'"))
    assert "leaves out" not in " ".join(patients.cautions)
