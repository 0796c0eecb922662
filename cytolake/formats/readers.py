"""From a file to the samples in it, whatever its format."""

from cytolake.formats.fcs import open_fcs
from cytolake.formats.recording import Recording
from cytolake.formats.sources import TABLE_SUFFIXES, Source


def open_recordings(source: Source) -> list[Recording]:
    """A file's samples, from its headers alone. Raises `InputError` if it cannot be read."""
    if source.suffix in TABLE_SUFFIXES and not source.starts_as_fcs():
        from cytolake.formats.event_tables import open_event_table

        return [open_event_table(source)]
    return list(open_fcs(source))
