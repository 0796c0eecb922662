import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import InputError, UsageError
from cytolake.prepare import (
    Preparation,
    choose_markers,
    group_panels,
    missing_markers,
    plan_analyses,
    unused_channels,
)
from tests.prepare.samples import header, reason_for

TEN = [f"CD{number}" for number in range(1, 11)]


def cohort(*groups):
    """Headers from pairs of a count and a panel."""
    return {
        f"{group}.{copy}": header(*names)
        for group, (count, names) in enumerate(groups)
        for copy in range(count)
    }


def plan(*groups):
    return [(len(p.samples), list(p.markers)) for p in plan_analyses(group_panels(cohort(*groups)))]


def test_panels_that_mostly_agree_are_joined():
    headers = cohort((6, TEN), (4, [*TEN[:9], "CD99"]))
    (analysis,) = plan_analyses(group_panels(headers))
    assert (analysis.markers, analysis.samples) == (tuple(TEN[:9]), tuple(sorted(headers)))
    assert "leaves out CD10, CD99" in analysis.reason


def test_panels_that_differ_stay_apart():
    other = [*TEN[:3], "CD20", "CD21", "CD22"]
    assert plan((4, other), (6, TEN)) == [(6, TEN), (4, other)]


def test_one_odd_file_costs_the_others_nothing():
    assert plan((50, TEN), (1, TEN[:8])) == [(50, TEN), (1, TEN[:8])]
    assert plan((50, TEN), (1, [*TEN, "CD99"])) == [(51, TEN)]


def test_unnamed_channels_are_never_joined_to_named_ones():
    named, bare = ["FITC-A=CD3", "PE-A=CD4"], ["FITC-A", "PE-A"]
    assert plan((3, named), (2, bare)) == [(3, ["CD3", "CD4"]), (2, bare)]
    for larger, smaller in ((named, bare), (bare, named)):
        preparation, _ = choose_markers(cohort((3, larger), (2, smaller)), Preparation())
        assert len(missing_markers(header(*smaller), preparation)) == 2
    headers = cohort((3, named), (2, bare))
    assert len(group_panels(headers, {"FITC-A": "CD3", "PE-A": "CD4"})) == 1


PANELS = st.lists(st.sampled_from([*TEN, "HLA-DR", "HLADR"]), min_size=1, unique_by=lambda m: m[:3])


@given(st.lists(PANELS, min_size=1, max_size=12), st.randoms())
def test_the_plan_ignores_order_and_names(panels, random):
    def outline(panels):
        analyses = plan_analyses(group_panels({str(i): header(*p) for i, p in enumerate(panels)}))
        assert sorted(int(s) for a in analyses for s in a.samples) == list(range(len(panels)))
        return [(a.markers, sorted(sorted(panels[int(s)]) for s in a.samples)) for a in analyses]

    shuffled = [random.sample(panel, len(panel)) for panel in random.sample(panels, len(panels))]
    assert outline(shuffled) == outline(panels)


def test_given_markers_are_found_by_any_name():
    names = ["FS INT", "FITC-A=HLA-DR", "PE-A", "Comp-PE-A", "APC-A=CD4 APC", "BV421-A=CD197"]
    given = Preparation(
        markers=["hladr", "PE.A", "APC-A", "FSC-A", "CD197"],
        aliases={"CD197": "CCR7"},
        marker_transforms={"CD4-APC": "log"},
    )
    preparation, _ = choose_markers(cohort((2, names)), given)
    assert preparation.markers == ("HLA-DR", "PE-A", "CD4", "FS INT", "CCR7")
    assert list(preparation.marker_transforms) == ["CD4"]
    assert choose_markers(cohort((2, names)), preparation)[0] == preparation


@pytest.mark.parametrize(
    ("markers", "message"),
    [
        (["CD45R"], "Did you mean 'CD45RA'"),
        (["CD45RA", "PE-A"], "twice: CD45RA, PE-A"),
        (["FITC-A"], "holds different markers: CD19, CD3"),
        (["CD14"], "Choose from: CD14 on APC-A, CD14 on BV421-A"),
    ],
)
def test_wrong_markers_are_refused(markers, message):
    shared = ["PE-A=CD45RA", "APC-A=CD14", "BV421-A=CD14"]
    headers = cohort((1, ["FITC-A=CD3", *shared]), (1, ["FITC-A=CD19", *shared]))
    with pytest.raises(UsageError, match=message):
        choose_markers(headers, Preparation(markers=markers))


def test_files_without_a_stain_are_refused():
    with pytest.raises(InputError, match="there are: FSC-A, Time"):
        choose_markers(cohort((1, ["FSC-A", "Time"])), Preparation())


def test_the_user_hears_of_unnamed_channels_and_of_doubtful_aliases():
    _, choices = choose_markers(cohort((1, ["FL1-A", "FL2-A"])), Preparation())
    assert "--panel" in reason_for("markers", choices)
    aliases = {"FL1-A": "CD8", "FL2-A": "CD4", "FL9-A": "CD56"}
    _, choices = choose_markers(cohort((1, ["FL1-A=CD19", "FL2-A"])), Preparation(aliases=aliases))
    assert [c.value for c in choices if c.setting == "prepare.aliases"] == ["CD19 as CD8", "FL9-A"]


def test_no_channel_vanishes():
    common = ["Time", "FSC-A", "FITC-A=CD3", "FITC-H", "PE-A=CD4", "APC-A=Live/Dead"]
    headers = cohort((3, common), (1, [*common, "BV421-A=CD19"]))
    preparation, _ = choose_markers(headers, Preparation())
    unused = {o.name: o for o in unused_channels(headers, preparation)}
    assert {name: omission.count for name, omission in unused.items()} == {
        "Time": 4,
        "FSC-A": 4,
        "FITC-H": 4,
        "Live/Dead on APC-A": 4,
        "CD19 on BV421-A": 1,
    }
    assert "only 1 of 4 samples" in unused["CD19 on BV421-A"].reason
    assert "FITC-A" in unused["FITC-H"].reason
