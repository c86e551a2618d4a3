"""Exact complete linkage without the distance matrix. docs/exact-linkage.md gives the argument."""
