"""The `cytolake` command. Commands import what they need late, so that `--help` is instant."""

from cytolake.cli.entry import main

__all__ = ["main"]
