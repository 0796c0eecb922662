"""Finding and opening files: on disk, on S3, over HTTP, and inside zip archives."""

from cytolake.formats.sources.discovery import TABLE_SUFFIXES, find_sources, source_at
from cytolake.formats.sources.source import FCS_MAGIC, Source, public_address

__all__ = ["FCS_MAGIC", "TABLE_SUFFIXES", "Source", "find_sources", "public_address", "source_at"]
