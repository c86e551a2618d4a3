"""Hierarchical clustering of meters."""
