"""The `chosen:` block, which tells the values that cytolake chose from a user's edits."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cytolake.formats.matrices import read_spillover
from cytolake.formats.panel_sheets import read_panel_sheet
from cytolake.notes import Choice
from cytolake.pipeline.spec import Pipeline, Reason, Record
from cytolake.store.keys import digest

_DECIDING = ("prepare", "quality", "normalise", "population")
"""The settings that decide which events are analysed, and on what scale."""
_FITTED_TO_EVENTS = ("prepare.sma", "prepare.marker_transforms", "labels", "metrics", "thresholds")
_ALWAYS_OPEN = ("design", "metrics.ged.labels")
"""These follow the sheet's columns and the label sets, which may change at any run."""
_BY_MARKER = ("clip", "ranges", "thresholds")


def standing(pipeline: Pipeline) -> dict[str, Reason]:
    """The recorded choices that the user has not edited, or not for every marker."""
    reasons, data = pipeline.chosen.reasons if pipeline.chosen else {}, pipeline.as_data()
    return {at: why for at, why in reasons.items() if _unedited(data, at, why)}


def record(asked: Pipeline, resolved: Pipeline, fresh: Iterable[Choice], folder: Path) -> Record:
    """The choices of `asked` that still stand, and those that turned it into `resolved`."""
    reasons, before, after = standing(asked), asked.as_data(), resolved.as_data()
    for choice in fresh:
        earlier = reasons[choice.setting].checksum.split() if choice.setting in reasons else []
        given = _checksums(before, choice.setting)
        users = {key for key, own in given.items() if own not in earlier}
        checksums = _checksums(after, choice.setting)
        # A single value is ours even where the user wrote part of it, such as a transform's name.
        ours = [own for key, own in checksums.items() if key not in users] or checksums.values()
        reasons[choice.setting] = Reason(
            value=choice.value, reason=choice.reason, checksum=" ".join(ours)
        )
    return Record(events=_events(resolved, folder), sheets=resolved.samples, reasons=reasons)


def without_stale(pipeline: Pipeline, folder: Path) -> Pipeline:
    """Reopen the choices that were made for events or labels which the user has since changed."""
    if pipeline.chosen is None:
        return pipeline
    if pipeline.chosen.events != _events(pipeline, folder):
        return reopened(pipeline, _ALWAYS_OPEN + _FITTED_TO_EVENTS)
    return reopened(pipeline, _ALWAYS_OPEN)


def reopened(pipeline: Pipeline, settings: tuple[str, ...]) -> Pipeline:
    """The pipeline without the unedited choices at or under these dotted settings."""
    data = pipeline.as_data()
    for setting, why in standing(pipeline).items():
        holder, key = _find(data, setting)
        if not setting.startswith(settings) or key not in holder:
            continue
        if key in _BY_MARKER:
            for marker in _unedited(data, setting, why):
                del holder[key][marker]
        elif setting == "prepare.sma":
            holder[key] = {"dimensions": holder[key]["dimensions"]}
        else:
            del holder[key]
    return Pipeline.model_validate(data)


def _unedited(data: dict[str, Any], setting: str, why: Reason) -> list[str]:
    return [key for key, own in _checksums(data, setting).items() if own in why.checksum.split()]


def _find(data: dict[str, Any], setting: str) -> tuple[dict[str, Any], str]:
    """The mapping that holds a dotted setting, and its key. Users' names may have dots too."""
    for key in sorted(data, key=len, reverse=True):
        if key != setting and setting.startswith(f"{key}.") and isinstance(data[key], dict):
            return _find(data[key], setting.removeprefix(f"{key}."))
    return data, setting


def _checksums(data: dict[str, Any], setting: str) -> dict[str, str]:
    """One for each marker's entry or, for other settings, one for the whole value."""
    holder, key = _find(data, setting)
    parts = holder.get(key, {}) if key in _BY_MARKER else {key: holder.get(key)}
    return {name: digest(name, value)[:6] for name, value in parts.items()}


def _events(pipeline: Pipeline, folder: Path) -> str:
    data, located = pipeline.as_data(), pipeline.located(folder)
    panel = located.panel and read_panel_sheet(located.panel).aliases
    matrix = (address := located.prepare.matrix_address) and read_spillover(address).values
    return digest([data.get(setting) for setting in _DECIDING], panel, matrix)[:8]
