"""From a sample's stored values to the events that are analysed. No Dask, and no I/O."""

from cytolake.prepare import scale
from cytolake.prepare.channels import ChannelInfo, describe_channels
from cytolake.prepare.defaults import Probe, resolve
from cytolake.prepare.markers import choose_markers, missing_markers, unused_channels
from cytolake.prepare.panels import Panel, group_panels, plan_analyses
from cytolake.prepare.preparation import Preparation
from cytolake.prepare.projection import SpectralMap
from cytolake.prepare.recipe import Recipe, make_recipe, scale_conflict
from cytolake.prepare.ties import jitter
from cytolake.prepare.transforms import (
    Arcsinh,
    Hyperlog,
    Linear,
    Log,
    Logicle,
    NoTransform,
    Transform,
)
from cytolake.prepare.tubes import MergedTubes, Tube, merge_tubes

__all__ = [
    "Arcsinh",
    "ChannelInfo",
    "Hyperlog",
    "Linear",
    "Log",
    "Logicle",
    "MergedTubes",
    "NoTransform",
    "Panel",
    "Preparation",
    "Probe",
    "Recipe",
    "SpectralMap",
    "Transform",
    "Tube",
    "choose_markers",
    "describe_channels",
    "group_panels",
    "jitter",
    "make_recipe",
    "merge_tubes",
    "missing_markers",
    "plan_analyses",
    "resolve",
    "scale",
    "scale_conflict",
    "unused_channels",
]
