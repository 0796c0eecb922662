"""Where a panel sheet that was written for one panel would misname the channels of another."""

import re
from collections.abc import Mapping

from cytolake.formats.recording import Header
from cytolake.prepare.channels import ChannelInfo, describe_channels
from cytolake.prepare.roles import is_well_known
from cytolake.prepare.spelling import channel_key, marker_key


def misnamed(
    headers: Mapping[str, Header], aliases: Mapping[str, str]
) -> dict[str, list[ChannelInfo]]:
    """By sample, the channels where a channel's alias would merge two different markers.

    An alias may correct a name that every file has wrong, or tidy its spellings. It may not turn
    CD19 into CD8 where other files do have CD8 on that channel, unless CD19 has an alias itself.
    """
    if not aliases:
        return {}
    layouts = {header.channels: header for header in headers.values()}
    as_written = {
        (channel_key(info.channel), info.key)
        for header in layouts.values()
        for info in describe_channels(header)
    }
    explained = set(map(marker_key, aliases))
    clashes = {
        layout: [
            info
            for info in describe_channels(header, aliases)
            if (channel_key(info.channel), info.key) in as_written
            and marker_key(info.written) not in explained
            and _plainly_differ(info.written, info.label)
        ]
        for layout, header in layouts.items()
    }
    return {name: found for name, h in headers.items() if (found := clashes[h.channels])}


def misnaming(info: ChannelInfo) -> str:
    """The cause and the remedy."""
    return (
        f"The panel sheet calls {info.channel} {info.label}, as other files do, but this file has "
        f"{info.written} there. If they are one marker, add the row `{info.written},{info.label}` "
        "to the sheet; if not, take that channel out of it."
    )


def _plainly_differ(one: str, other: str) -> bool:
    """CD8a may be CD8, but CD45 is not CD4."""
    short, long = sorted(map(marker_key, (one, other)), key=len)
    return is_well_known(one) and not re.search(rf"{re.escape(short)}(?!\d)", long)
