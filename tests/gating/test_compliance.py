"""ISAC's Gating-ML truth files and FlowJo's own counts."""

import json

import numpy as np

from cytolake.populations.densities import density
from cytolake.populations.gates import Gates
from cytolake.report.figures.density import density_plots
from tests.gating.gated import lake_of, members

BINNED = "flowjo/line/simple_poly_and_rect_v2_poly50.wsp"


def test_every_truth_file_matches_event_by_event_in_every_file_that_defines_it(data, tmp_path):
    folder = data / "gating" / "gatingml"
    cohort = lake_of(tmp_path, folder / "data1.fcs").cohort()
    expected = json.loads((folder / "expected.json").read_text())["gates"]
    files = {file for gate in expected.values() for file in gate["defined_in"]}
    found = {file: members(cohort, file=folder / "gml" / file)["data1"] for file in files}
    wrong = {}
    for name, gate in expected.items():
        truth = np.loadtxt(folder / "truth" / f"Results_{name}.txt").astype(bool)
        for file in gate["defined_in"]:
            if differ := int((found[file][gate["gate_id"]] != truth).sum()):
                wrong[name, file] = differ
    assert len(expected) == 51
    assert wrong == {}


def test_flowjo_counts(data, tmp_path):
    folder = data / "gating"
    cases = json.loads((folder / "flowjo" / "expected.json").read_text())
    lake = lake_of(tmp_path, *{folder / case["fcs"] for case in cases.values()})
    assert len(cases) == 6
    for file, case in cases.items():
        sample = case["sample"].removesuffix(".fcs")
        cohort = lake.cohort(exclude=lake.samples.index.drop(sample))
        counts = members(cohort, file=folder / file)[sample].sum()
        assert list(counts.index) == [p["path"][-1] for p in case["populations"]]
        for population in case["populations"]:
            ours, theirs = counts[population["path"][-1]], population["flowjo_count"]
            if file == BINNED:  # FlowJo's binning loses a sliver that exact geometry keeps.
                assert ours == population["flowkit_1_3_2_count"]
            else:
                assert abs(ours - theirs) <= max(15, 0.005 * theirs), population


def test_typed_gates_find_the_known_share_of_activated_t_cells(data, tmp_path):
    cohort = lake_of(tmp_path, data / "cohorts" / "activation" / "fcs").cohort()
    limits = {"FSC-A": (40_000, None), "PE-A": (3000, None)}
    limits |= {"Alexa Fluor 405-A": (None, 1000), "Alexa Fluor 488-A": (1500, None)}
    gates = [
        {"name": "CD8 T", "units": "linear", "rectangle": limits},
        {
            "name": "CD69+",
            "parent": "CD8 T",
            "units": "linear",
            "rectangle": {"7-AAD-A": (1000, None)},
        },
    ]
    counts = [table.sum() for table in members(cohort, gates=gates).values()]
    assert [round(100 * n["CD69+"] / n["CD8 T"], 1) for n in counts] == [11.5, 9.6, 18.9, 29.0]
    drawn = density(cohort, Gates(gates=gates), gate="CD8 T")
    assert f"{sum(n['CD8 T'] for n in counts) / 200_000:.1%} on 4 axes" in str(density_plots(drawn))
