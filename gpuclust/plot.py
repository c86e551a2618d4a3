"""The report's figures. Each takes a fitted model and optional axes, and returns the axes."""

from .report.cluster_figures import cluster, dendrogram, elbow, silhouettes

__all__ = ["cluster", "dendrogram", "elbow", "silhouettes"]
