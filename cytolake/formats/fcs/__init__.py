"""The Flow Cytometry Standard: versions 2.0 to 3.2, and Beckman Coulter's two-part LMD."""

from cytolake.formats.fcs.write import write_fcs

__all__ = ["write_fcs"]
