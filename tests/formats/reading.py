"""Reading a file that a test has built."""

import numpy as np

from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import source_at


def events_of(recording, rows=4099):
    empty = np.empty((0, len(recording.header.channels)), np.float32)
    return np.concatenate([empty, *recording.chunks(rows)])


def open_bytes(folder, content):
    path = folder / "sample.fcs"
    path.write_bytes(content)
    return open_recordings(source_at(path))


def read_bytes(folder, content):
    """The events and final header of a file of one sample."""
    (recording,) = open_bytes(folder, content)
    return events_of(recording), recording.header


def repaired(header, words):
    return any(words in repair for repair in header.repairs)
