"""Reference atlases: maps of normal cells, level by level, that label every cell of a cohort."""

from cytolake.atlas.applied import cells
from cytolake.atlas.evaluation import evaluate
from cytolake.atlas.files import save
from cytolake.atlas.footprints import follow
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.keeping import fit, load
from cytolake.atlas.labeller import Atlas
from cytolake.atlas.levels import Level
from cytolake.atlas.monitoring import Monitoring, monitor
from cytolake.atlas.trials import Trials, compare_methods, sweep

__all__ = [
    "Atlas",
    "FrozenAtlas",
    "Level",
    "Monitoring",
    "Trials",
    "cells",
    "compare_methods",
    "evaluate",
    "fit",
    "follow",
    "load",
    "monitor",
    "save",
    "sweep",
]
