"""Telling a kernel which pairs to compute, with which weights, and where their distances go."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..protocol import Array, Formula
from .device import Device


def kernel_weights(device: Device, formula: Formula) -> tuple[Any, ...]:
    """Return the arguments that make up amounts.cuh's Weights."""
    real = formula.weights.dtype.type
    ranks = device.upload(formula.weights if len(formula.weights) else np.zeros(1, real))
    return ranks, real(formula.amount_weight), real(formula.shape_weight)


class Tiles(NamedTuple):
    """The arguments of pairs.cuh's tile_at, on the host."""

    rectangles: Array
    origins: Array
    width: int = 0
    condensed: bool = False

    def take(self, chosen: Any) -> Tiles:
        """Return some of the tiles."""
        return self._replace(rectangles=self.rectangles[chosen], origins=self.origins[chosen])

    def batch(self, owners: slice, rectangles: Array) -> Tiles:
        """Return the tiles for one of `batches`. A part of a tile keeps the whole one's places."""
        chosen = self.take(owners)
        if len(rectangles) > 1:
            return chosen
        _, _, left, right = chosen.rectangles[0].tolist()
        return chosen._replace(rectangles=rectangles, width=self.width or right - left)

    def arguments(self, device: Device) -> tuple[Any, ...]:
        """Return the four as a kernel takes them."""
        arrays = device.upload(self.rectangles), device.upload(self.origins)
        return *arrays, np.int32(self.width), np.int32(self.condensed)
