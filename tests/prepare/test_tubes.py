import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cytolake.errors import InputError, UsageError
from cytolake.prepare import Tube, merge_tubes

MARKERS = ["CD10", "CD19", "CD20", "CD34", "CD38", "CD45"]
PANELS = {
    "one": ["CD45", "CD19", "CD10"],
    "two": ["CD19", "CD20", "CD45", "CD34"],
    "three": ["CD38", "CD34", "CD19", "CD45"],
}
PHENOTYPES = np.array([[1, 1, 0, 1, 1, 0], [0, 1, 1, 0, 0, 1], [0, 0, 0, 0, 1, 1]])


def cells(seed, size=600):
    """Simulated cells of three types, which the shared markers tell apart."""
    rng = np.random.default_rng(seed)
    return PHENOTYPES[rng.integers(0, 3, size)] + rng.normal(0, 0.05, (size, 6))


def measured(events, markers):
    return events[:, [MARKERS.index(marker) for marker in markers]]


TUBES = {
    n: Tube(panel, measured(cells(len(n) + i), panel))
    for i, (n, panel) in enumerate(PANELS.items())
}


@pytest.mark.parametrize("name", PANELS)
def test_missing_markers_are_recovered_and_marked(name):
    merged, truth = merge_tubes(TUBES), cells(99)
    found, imputed = merged.complete(name, measured(truth, PANELS[name])), merged.imputed(name)
    assert list(merged.markers) == MARKERS
    assert imputed.tolist() == [marker not in PANELS[name] for marker in MARKERS]
    np.testing.assert_array_equal(found[:, ~imputed], truth[:, ~imputed])
    np.testing.assert_array_equal(found.round(), truth.round())


def test_the_donor_is_the_nearest_event_on_all_shared_markers():
    events = TUBES["two"].events
    found = merge_tubes(TUBES).complete("two", events)
    donors = TUBES["three"].events
    nearest = cdist(events[:, [3, 0, 2]], donors[:, 1:]).argmin(axis=1)
    np.testing.assert_array_equal(found[:, MARKERS.index("CD38")], donors[nearest, 0])


def test_neither_blocks_nor_the_tubes_names_and_order_matter():
    events = TUBES["one"].events
    renamed = merge_tubes({name[::-1]: TUBES[name] for name in reversed(TUBES)})
    blocks = [renamed.complete("eno", block) for block in np.split(events, [0, 1, 77])]
    np.testing.assert_array_equal(
        np.concatenate(blocks), merge_tubes(TUBES).complete("one", events)
    )


def test_spellings_join_and_gaps_are_neither_given_nor_filled():
    merged = merge_tubes(
        {
            "a": Tube(["HLA-DR", "CD45"], np.zeros((1, 2))),
            "b": Tube(["HLADR", "CD45", "CD3"], np.array([[0, 0, np.nan], [1, 1, 5]])),
        }
    )
    found = merged.complete("a", np.array([[0, 0], [np.nan, 0]]))
    np.testing.assert_array_equal(found, [[5, 0, 0], [np.nan, 0, np.nan]])


def test_what_cannot_be_merged_is_refused():
    apart = {
        "a": Tube(["CD3", "CD45"], np.ones((5, 2))),
        "b": Tube(["CD4", "CD45"], np.ones((5, 2))),
    }
    with pytest.raises(InputError, match="'a' cannot be given CD4"):
        merge_tubes(apart)
    with pytest.raises(InputError, match="one column for each marker"):
        merge_tubes(TUBES).complete("one", np.ones((5, 2)))
    with pytest.raises(UsageError, match="Did you mean 'three'"):
        merge_tubes(TUBES).imputed("tree")
