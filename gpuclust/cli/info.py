"""``gpuclust info``."""

from __future__ import annotations


def info() -> None:
    """Say which back end runs the kernels, on what, and why."""
    import gpuclust as gc

    chosen = gc.backend_info()
    print(f"gpuclust {gc.__version__}")
    print(f"back end: {chosen.name}\ndevice:   {chosen.device}\nreason:   {chosen.reason}")
