"""A tiny case with a known answer for each kernel family, asked before a device gets real work."""

from __future__ import annotations

import numpy as np

from ..protocol import Array, Backend, Formula, Kind, Series, Tile

N_STEPS = 132


def _expect(family: str, found: Array, known: list[int]) -> None:
    if not np.array_equal(found, known):
        raise RuntimeError(f"{family} gave {found.tolist()} instead of {known}")


def check_kernels(backend: Backend) -> None:
    """Raise unless every family is right. All the numbers are whole, so nothing rounds."""
    # The gaps between the two meters are 1, 2, ..., N_STEPS; their shapes' squares sum to 1.
    values, shapes = np.zeros((2, 2, N_STEPS), np.float32)
    values[1], shapes[1, 0] = np.arange(1, N_STEPS + 1), 1
    series = Series(*map(backend.upload, (values, shapes, np.arange(2, dtype=np.int32))))
    for kind, r in ((Kind.RANKED, 2), (Kind.RANKED, 130), (Kind.THRESHOLD, 3)):
        formula = Formula(kind, np.ones(r, np.float32), amount_weight=r, shape_weight=7)
        out = backend.empty(2, np.float32)
        backend.distances(formula, series, series, Tile(0, 1, 0, 2, width=2), out)
        known = int(values[1, -r:].sum()) + 7
        _expect(f"{kind.name} of {r}", backend.download(out), [0, known])
    square = np.array([[0, 2, 0, 2]], np.int32)
    _expect("near", np.ravel(backend.near(formula, series, square, known, 4)[0]), [0, 1, known])
    largest = backend.farthest(formula, series, series, square, np.zeros(1, np.float32), np.inf)
    _expect("farthest", largest, [known])
