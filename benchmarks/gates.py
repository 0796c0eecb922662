"""A real FlowJo workspace of 15 gates, against FlowKit and against merely reading the events.

FlowKit pins an older pandas, so it runs in the interpreter that CYTOLAKE_FLOWKIT_PYTHON names.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake.formats.fcs.write import write_fcs
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources.discovery import source_at
from cytolake.gating.plan import Plan
from cytolake.populations.gates import Gates

COPIES = 52
"""Of the sample's 19,225 events, which makes a million."""

FLOWKIT = """
import json, sys, time
import flowkit

workspace_path, fcs = sys.argv[1:]
start = time.perf_counter()
workspace = flowkit.Workspace(workspace_path, fcs_samples=flowkit.Sample(fcs, subsample=1))
loaded = time.perf_counter()
workspace.analyze_samples(use_mp=False)
end = time.perf_counter()
report = workspace.get_analysis_report()
counts = dict(zip(report["gate_name"], map(int, report["count"])))
print(json.dumps({"whole": end - start, "gating": end - loaded, "counts": counts}))
"""


def run() -> Iterator[Row]:
    folder = real_data() / "gating" / "flowjo" / "mouse_68983"
    gates = Gates(file=str(folder / "gating.wsp"))
    with tempfile.TemporaryDirectory() as scratch:
        large = _enlarged(folder / "68983.fcs", Path(scratch))
        _label(Path(scratch) / "warm-up", folder / "68983.fcs", gates)
        cohort, whole, labelling = _label(Path(scratch) / "lake", large, gates)
        ((name, sample),) = cohort.members.items()
        plan, numbers = gates.plans(cohort)[name], range(len(sample.stored.chunk_sizes))
        assert isinstance(plan, Plan)
        chunks = [sample.stored.chunk(number) for number in numbers]
        reading = best_of(lambda: [sample.stored.chunk(number) for number in numbers])
        gating = best_of(lambda: [plan.apply(chunk, chunk) for chunk in chunks])
        counts = sum(plan.apply(chunk, chunk).members.sum(axis=0) for chunk in chunks)
        work = f"{len(plan.gates)} FlowJo gates on {sample.size:,} events"
        yield Row(f"{work}, in memory", "Reading them from the lake", reading, gating)
        yield Row(
            f"{work}, read, gated and stored", "Reading them from the lake", reading, labelling
        )
        preparing = best_of(lambda: [sample.block(number) for number in numbers])
        yield Row(
            f"{work}, read, gated and stored", "Reading and preparing them", preparing, labelling
        )
        if python := os.environ.get("CYTOLAKE_FLOWKIT_PYTHON"):
            command = [python, "-c", FLOWKIT, str(gates.file), str(large)]
            peer = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            theirs = np.array([peer["counts"][gate.name] for gate in plan.gates])
            note = f"Counts differ by at most {np.abs(theirs - counts).max()} events."
            yield Row(f"{work}, in memory", "FlowKit", peer["gating"], gating, note=note)
            note = "Ours includes ingest, choosing the cohort's defaults and storing the labels."
            yield Row(f"{work}, from the FCS file", "FlowKit", peer["whole"], whole, note=note)


def _enlarged(original: Path, folder: Path) -> Path:
    """The same acquisition, as far as the workspace can tell, with its events repeated."""
    (recording,) = open_recordings(source_at(original))
    header, path = recording.header, folder / original.name
    events = np.tile(np.concatenate([*recording.chunks(65_536)]), (COPIES, 1))
    keywords = {name: header.keywords[name] for name in ("$FIL", "$DATE", "$BTIM")}
    write_fcs(path, events, header.channels, spillover=header.spillover, keywords=keywords)
    return path


def _label(address: Path, file: Path, gates: Gates) -> tuple[cl.Cohort, float, float]:
    """The cohort, the seconds for everything, and the seconds for labelling alone."""
    start, lake = time.perf_counter(), cl.Lake(address)
    lake.ingest(file)
    cohort = lake.cohort()
    assert cohort.usable, "the census belongs to the cohort, whatever is done with it"
    checked = time.perf_counter()
    cl.label(cohort, gates)
    end = time.perf_counter()
    return cohort, end - start, end - checked
