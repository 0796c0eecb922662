"""Logicle against FlowUtils, and FCS files to prepared events against FlowKit.

FlowKit pins an older pandas, so it runs in the interpreter that CYTOLAKE_FLOWKIT_PYTHON names.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from flowutils import transforms as flowutils

from benchmarks.harness import Row, best_of, real_data
from cytolake.formats.fcs.write import write_fcs
from cytolake.formats.readers import open_recordings
from cytolake.formats.recording import Recording
from cytolake.formats.sources import find_sources
from cytolake.prepare import Logicle, Preparation, choose_markers, make_recipe

LOGICLE = Logicle(t=262144, w=0.75, m=4.5)
ROWS = 65_536
TOLERANCE = 1e-6

FLOWKIT = """
import sys, time
import flowkit, numpy

def prepare(path):
    sample = flowkit.Sample(path, subsample=1)
    sample.apply_compensation(sample.metadata.get("spill") or sample.metadata["spillover"])
    sample.apply_transform(flowkit.transforms.LogicleTransform(262144, 0.75, 4.5, 0))
    return sample

out, *paths = sys.argv[1:]
seconds = []
for _ in range(2):
    start = time.perf_counter()
    samples = [prepare(path) for path in paths]
    seconds.append(time.perf_counter() - start)
events = samples[0].get_events(source="xform")
numpy.savez(out, seconds=min(seconds), events=events, channels=samples[0].pnn_labels)
"""


def run() -> Iterator[Row]:
    paths = sorted((real_data() / "cohorts" / "activation" / "fcs").glob("*.fcs"))
    recordings = _open(paths)
    header = recordings[0].header
    stored = np.concatenate([chunk for one in recordings for chunk in one.chunks(ROWS)])
    yield _logicle(_prepare(paths, Preparation(compensation="file", transform="none"))[1])
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder) / "large.fcs"
        write_fcs(large, np.tile(stored, (3, 1)), header.channels, spillover=header.spillover)
        yield _from_files("4 files of 50,000 events", paths, Path(folder))
        yield _from_files("1 file of 600,000 events", [large], Path(folder))


def _logicle(chunks: Sequence[np.ndarray]) -> Row:
    values = np.concatenate(chunks).ravel()
    peer = partial(flowutils.logicle, values, None, t=LOGICLE.t, w=LOGICLE.w, m=LOGICLE.m)
    note = _agreement(LOGICLE(values), peer())
    work = f"Logicle, {len(values):,} compensated values"
    return Row(work, "FlowUtils", best_of(peer), best_of(partial(LOGICLE, values), 5), 20, note)


def _from_files(size: str, paths: Sequence[Path], folder: Path) -> Row:
    if "CYTOLAKE_FLOWKIT_PYTHON" not in os.environ:
        raise SystemExit("Set CYTOLAKE_FLOWKIT_PYTHON to a Python interpreter that has FlowKit.")
    result = folder / "flowkit.npz"
    command = [os.environ["CYTOLAKE_FLOWKIT_PYTHON"], "-c", FLOWKIT, result, *paths]
    subprocess.run(list(map(str, command)), check=True)
    preparation = Preparation(compensation="file", transform=LOGICLE)
    markers, chunks = _prepare(paths[:1], preparation)
    with np.load(result) as peer:
        columns = [list(peer["channels"]).index(marker) for marker in markers]
        note = _agreement(np.concatenate(chunks), peer["events"][:, columns])
        seconds = float(peer["seconds"])
    ours = best_of(partial(_prepare, paths, preparation))
    return Row(f"FCS to prepared events, {size}", "FlowKit", seconds, ours, 5, note)


def _open(paths: Sequence[Path]) -> list[Recording]:
    return [open_recordings(source)[0] for source in find_sources(paths)[0]]


def _prepare(paths: Sequence[Path], given: Preparation) -> tuple[Sequence[str], list[np.ndarray]]:
    recordings = _open(paths)
    preparation, _ = choose_markers({str(i): one.header for i, one in enumerate(recordings)}, given)
    chunks: list[np.ndarray] = []
    for recording in recordings:
        chunks += map(make_recipe(recording.header, preparation).apply, recording.chunks(ROWS))
    return preparation.chosen_markers(), chunks


def _agreement(ours: np.ndarray, theirs: np.ndarray) -> str:
    error = np.abs(ours - theirs).max()
    if not error <= TOLERANCE:
        raise SystemExit(f"cytolake and its peer differ by {error:.1e}, more than {TOLERANCE:g}.")
    return f"largest difference {error:.0e}"
