"""Panel sheets, tubes and instruments' channels, where a slip would merge what differs."""

import pytest

import cytolake as cl
from cytolake.errors import CytolakeWarning, InputError
from cytolake.formats.recording import Channel, Header
from cytolake.prepare.channels import default_markers, describe_channels
from tests.trials import events_of, write_sample, write_trial


def test_a_panel_sheet_does_not_turn_one_marker_into_another(tmp_path):
    fcs, panel, lake = write_trial(tmp_path / "fcs", 2), tmp_path / "p.csv", cl.Lake(tmp_path / "l")
    for number, marker in enumerate(["CD8a", "CD80", "spare"], 2):
        write_trial(fcs, [number], markers=("CD3", "CD4", marker))
    lake.ingest(fcs)
    panel.write_text("channel,marker\nFL3-A,CD8\n")
    assert any("s03 (CD80 as CD8)" in line for line in cl.inspect(fcs, panel=panel).warnings)
    with pytest.warns(CytolakeWarning, match="this file has CD80 there"):
        assert list(lake.cohort(panel=panel).members) == ["s00", "s01", "s02", "s04"]
    assert len(lake.cohort(panel=panel, aliases={"CD80": "CD8"})) == 5
    assert lake.cohort(aliases={"FL1-A": "CD45"}, markers=["CD45", "CD4"]).markers == (
        "CD45",
        "CD4",
    )


@pytest.fixture
def lake_of_tubes(tmp_path):
    rows = ["file,specimen,subject,visit,tube,arm"]
    for number in range(8):
        subject, visit, tube = number // 4, number // 2 % 2, number % 2
        markers = ("CD45", "CD19", ["CD10", "CD66"][tube])
        write_sample(tmp_path / "fcs" / f"s{number}.fcs", events_of(number), markers)
        arm = "slip" if number == 7 else "AB"[subject]
        rows.append(f"s{number},P{subject}v{visit},P{subject},{visit},{tube},{arm}")
    (tmp_path / "s.csv").write_text("\n".join(rows))
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(tmp_path / "fcs", samples=tmp_path / "s.csv")
    return lake


def test_tubes_that_disagree_lose_one_value_and_not_the_column(lake_of_tubes):
    cohort = lake_of_tubes.cohort(tubes="specimen")
    assert cohort.samples["arm"].dropna().to_dict() == {"P0v0": "A", "P0v1": "A", "P1v0": "B"}
    assert "tube" not in cohort.samples
    assert any("P1v1 disagree about 'arm'" in choice.reason for choice in cohort.choices)


def test_two_visits_are_not_merged_as_tubes(lake_of_tubes):
    with pytest.raises(InputError, match="same markers and differ in 'visit'"):
        lake_of_tubes.cohort(tubes="subject")


@pytest.mark.parametrize(
    "others",
    [
        [
            "Size (FSC)",
            "Diffusivity (eGFP)",
            "Center of Mass (X) (eGFP)",
            "V1 (420)-A",
            "Saturated",
        ],
        ["BSC-A", "PE-A-Compensated"],
        ["PC1", "Cluster_k20"],
        ["Ce140Di=140Ce_EQBeads", "Xe131Di=131Xe_Environ", "ArAr80Di=80ArAr"],
        ["FL3-A=Unstained", "FL4-A=FMO"],
    ],
)
def test_only_stains_are_default_markers(others):
    stains = ["CD3 : APC-Cy7 - Area", "CD4", "CD8"]
    if others[0].startswith("Ce140"):
        stains = ["Nd142Di=142Nd_CD3", "Nd143Di=143Nd_CD4", "Nd144Di=144Nd_CD8"]
    channels = tuple(Channel(*name.split("=")) for name in stains + others)
    found = default_markers(describe_channels(Header(channels, 1)))
    assert [info.label for info in found] == ["CD3", "CD4", "CD8"]


def test_one_batchs_unmixing_matrix_names_no_markers_for_the_others(tmp_path):
    for number in range(5):
        markers = ("CD3", "CD4", "CD8") if number < 3 else (None,) * 3
        write_sample(tmp_path / "fcs" / f"s{number}.fcs", 1_000 * events_of(number), markers)
    (tmp_path / "dyes.csv").write_text(",FL1-A,FL2-A,FL3-A\nCD19,1,0.5,0\nCD20,0,0.25,1\n")
    (tmp_path / "s.csv").write_text("file,compensation\ns3,dyes.csv\ns4,dyes.csv\n")
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(tmp_path / "fcs", samples=tmp_path / "s.csv")
    with pytest.warns(CytolakeWarning, match=r"\(s3, s4\)"):
        assert lake.cohort().markers == ("CD3", "CD4", "CD8")
    with pytest.warns(CytolakeWarning, match=r"\(s0, s1, s2\)"):
        assert list(lake.cohort(markers=["CD19", "CD20"]).members) == ["s3", "s4"]
