"""The base of every model that users write in YAML or pass as keyword arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from cytolake.errors import UsageError, suggest

_PLAIN_CAUSES = {
    **dict.fromkeys(["tuple_type", "list_type"], "expected a list, as in [a, b]"),
    **dict.fromkeys(["dict_type", "model_type"], "expected `name: value` pairs"),
    "string_type": "expected one piece of text, which may go in quotes",
    "int_parsing": "expected a whole number, as in 5000",
    "float_parsing": "expected a number, as in 0.5",
}
"""Where pydantic's own words are those of Python's types."""


class Settings(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring goes into the schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


def as_list(given: object) -> object:
    """One name stands for a list of one."""
    return [] if given is None else [given] if isinstance(given, str | int) else given


Names = Annotated[
    tuple[str, ...], BeforeValidator(as_list, json_schema_input_type=list[str] | str | None)
]


class Design(Settings):
    """The columns of the sample sheet that describe the study's design. `null` means none."""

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
            homes = [] if path[:-1] else _blocks_with(model, key)
            hint = f"Put it under `{homes[0]}`." if len(homes) == 1 else suggest(key, known)
            text = f"There is no setting `{named}`. {hint}"
        elif detail["type"] == "missing":
            text = f"`{'.'.join(map(str, (*path, detail['loc'][-1])))}` is missing. Add it."
        else:
            cause = detail["msg"].removeprefix("Value error, ").rstrip(".")
            cause = _PLAIN_CAUSES.get(detail["type"], cause)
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


def _blocks_with(model: type[Settings], key: str) -> list[str]:
    """The model's fields that have a setting of this name inside."""
    return [
        name
        for name, field in model.model_fields.items()
        if any(key in inner.model_fields for inner in _models_in([field.annotation]))
    ]


def _models_in(annotations: Iterable[Any]) -> list[type[Settings]]:
    found: list[type[Settings]] = []
    for annotation in annotations:
        is_model = isinstance(annotation, type) and issubclass(annotation, Settings)
        found += [annotation] if is_model else _models_in(get_args(annotation))
    return found
