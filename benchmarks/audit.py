"""Audits of a simulated corpus with FlowCyt's 30 patients, class totals and 21 million events.

The corpus takes 1.3 GB in a temporary folder. One step can be run by itself, on a folder that is
kept: `python -m benchmarks.audit FOLDER build`, and then a step, such as `full tenth`.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake import audit
from cytolake.audit.transport.auditing import audit_bounded
from cytolake.audit.transport.results import Auditing
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel

MARKERS = [f"CD{number}" for number in range(1, 13)]
TENTH = "sample in ['Case1', 'Case3', 'Case5']"
PEER_PATIENTS = 3
"""pandas reads only so many CSV files, which take 150 bytes an event. Its time is scaled up."""


def build(folder: Path) -> None:
    totals = pd.read_csv(real_data() / "published/flowcyt_class_totals.csv", index_col="patient")
    centres = np.random.default_rng(0).uniform(2, 5, (6, len(MARKERS))).astype(np.float32)
    lake, channels = cl.Lake(folder / "lake"), [Channel(name) for name in (*MARKERS, "label")]
    for number, (patient, counts) in enumerate(totals.iterrows()):
        rng, classes = np.random.default_rng(number), np.repeat(np.arange(6), counts)
        latent = rng.standard_normal((len(classes), len(MARKERS)), np.float32)
        values = 100 * np.sinh(centres[classes] + 0.5 * latent + 0.3 * latent[:, :1])
        events = np.column_stack([values, classes.astype(np.float32)])
        write_fcs(file := folder / f"Case{patient}.fcs", events, channels)
        lake.ingest(file)
        file.unlink()
        if number < PEER_PATIENTS:
            table = pa.Table.from_arrays(list(events.T), [*MARKERS, "label"])
            csv.write_csv(table, folder / f"Case{patient}.csv")
    audit.draw(lake.cohort(), "all")
    audit.draw(lake.cohort(where=TENTH), "tenth")


def with_pandas(file: Path) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """Events, class fractions, means and SDs, from chunks as the FlowCyt study reads them."""
    rows, classes, sums = 0, np.zeros(6), np.zeros((2, len(MARKERS)))
    for chunk in pd.read_csv(file, chunksize=200_000, dtype=np.float64):
        values = chunk[MARKERS].to_numpy()
        rows += len(chunk)
        classes += np.bincount(chunk["label"].to_numpy(np.int64), minlength=6)
        sums += values.sum(axis=0), np.einsum("ij,ij->j", values, values)
    mean = sums[0] / rows
    return rows, classes / rows, mean, np.sqrt(sums[1] / rows - mean**2)


def published(folder: Path, name: str) -> dict[str, float]:
    bounded, started = audit.load(cl.Lake(folder / "lake"), name), time.perf_counter()
    peer = {file.stem: with_pandas(file) for file in folder.glob("*.csv")}
    rate = sum(found[0] for found in peer.values()) / (time.perf_counter() - started)
    means = audit.diagnostics(bounded).mean_errors
    _, _, mean, sd = peer["Case1"]
    theirs = (bounded.read("Case1")[MARKERS].mean() - mean) / sd
    events = int(bounded.counts["events"].sum())
    return {
        "events": events,
        "seconds": best_of(lambda: audit.diagnostics(bounded), 2),
        "peer": events / rate,
        "difference": (theirs - means.loc["Case1"]).abs().max(),
    }


def full(folder: Path, name: str) -> dict[str, float]:
    bounded, started = audit.load(cl.Lake(folder / "lake"), name), time.perf_counter()
    found = audit_bounded(bounded, Auditing(), ticket=str(time.time()))  # so never from the cache
    return {
        "events": found.events,
        "seconds": time.perf_counter() - started,
        "honest": found.honest,
        "fraction": found.largest_fraction_error,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
    }


def verify(folder: Path, name: str) -> dict[str, float]:
    return {"seconds": best_of(lambda: audit.verify(cl.Lake(folder / "lake")), 1)}


STEPS: dict[str, Callable[[Path, str], dict[str, float]]] = {
    step.__name__: step for step in (published, full, verify)
}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:

        def step(*arguments: str) -> dict[str, float]:
            """In a process of its own, so that its peak memory is its own."""
            command = [sys.executable, "-m", "benchmarks.audit", folder, *arguments]
            return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

        step("build")
        quick, tenth, whole = step("published", "all"), step("full", "tenth"), step("full", "all")
        checked = step("verify", "all")
    peer, events = "Chunked pandas on CSV: fractions and moments", quick["events"]
    note = f"{_rate(events, quick)}; mean errors agree within {quick['difference']:.0e} SD"
    yield Row(
        "Audit of class fractions and moments", peer, quick["peer"], quick["seconds"], 6, note
    )
    memory = (
        f"{tenth['megabytes']:.0f} MB on a tenth of the corpus, {whole['megabytes']:.0f} on all"
    )
    note = f"{_rate(events, whole)}; {memory}"
    yield Row("Full audit, with 199 replays", peer, quick["peer"], whole["seconds"], note=note)
    note = _rate(events, checked)
    yield Row("Verifying every byte", peer, quick["peer"], checked["seconds"], note=note)


def _rate(events: float, measured: dict[str, float]) -> str:
    return f"{events / measured['seconds'] / 1e6:.1f} M events/s on one core"


def main(folder: str, step: str, name: str = "all", workers: str = "1") -> None:
    if step == "build":
        build(Path(folder))
        print("{}")
    else:
        with cl.cluster(workers=int(workers)):
            print(json.dumps(STEPS[step](Path(folder), name)))


if __name__ == "__main__":
    main(*sys.argv[1:])
