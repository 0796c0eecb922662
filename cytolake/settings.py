"""The base of every model that users write in YAML or pass as keyword arguments."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring goes into the schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class Design(Settings):
    """The columns of the sample sheet that describe the study's design."""

    subject: str | None = None
    """Who a sample came from. Samples of one subject are never treated as independent."""
    visit: str | None = None
    """The order of a subject's samples."""
    group: str | None = None
    """The comparison of interest, such as the treatment arm."""
    batch: str | None = None
    """The site, instrument or run."""
