"""The reports' figures. Each takes a fitted model and optional axes, and returns the axes."""

from .report.cluster_figures import cluster, dendrogram, elbow, silhouettes
from .report.tricluster_figures import coverage, tricluster

__all__ = ["cluster", "coverage", "dendrogram", "elbow", "silhouettes", "tricluster"]
