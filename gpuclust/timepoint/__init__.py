"""Time-point clustering: calendar predictors, regression trees by window, and their consensus."""
