"""The base of every model that users write in YAML or pass as keyword arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from cytolake.errors import UsageError, suggest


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


Model = TypeVar("Model", bound=Settings)


def from_arguments(model: type[Model], arguments: Mapping[str, object]) -> Model:
    """Validate keyword arguments, with a message for people when they are wrong."""
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        raise UsageError(" ".join(text for _, text in mistakes(model, arguments, error))) from None


def mistakes(
    model: type[Settings], given: object, error: ValidationError
) -> list[tuple[tuple[str | int, ...], str]]:
    """For each wrong setting, the keys that lead to it and a sentence on what is wrong."""
    found: dict[tuple[str | int, ...], str] = {}
    for detail in error.errors():
        path = _path_in(given, detail["loc"])
        dotted = ".".join(map(str, path))
        if detail["type"] == "extra_forbidden":
            known = _keys_at(model, detail["loc"][:-1])
            key = str(detail["loc"][-1])
            named = ".".join([*map(str, path[:-1]), key])
            text = f"There is no setting `{named}`. {suggest(key, known)}"
        elif detail["type"] == "missing":
            text = f"`{'.'.join(map(str, (*path, detail['loc'][-1])))}` is missing. Add it."
        else:
            cause = detail["msg"].removeprefix("Value error, ").rstrip(".")
            text = f"`{dotted}` is wrong: {cause}." if path else f"{cause}."
        found.setdefault(path, text)
    return list(found.items())


def _path_in(given: Any, location: Sequence[str | int]) -> tuple[str | int, ...]:
    """The part of pydantic's location that the user wrote; the rest names union members."""
    path = []
    for step in location:
        listed = isinstance(given, list | tuple) and isinstance(step, int) and step < len(given)
        if listed or (isinstance(given, Mapping) and step in given):
            given = given[step]
            path.append(step)
        elif isinstance(given, list) and step in given:  # names that stand for a mapping's keys
            path.append(given.index(step))
            break
    return tuple(path)


def _keys_at(model: type[Settings], location: Sequence[str | int]) -> list[str]:
    """The fields of the model that pydantic's location leads to."""
    models = [model]
    for step in location:
        inner = [m.model_fields[str(step)].annotation for m in models if step in m.model_fields]
        tagged = [m for m in models if (tag := m.model_fields.get("name")) and tag.default == step]
        models = tagged or _models_in(inner) or models
    return [key for model in models for key in model.model_fields]


def _models_in(annotations: Iterable[Any]) -> list[type[Settings]]:
    found: list[type[Settings]] = []
    for annotation in annotations:
        is_model = isinstance(annotation, type) and issubclass(annotation, Settings)
        found += [annotation] if is_model else _models_in(get_args(annotation))
    return found
