"""What is different since the audit before."""

from collections.abc import Iterator, Mapping

from cytolake.audit.watch.records import LakeAudit
from cytolake.errors import counted, some


def changes(last: LakeAudit | None, now: LakeAudit) -> list[str]:
    if last is None:
        return ["This is the lake's first audit."]
    before, after = ({f"{f.name} ({f.kind})" for f in one.findings} for one in (last, now))
    lines = list(_between("sample", last.samples, now.samples))
    for noun, digests in now.frozen.items():
        lines += _between(noun, last.frozen.get(noun, {}), digests)
    for what, names in {"New": after - before, "Resolved": before - after}.items():
        if names:
            lines.append(f"{what}: {some(sorted(names))}.")
    return lines or [f"Nothing has changed since audit {last.number} of {last.finished:%Y-%m-%d}."]


def _between(noun: str, old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    kinds = {
        "added": new.keys() - old.keys(),
        "removed": old.keys() - new.keys(),
        "replaced": {name for name in old.keys() & new.keys() if old[name] != new[name]},
    }
    for what, names in kinds.items():
        if names:
            yield f"{counted(len(names), noun)} {what}: {some(sorted(names))}."
