"""Compiled code gives the same answers on any CPU, and is never stale."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cytolake import kernels

SCRIPT = """
import json
import numpy as np
from cytolake.kernels import lowering
from cytolake.kernels.kmeans import fit_centres
from cytolake.kernels.neighbours import build_index, cross_distances, own_distances
from cytolake.kernels.sinkhorn import sinkhorn

rng = np.random.default_rng(0)
x, y = rng.normal(size=(2, 700, 21)) + 3 * rng.integers(2, size=(2, 700, 1))
a, b = build_index(x), build_index(y)
moved = sinkhorn(x, y, epsilon=5)
print(json.dumps({
    "features": sorted(lowering.FEATURES),
    "neighbours": np.concatenate([own_distances(a), *cross_distances(a, b)]).tolist(),
    "centres": fit_centres(x, 10, rng).ravel().tolist(),
    "transport": [moved.cost, moved.dual, float(moved.converged)],
}))
"""


def answers(**variables):
    command = [sys.executable, "-c", SCRIPT]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def test_a_generic_cpu_agrees_with_this_one():
    generic, native = answers(NUMBA_CPU_NAME="generic"), answers()
    assert generic["features"] == []
    assert generic["neighbours"] == native["neighbours"]
    assert generic["centres"] == pytest.approx(native["centres"], abs=1e-12)
    assert generic["transport"] == pytest.approx(native["transport"], rel=1e-3)


def test_a_change_to_an_inlined_file_compiles_again(tmp_path):
    folder = tmp_path / "cytolake" / "kernels"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    shutil.copy(Path(kernels.__file__).with_name("jit.py"), folder)
    (folder / "outer.py").write_text(
        "from cytolake.kernels.inner import VALUE\n"
        "from cytolake.kernels.jit import kernel\n"
        "@kernel\n"
        "def read(): return VALUE\n"
    )
    script = "from cytolake.kernels.outer import read; print(read(), len(read.stats.cache_hits))"

    def value_and_hits(value):
        (folder / "inner.py").write_text(f"VALUE = {value}")
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path).split()

    assert [value_and_hits(v) for v in (1, 1, 2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
