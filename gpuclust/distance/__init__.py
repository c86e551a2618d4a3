"""Distances between meters: the table of metrics, preparing readings, and tiling."""
