"""Inputs that the checks and the benchmarks share, and the comparison with the CPU."""

from __future__ import annotations

import numpy as np

import gpuclust as gc
from gpuclust.backend.protocol import Array, Population

SIGMA = 400.0  # GAK's bandwidth for these fleets


def fleet(n_meters: int, n_steps: int) -> Array:
    """Return seeded households. The second is a copy of the first, and the third never varies."""
    step = "month" if n_steps <= 36 else "day" if n_steps <= 366 else "30min"
    readings = gc.datasets.make_fleet(n_meters, n_steps, step=step).to_numpy(copy=True)
    readings[1] = readings[0]
    readings[2] = readings[2, 0]
    return readings


def triclusters(count: int, n_instances: int, dtype: str) -> tuple[Array, Population]:
    """Return a cube as the kernels take it, and random intervals of 2 attributes by 3 layers."""
    rng = np.random.default_rng(0)
    cube = (rng.integers(-99, 100, (12, 9, 1344)).cumsum(axis=2) / 16).astype(dtype)
    starts = rng.integers(1344 - n_instances, size=(count, 1))
    attributes = np.sort(rng.random((count, 12)).argsort()[:, :2])
    layers = np.sort(rng.random((count, 9)).argsort()[:, :3])
    members = np.hstack([starts, attributes, layers]).astype(np.int32)
    sizes = np.full((count, 3), (n_instances, 2, 3), np.int32)
    return cube, Population(sizes, members, (0, 1, 3))


def cell_inputs(n_meters: int, n_steps: int, dtype: str) -> tuple[Array, Array, Array, Array]:
    """Return the arguments of `Backend.cell_sums`, for readings with gaps and the week's hours."""
    rng = np.random.default_rng(0)
    readings = rng.random((n_meters, n_steps), np.float32).astype(dtype, copy=False)
    readings[readings < 0.05] = np.nan
    cells = (np.arange(n_steps) // 2 % 168).astype(np.int32)
    return readings, rng.random(n_meters), cells, np.empty((n_meters, 168, 3))


def require_equal(found: Array, known: Array, tolerance: float = 0.0) -> None:
    """Raise unless the device's result has the CPU's bits, or lies within `tolerance` of it."""
    if (found.shape, found.dtype) != (known.shape, known.dtype) or known.size == 0:
        raise AssertionError(
            f"the result is {found.dtype} {found.shape}, and the CPU's {known.dtype} {known.shape}"
        )
    found = found.ravel()
    known = known.ravel()
    if tolerance:
        wrong = ~np.isclose(found, known, rtol=tolerance, atol=tolerance)
    else:
        wrong = found.view(f"u{found.itemsize}") != known.view(f"u{known.itemsize}")
    if wrong.any():
        first = int(wrong.argmax())
        raise AssertionError(
            f"{wrong.sum():,} of {wrong.size:,} values differ from the CPU's. "
            f"At {first}, {found[first].item()!r} should be {known[first].item()!r}."
        )
