"""Launching kernels/tricluster.cu."""

from __future__ import annotations

import numpy as np

from ...threads import spans
from ..protocol import Array, DeviceArray, Population, Term
from ..turns import give_turn
from .device import Device
from .modules import c_type

THREADS = 128
MAX_BLOCKS = 4096  # enough to fill any device; each needs room of its own
CELL_STEPS = 16  # what fetching a cell and taking its angles costs, in steps of RDPC


def _work(sizes: Array, wanted: int) -> int:
    """Return roughly the most that a tricluster costs, in steps of RDPC."""
    instances, attributes, layers = (int(column.max()) for column in sizes.T)
    per_cell = CELL_STEPS + instances + attributes + layers  # a cell meets others along each axis
    if wanted >> Term.PEQ & 1:  # and each profile meets every other one
        per_cell += instances * attributes
    return instances * attributes * layers * per_cell


def tricluster_terms(
    device: Device, cube: DeviceArray, population: Population, wanted: int
) -> Array:
    """See `Backend.tricluster_terms`."""
    sizes, members, offsets = population
    terms = np.empty((len(sizes), len(Term)))
    if len(sizes) == 0:
        return terms
    room = int((sizes[:, 0].astype(np.int64) * sizes[:, 1] * sizes[:, 2]).max())
    busy_blocks = device.busy_pairs // THREADS
    affordable = max(device.launch_steps(cube.dtype) // _work(sizes, wanted), busy_blocks)
    fitting = max(device.buffer_bytes // (room * cube.dtype.itemsize), 1)
    n_blocks = min(len(sizes), MAX_BLOCKS, affordable, fitting)
    # A block is no faster on a half-empty card, so its share never exceeds that on a busy one.
    per_launch = n_blocks * (affordable // max(n_blocks, busy_blocks))
    scratch = device.empty(n_blocks * room, cube.dtype)
    for start, stop in spans(0, len(sizes), per_launch):
        found = device.empty((stop - start) * len(Term), np.float64)
        device.launch(
            "tricluster",
            f"tricluster_terms<{c_type(cube.dtype)}>",
            (min(n_blocks, stop - start),),
            (THREADS,),
            cube,
            *map(np.int32, (cube.shape[2], cube.shape[1])),
            device.upload(sizes[start:stop]),
            device.upload(members[start:stop]),
            *map(np.int32, (members.shape[1], *offsets[1:], stop - start, wanted)),
            scratch,
            np.int32(room),
            found,
        )
        device.download(found, terms[start:stop].reshape(-1))
        give_turn(stop / len(sizes))
    return terms
