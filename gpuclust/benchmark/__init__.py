"""``gpuclust bench``: this machine beside baselines that need nothing more installed."""
