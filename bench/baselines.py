"""RDPC as an expert would write it with array libraries: float32, blocks, one matrix product."""

import math

import numpy as np

from tests.naive import rank_weights


def _prepared(xp, X, p, weights):
    r = math.ceil(p * X.shape[1] - 1e-9)
    shapes = X - X.mean(axis=1, keepdims=True)
    shapes /= xp.maximum(xp.linalg.norm(shapes, axis=1, keepdims=True), 1e-30)
    rising = xp.asarray(rank_weights(weights, r)[::-1].astype(np.float32))
    return X.astype(np.float32), shapes.astype(np.float32), rising


def _blocks(n_meters, n_steps, block_readings):
    """Cover the upper triangle with blocks whose differences fit the cache."""
    width = min(max(block_readings // n_steps, 1), n_meters)
    height = max(block_readings // (width * n_steps), 1)
    for top in range(0, n_meters, height):
        for left in range(top, n_meters, width):
            yield slice(top, top + height), slice(left, left + width)


def array_rdpc(xp, X, selection, block_readings, alpha=0.2, p=0.1, weights="uniform"):
    """Return a square matrix whose upper triangle holds the distances. `xp` is NumPy or CuPy."""
    values, shapes, rising = _prepared(xp, X, p, weights)
    out, r = shapes @ ((alpha - 1) * shapes.T), len(rising)
    out += 1 - alpha
    for rows, columns in _blocks(*X.shape, block_readings):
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


def torch_rdpc(torch, cupy, X, block_readings, alpha=0.2, p=0.1):
    """The same with torch.topk, for a CuPy array."""
    values, shapes, rising = map(torch.from_dlpack, _prepared(cupy, X, p, "uniform"))
    out = (1 - alpha) * (1 - shapes @ shapes.T)
    for rows, columns in _blocks(*X.shape, block_readings):
        gaps = (values[rows, None] - values[None, columns]).abs_()
        out[rows, columns] += alpha * gaps.topk(len(rising), sorted=False).values.mean(-1)
    return out
