"""How files become samples: the same options in Python, on the command line and in YAML."""

from pydantic import Field, field_validator

from cytolake.formats.metadata import from_pattern
from cytolake.settings import Names, Settings


class IngestOptions(Settings):
    samples: Names = ()
    """Sample sheets (CSV, TSV or XLSX), with one row for each file. A later sheet's cells win."""
    pattern: str | None = None
    """Metadata to take from file names, such as `{subject}_day{visit}`."""
    keywords: dict[str, str] = Field(default_factory=dict)
    """Metadata to take from FCS keywords: a column's name, then its keyword, such as `$DATE`."""
    populations: str | None = None
    """Joins files of one population each into labelled samples: `{sample}_{population}`."""

    @field_validator("pattern", "populations")
    @classmethod
    def _parses(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            from_pattern(pattern, "")
        return pattern

    @field_validator("populations")
    @classmethod
    def _has_both_fields(cls, pattern: str | None) -> str | None:
        plain = (pattern or "").replace("*}", "}")
        if pattern is not None and not ("{sample}" in plain and "{population}" in plain):
            raise ValueError("it must hold both {sample} and {population}")
        return pattern
