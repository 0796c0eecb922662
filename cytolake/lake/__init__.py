"""The public `Lake`, and ingest."""

from cytolake.lake.ingest import Ingested
from cytolake.lake.lake import Lake

__all__ = ["Ingested", "Lake"]
