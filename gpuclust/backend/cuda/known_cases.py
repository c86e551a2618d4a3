"""A tiny case with a known answer for each kernel family, asked before a device gets real work."""

from __future__ import annotations

import numpy as np

from ..protocol import GAK_TERMS, Array, Backend, Formula, Kind, Population, Probes, Series, Tile

N_STEPS = 132


def _expect(family: str, found: Array, known: list[int]) -> None:
    if not np.array_equal(found, known):
        raise RuntimeError(f"{family} gave {found.tolist()} instead of {known}")


def _check_sweep(backend: Backend) -> None:
    """Meter k reads k at one step and nothing at the others, so its distance to meter 0 is k."""
    values = np.zeros((32, 4), np.float32)
    values[:, 2] = np.arange(32)
    series = Series(*map(backend.upload, (values, 0 * values + 0.5, np.arange(32, dtype=np.int32))))
    formula = Formula(Kind.RANKED, np.ones(1, np.float32), amount_weight=1, shape_weight=7)
    # The clusters of meters 0 and 1 reach meters 1 and 2; that of meter 2 reaches too far.
    probes = Probes(*series, backend.upload(np.array([[0, 2], [1, 3], [2, 9]], np.int32)))
    edges, _ = backend.near(formula, series, np.array([[0, 1, 0, 5]], np.int32), 2, 5, probes)
    _expect("candidates, confirm and probe", np.ravel(edges), [0, 1, 2])
    rectangles = np.array([[0, 32, 0, 32], [1, 3, 2, 7]], np.int32)
    largest = backend.farthest(formula, series, series, rectangles, np.zeros(2, np.float32), np.inf)
    _expect("farthest, by blocks and by warps", largest, [31, 5])


def check_kernels(backend: Backend) -> None:
    """Raise unless every family is right. The distances are whole numbers, so they do not round."""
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
    _check_sweep(backend)
    # Shifted by a step, two series differ only in their last readings.
    values = backend.upload(np.array([[0, 5, 0, 0, 0], [0, 0, 5, 0, 3]], np.float32))
    series, formula = Series(values, values, series.meters), Formula(Kind.DTW, np.empty(0, "f4"))
    backend.distances(formula, series, series, Tile(0, 1, 0, 2, width=2), out)
    _expect("warped, for DTW", backend.download(out), [0, 3])
    # Two equal steps align in three ways. That is all of one meter's kernel, and 3/4 of the mean.
    selves = np.array([[1.5, 1], [4 / 3, 2]], np.float32)
    series = Series(backend.upload(0 * selves), backend.upload(selves), series.meters)
    formula = Formula(Kind.GAK, np.ones(GAK_TERMS[4], np.float32), 1)
    backend.distances(formula, series, series, Tile(0, 1, 0, 2, width=2), out)
    _expect("warped, for GAK", np.rint(1000 * backend.download(out)), [0, 250])
    # A block small enough to score by hand: MSL and LSL are 2.9098, and PEQ and SPQ a half.
    cube = backend.upload(np.array([[[1, 2], [2, 4]], [[4, 3], [3, 3]]], np.float32))
    whole = Population(
        np.full((1, 3), 2, np.int32), np.array([[0, 0, 1, 0, 1]], np.int32), (0, 1, 3)
    )
    terms = backend.tricluster_terms(cube, whole, 0b11111)[0]
    _expect("tricluster_terms", np.rint(1000 * terms), [0, 2910, 2910, 500, 500])
    moments, cells = np.empty((1, 2, 3)), np.array([0, 1, 0, 1], np.int32)
    backend.cell_sums(np.array([[2, np.nan, 4, 5]]), np.ones(1), cells, moments)
    _expect("cell_sums", moments.ravel(), [2, 4, 10, 1, 4, 16])
