"""The Flow Cytometry Standard: versions 2.0 to 3.2, and Beckman Coulter's two-part LMD."""

from cytolake.formats.fcs.read import DataSet, open_data_sets, open_fcs
from cytolake.formats.fcs.timing import time_channel, time_step
from cytolake.formats.fcs.write import write_fcs

__all__ = ["DataSet", "open_data_sets", "open_fcs", "time_channel", "time_step", "write_fcs"]
