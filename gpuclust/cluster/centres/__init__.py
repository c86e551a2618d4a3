"""Clustering around centres: k-medoids and k-means."""
