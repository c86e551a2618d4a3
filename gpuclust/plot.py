"""The reports' figures. Each takes a fitted model and optional axes, and returns the axes."""

from .report.cluster_figures import cluster, dendrogram, elbow, silhouettes
from .report.timepoint_figures import cp_curve, week_map, windows
from .report.tricluster_figures import coverage, tricluster

__all__ = [
    "cluster",
    "coverage",
    "cp_curve",
    "dendrogram",
    "elbow",
    "silhouettes",
    "tricluster",
    "week_map",
    "windows",
]
