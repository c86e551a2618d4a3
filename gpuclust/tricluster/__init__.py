"""TriGen triclustering: scores, genetic operators and the search."""
