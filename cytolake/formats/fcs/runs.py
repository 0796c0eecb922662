"""Chosen rows of an FCS file, fetching their bytes and no others."""

import io

import numpy as np

from cytolake.formats.fcs.decode import Decoder
from cytolake.formats.fcs.faults import blamed_on
from cytolake.formats.fcs.read import DataSet


def read_rows(data: DataSet, rows: np.ndarray) -> np.ndarray:
    """Stored values of some rising rows, with one request for each contiguous run."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    # The usual buffer would read far past the end of each short run.
    with blamed_on(data.source.address), io.BufferedReader(data.source.open().detach(), 1) as file:
        decoder = Decoder(file, data.placement)
        return np.concatenate([decoder.read(range(run[0], run[-1] + 1)) for run in runs])
