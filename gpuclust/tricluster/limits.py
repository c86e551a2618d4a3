"""Size limits: their defaults, and checking them against a cube."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .cube import Cube
from .operators import Limits

MAX_BLOCK_CELLS = 1 << 27  # the kernels index a block with 32 bits


def _sizes(given: Any, option: str, cube: Cube) -> list[int | None]:
    sizes = [None] * 3 if given is None else list(given) if np.iterable(given) else []
    if len(sizes) != 3:
        raise ValueError(
            f"{option} must be three sizes, for {', '.join(cube.names)}, not {given!r}"
        )
    for size, name, length in zip(sizes, cube.names, cube.shape):
        if size is not None and not (
            isinstance(size, numbers.Integral) and 2 <= int(size) <= length
        ):
            raise ValueError(f"{option} for the {name} must be from 2 to {length:,}, not {size!r}")
    return sizes


def _refuse_if_no_block(cube: Cube, least: list[int]) -> None:
    """Each index of a block needs a whole slice of it."""
    is_read, volume = ~np.isnan(cube.values), np.prod(least)
    usable = [
        np.count_nonzero(is_read.sum(axis=others) >= volume // size)
        for others, size in zip(((1, 2), (0, 2), (0, 1)), least)
    ]
    # An axis that is short by itself makes the others look so too.
    present = [is_read.any(axis=others).sum() for others in ((1, 2), (0, 2), (0, 1))]
    for counts in (present, usable):
        for count, size, name in zip(counts, least, cube.names):
            if count < size:
                raise ValueError(
                    f"the cube has no complete block: a tricluster needs {size:,} {name}, but "
                    f"only {count:,} have enough readings. Fill the gaps, or lower min_size"
                )


def make_limits(cube: Cube, min_size: Any, max_size: Any, contiguous: bool) -> Limits:
    """Complete the limits that were given.

    Fewer than three layers would make every correlation 1, so three is the default least.
    """
    n, a, n_layers = cube.shape
    usual = int(np.clip(n // 4, 2, 48)), int(np.clip(a // 20, 2, 50)), min(n_layers, 3)
    least, most = [], []
    given = _sizes(min_size, "min_size", cube), _sizes(max_size, "max_size", cube)
    for axis, (low, high, name) in enumerate(zip(*given, cube.names)):
        least.append(low or min(usual[axis], high or usual[axis]))
        most.append(high or min(cube.shape[axis], max((4, 2, 2)[axis] * least[-1], 6)))
        if least[-1] > most[-1]:
            raise ValueError(f"min_size for the {name}, {low}, is above max_size, {high}")
    if np.prod(most, dtype=np.float64) > MAX_BLOCK_CELLS:
        raise ValueError(f"max_size allows over {MAX_BLOCK_CELLS:,} cells in one tricluster")
    _refuse_if_no_block(cube, least)
    lengths, lows, highs = np.array([cube.shape, least, most], np.int64)
    return Limits(lengths, lows, highs, bool(contiguous), cube.cycle or least[0])
