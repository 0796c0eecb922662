"""Graphs of a sample's populations, and the edit distance between them (Shemonti et al. 2025)."""

from cytolake.graphs.collection import PopulationGraphs
from cytolake.graphs.editing import EditCosts, EditDistance, edit_distance
from cytolake.graphs.graph import PopulationGraph, mean_graph
from cytolake.graphs.layout import Layout, phenotype_layout
from cytolake.graphs.matching import Matching, general_edit_distance
from cytolake.graphs.visits import Trajectories, trajectories

__all__ = [
    "EditCosts",
    "EditDistance",
    "Layout",
    "Matching",
    "PopulationGraph",
    "PopulationGraphs",
    "Trajectories",
    "edit_distance",
    "general_edit_distance",
    "mean_graph",
    "phenotype_layout",
    "trajectories",
]
