"""Label sets see the values that the cohort analyses, whatever else they read."""

import numpy as np
import pytest

import cytolake as cl
from cytolake.batches import normalise
from cytolake.populations import Clusters, Gates, Phenotypes
from cytolake.populations.defaults import divides, labelled
from cytolake.quality import clean
from tests.batches.sites import MARKERS, Study, cells, values

CUT = 5.3
METHODS = [
    Gates(gates=[{"name": "bright", "rectangle": {"CD3": (CUT, None), "CD19": (None, 3)}}]),
    Phenotypes(table={"bright": "CD3+ CD19-"}, thresholds={"CD3": CUT, "CD19": 3}),
]


def inside(cohort, name):
    return next(cohort.members[name].open().blocks()).members[:, 0]


@pytest.mark.filterwarnings("ignore:.*match no phenotype")
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.kind)
@pytest.mark.parametrize("made_on_normalised", [True, False])
def test_a_marker_that_is_not_analysed_and_a_later_sample(tmp_path, method, made_on_normalised):
    study = Study(tmp_path).site("A").site("B")

    def both():
        plain = study.cohort(markers=MARKERS[:2])
        return normalise(plain), plain

    cl.label(both()[not made_on_normalised], method, name="set")
    study.add("late", cells(7, "B"), site="B", arm="placebo")
    even, plain = both()
    found = labelled(even, "set")
    for name in ("B0", "late"):
        seen, other = (
            values((even if which else plain).with_markers(["CD19"]), name)
            for which in (made_on_normalised, not made_on_normalised)
        )
        np.testing.assert_array_equal(inside(found, name), (seen[:, 0] > CUT) & (seen[:, 2] < 3))
        assert np.mean((seen[:, 0] > CUT) != (other[:, 0] > CUT)) > 0.1


def test_an_earlier_set_is_extended_without_the_normalisation(tmp_path):
    study = Study(tmp_path).site("A").site("B")
    cl.label(study.cohort(), METHODS[0])
    study.add("late", cells(7, "B"), site="B", arm="placebo")
    raw = values(study.cohort(), "late")
    found = labelled(normalise(study.cohort()), "gates")
    np.testing.assert_array_equal(inside(found, "late"), (raw[:, 0] > CUT) & (raw[:, 2] < 3))


def test_a_populations_default_set_serves_it_under_masks_and_normalisation(tmp_path):
    plain = Study(tmp_path).site("A").site("B").cohort()
    cl.label(plain, METHODS[0])
    narrow = normalise(clean(plain).cohort).within("bright")
    own = cl.label(narrow, Clusters(), name="clusters within bright").labels
    assert divides(own, narrow) and not divides(own, plain)
