"""Stored summaries come back as they were saved."""

import ast

import numpy as np
import pytest

from cytolake.store.bucket import Bucket
from cytolake.store.derived import SummaryStore

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "array",
    [
        GRID,
        GRID.T,
        GRID[:, ::2],
        GRID[:0],
        GRID > 3,
        np.array(7),
        np.array(""),
        np.array(["é", "bc"]),
    ],
)
def test_an_array_comes_back_without_pythons_parser_which_threads_break(array, monkeypatch):
    store = SummaryStore(Bucket.in_memory(), "method")
    store.save("sample", {"values": array})
    with monkeypatch.context() as patched:
        patched.delattr(ast, "parse")
        found = store.load("sample")["values"]
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.flags.writeable and found.flags.aligned
