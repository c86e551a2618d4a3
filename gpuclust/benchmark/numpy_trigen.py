"""TriGen's measures as an expert would write them in NumPy: float32, in cache-sized batches."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.protocol import Array, Population

BATCH_CELLS = 1 << 16  # the fastest, as its arrays stay in the cache


def _gaps(angles: Array, axis: int) -> Any:
    """Sum the gaps between every two along an axis, for each individual."""
    m, ahead = angles.shape[axis], np.moveaxis(angles, axis, 0)
    if m > 8:
        weights = (2 * np.arange(m) - m + 1).astype(angles.dtype)
        return (
            (np.sort(np.moveaxis(angles, axis, -1)) @ weights).reshape(len(angles), -1).sum(axis=1)
        )
    pairs = (np.abs(ahead[k] - ahead[:k]) for k in range(1, m))
    return sum(gaps.reshape(len(gaps), len(angles), -1).sum(axis=(0, 2)) for gaps in pairs)


def _view(blocks: Array, along: int, others: tuple[int, int], each_step: bool) -> Array:
    m = blocks.shape[along]
    if each_step:
        slopes = np.diff(blocks, axis=along)
    else:
        weights = ((2 * np.arange(m) - m + 1) * 6 / (m * (m * m - 1))).astype(blocks.dtype)
        centred = blocks - blocks.take([0], along)
        slopes = np.expand_dims(np.moveaxis(centred, along, -1) @ weights, along)
    angles = np.arctan(slopes) + np.float32(2 * np.pi) * (slopes < 0)
    u, v = (blocks.shape[axis] for axis in others)
    return sum(_gaps(angles, axis) for axis in others) / (angles[0].size * (u + v - 2) / 2)


def _angles(blocks: Array, each_step: bool) -> Array:
    return (2 * _view(blocks, 3, (1, 2), each_step) + _view(blocks, 2, (1, 3), each_step)) / 3


def _correlation(profiles: Array) -> Array:
    shapes = profiles - profiles.mean(axis=1, keepdims=True)
    norms = np.sqrt((shapes**2).sum(axis=1, keepdims=True))
    shapes /= np.where(norms > 0, norms, 1)
    count, totals = shapes.shape[2], np.array([np.abs(z.T @ z).sum() for z in shapes])
    return (totals - (norms > 0).sum(axis=(1, 2))) / (count * (count - 1))


def _score(blocks: Array, measure: str) -> Array:
    """`blocks` is individual by attribute by layer by instance, in float32."""
    if measure == "msr3d":
        for axis in (1, 2, 3):
            blocks = blocks - blocks.mean(axis=axis, keepdims=True)
        return np.einsum("pjki,pjki->p", blocks, blocks) / blocks[0].size
    if measure != "triq":
        return _angles(blocks, measure == "msl")
    profiles = blocks.swapaxes(1, 2).reshape(len(blocks), blocks.shape[2], -1)
    ranks = np.sign(profiles[:, :, None] - profiles[:, None]).sum(axis=2)
    grq = 1 - _angles(blocks, True) / (2 * np.pi)
    return 0.8 * grq + 0.1 * (_correlation(profiles - profiles[:, :1]) + _correlation(ranks))


def numpy_scores(cube: Array, population: Population, measure: str) -> Array:
    """Score contiguous triclusters of one size in a cube of (attributes, layers, instances)."""
    (n, a, n_layers), scores = population.sizes[0], []
    windows = np.lib.stride_tricks.sliding_window_view(cube, n, axis=2)
    for own in np.array_split(
        population.members, len(population.sizes) * n * a * n_layers // BATCH_CELLS + 1
    ):
        blocks = windows[own[:, 1 : 1 + a, None], own[:, None, 1 + a :], own[:, :1, None]]
        scores.append(_score(blocks, measure))
    return np.concatenate(scores)
