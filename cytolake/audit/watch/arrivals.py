"""Which samples reached the lake together, as the catalogue's versions tell it."""

import json

import numpy as np

from cytolake.lake.ingest import SECONDS_BETWEEN_COMMITS
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.catalogue import Catalogue, Snapshot

MOST_ARRIVALS = 12
"""They share one rate of false alarms, so beyond this neighbours are taken together."""
_LONGEST_PAUSE = 4 * SECONDS_BETWEEN_COMMITS
"""Between two commits of one ingest."""


def arrivals(bucket: Bucket, newest: Snapshot, since: int) -> list[set[str]]:
    """The digests of the samples after each ingest since that version, oldest first."""
    catalogue, versions = Catalogue(bucket), range(min(since, newest.version), newest.version + 1)
    times = list(concurrently(lambda version: _committed(bucket, version), versions))
    ends = [versions[at] for at in last_commits(times)[:-1]]
    if len(ends) >= MOST_ARRIVALS:
        ends = [ends[at] for at in np.linspace(0, len(ends), MOST_ARRIVALS, dtype=int)[:-1]]
    snapshots = [*map(catalogue.read, ends), newest]
    return [{entry.content for entry in snapshot.entries.values()} for snapshot in snapshots]


def last_commits(times: list[float]) -> list[int]:
    """The places, after the first, of the commits that end an ingest.

    A long ingest commits on its way, and its parts must not be compared: their order is that of
    the files' names. Such a commit comes some time after the one before, and soon before the next.
    """
    gaps = np.diff([*times, np.inf])
    on_the_way = (gaps[:-1] >= SECONDS_BETWEEN_COMMITS) & (gaps[1:] < _LONGEST_PAUSE)
    return (1 + np.flatnonzero(~on_the_way)).tolist()


def _committed(bucket: Bucket, version: int) -> float:
    """In seconds. NaN, which ends an ingest, if the log does not say."""
    log = bytes(bucket.get(f"catalogue/_delta_log/{version:020}.json") or b"")
    line = next((line for line in log.splitlines() if line.startswith(b'{"commitInfo"')), b"")
    try:
        return float(json.loads(line)["commitInfo"]["timestamp"]) / 1000
    except (ValueError, KeyError, TypeError):
        return np.nan
