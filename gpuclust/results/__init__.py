"""Telling the files that gpuclust's commands wrote from all others."""
