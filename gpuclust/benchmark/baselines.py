"""The distances as an expert would write them without gpuclust. Each fills an upper triangle."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..backend.protocol import Array
from ..compiling import compiled, subroutine
from ..distance.metrics import n_ranks, rank_weights


def rdpc_inputs(xp: Any, X: Any, p: float, weights: str) -> tuple[Any, Any, Any]:
    """Return the readings, their shapes and the weights from the last rank up, in float32."""
    shapes = X - X.mean(axis=1, keepdims=True)
    shapes /= xp.maximum(xp.linalg.norm(shapes, axis=1, keepdims=True), 1e-30)
    rising = xp.asarray(rank_weights(weights, n_ranks(p, X.shape[1]))[::-1].astype(np.float32))
    return X.astype(np.float32), shapes.astype(np.float32), rising


def blocks(shape: tuple[int, int], block_readings: int) -> Iterator[tuple[slice, slice]]:
    """Cover the upper triangle with blocks whose differences fit the cache."""
    n_meters, n_steps = shape
    width = min(max(block_readings // n_steps, 1), n_meters)
    height = max(block_readings // (width * n_steps), 1)
    for top in range(0, n_meters, height):
        for left in range(top, n_meters, width):
            yield slice(top, top + height), slice(left, left + width)


def array_rdpc(
    X: Any,
    selection: str = "sort",
    block_readings: int = 1 << 16,
    alpha: float = 0.2,
    p: float = 0.1,
    weights: str = "uniform",
    xp: Any = np,
) -> Any:
    """RDPC in float32, with blocks and one matrix product. `xp` is an array library."""
    values, shapes, rising = rdpc_inputs(xp, X, p, weights)
    out, r = shapes @ ((alpha - 1) * shapes.T), len(rising)
    out += 1 - alpha
    for rows, columns in blocks(X.shape, block_readings):
        gaps = values[rows, None] - values[None, columns]
        xp.abs(gaps, out=gaps)
        if selection == "sort":
            gaps.sort(axis=-1)
        elif r < X.shape[1]:
            gaps.partition(X.shape[1] - r, axis=-1)
        if selection != "sort" and weights != "uniform":
            gaps[..., -r:].sort(axis=-1)
        out[rows, columns] += gaps[..., -r:] @ (alpha * rising)
    return out


@subroutine
def _align(x: Array, y: Array, sigma: float, line: Array) -> float:
    """The textbook loops: DTW's squares if `sigma` is 0, else the logarithm of GAK's sum."""
    nowhere = 0.0 if sigma else np.inf
    for j in range(len(y)):
        line[j] = nowhere
    for i in range(len(x)):
        diagonal, left = nowhere if i else 1.0 * (sigma > 0), nowhere
        for j in range(len(y)):
            square, above = (x[i] - y[j]) ** 2, line[j]
            if sigma:
                gauss = math.exp(-square / (2 * sigma**2))
                left = (diagonal + above + left) * (gauss / (2 - gauss))
            else:
                left = square + min(diagonal, above, left)
            line[j], diagonal = left, above
    return math.log(line[-1]) if sigma else line[-1]


@compiled
def _align_all(X: Array, sigma: float, line: Array, out: Array) -> None:
    for a in range(len(X)):
        for b in range(a, len(X)):
            out[a, b] = _align(X[a], X[b], sigma, line)


def loop_warping(X: Array, sigma: float = 0.0) -> Array:
    """DTW, or with `sigma` GAK on up to 400 steps, compiled and one pair at a time."""
    out = np.zeros((len(X), len(X)))
    _align_all(X, sigma, np.empty(X.shape[1]), out)
    if not sigma:
        return np.sqrt(out)
    return 1 - np.exp(out - out.diagonal() / 2 - out.diagonal()[:, None] / 2)
