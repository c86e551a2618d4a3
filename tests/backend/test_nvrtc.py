"""Every kernel builds with CuPy's own compiler for every architecture, without spilling."""

import numpy as np
import pytest

from gpuclust.backend.cuda.farthest import THREAD_SIDE
from gpuclust.backend.cuda.tile import bound_variant, choose_variant
from gpuclust.backend.cuda.warp import warp_variant
from gpuclust.distance.metrics import Measure

from .. import nvrtc
from ..support import need, shipped_kernels


def tile(n_steps, metric="rdpc", p=0.1, weights="uniform", dtype="float32", most=4):
    formula = Measure(metric, 0.2, p, weights).on(n_steps).formula(np.dtype(dtype))
    return "tile", f"distances<{choose_variant(formula, n_steps, most)}>"


def sweep(n_steps, dtype="float32"):
    formula = Measure("rdpc", 0.2).on(n_steps).formula(np.dtype(dtype))
    variant = choose_variant(formula, n_steps, THREAD_SIDE)
    single = f"{variant.amount}, {n_steps}"
    return [
        ("near", f"candidates<{bound_variant(formula, n_steps)}>"),
        ("near", f"confirm<{single}>"),
        ("near", f"probe<{single}>"),
        ("farthest", f"farthest_by_blocks<{variant}>"),
        ("farthest", f"farthest_by_warps<{single}>"),
    ]


def warp(n_steps, metric, dtype="float32", **parameters):
    formula = Measure(metric, **parameters).on(n_steps).formula(np.dtype(dtype))
    return "warp", warp_variant(formula, n_steps, n_steps)[0]


FAMILIES = [
    warp(48, "dtw"),
    warp(365, "dtw", band=7),
    warp(36, "gak"),
    tile(36),
    tile(36, most=1),
    tile(365),
    tile(36, dtype="float64"),
    tile(48, "euclidean"),
    tile(365, "correlation"),
    tile(365, p=1),
    tile(17520),
    tile(17520, weights="increasing"),
    ("select", "rth_largest<float, 17520>"),
    ("select", "ranked_sum<float, 17520, 2048>"),
    ("select", "ranked_sum<double, 35040, 65536>"),
    *sweep(36),
    ("reduce", "near<float>"),
    ("reduce", "farthest<float>"),
    ("reduce", "farthest<double>"),
    ("cells", "cell_sums<float>"),
    ("cells", "cell_sums<double>"),
    ("tricluster", "tricluster_terms<float>"),
    ("tricluster", "tricluster_terms<double>"),
]
LENGTHS = [tile(steps) for steps in (12, 24, 48, 53, 96, 168, 250, 336, 672, 1280, 35040)]
LENGTHS += [tile(36, p=1), tile(200, "euclidean"), tile(36, p=0.5)]
LENGTHS += [tile(steps, dtype="float64") for steps in (12, 96, 365, 640, 35040)]
LENGTHS += [warp(17520, metric, "float64") for metric in ("dtw", "gak")]
LENGTHS += [warp(336, "dtw", band=48), warp(12, "dtw")]
LENGTHS += [*sweep(48), *sweep(365), *sweep(36, "float64")]
BUILDS = [(*kernel, arch) for kernel in FAMILIES for arch in nvrtc.ARCHITECTURES]


@pytest.fixture(autouse=True)
def _compiler():
    need(nvrtc.why_unavailable())


@pytest.mark.parametrize(("stem", "name", "arch"), BUILDS + [(*kernel, 90) for kernel in LENGTHS])
def test_builds_without_spills(stem, name, arch):
    binary = nvrtc.build(stem, name, arch)
    assert binary.instructions
    assert binary.stack_bytes == 0


def test_no_kernel_is_left_out():
    assert shipped_kernels() == {(stem, name.split("<")[0]) for stem, name in FAMILIES}


def test_the_main_kernel_stays_lean():
    binary = nvrtc.build(*tile(36), 90)
    loop = binary.count(*max(binary.loops(), key=lambda span: span[1] - span[0]))
    assert binary.registers <= 128  # two blocks on a multiprocessor
    assert loop.total() <= 16 * 4 * 9  # for 16 pairs and 4 steps
