"""The emulator's checks can fail: each edit below breaks a shipped kernel, and must be noticed."""

import shutil

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend.cuda import CudaBackend, modules

from ..emulator import Emulator, KernelFault
from ..support import awkward_readings

FAULTS = [
    ("tile.cuh", "      __syncthreads();\n      // A short", "      // A short", "race|unwritten"),
    ("tile.cuh", "if (STAGE < STEPS) __syncthreads();", "", "data race"),
    ("tile.cuh", "if (STAGE < STEPS) __sync", "if (threadIdx.x > 0) __sync", "divergent|race"),
    ("tile.cuh", "(STAGE / WIDE | 1) * WIDE", "STAGE + 1", "misaligned"),
    ("tile.cuh", "if (first + step < STEPS)\n", "\n", "out of bounds"),
    ("tile.cuh", "min(top + slot, tile.row_stop - 1)", "top + slot", "out of bounds"),
    ("tile.cu", "Real amount_weight", "double amount_weight", "argument types"),
    ("pairs.cuh", "row < column)", "row <= column)", "out of bounds|data race"),
    ("pairs.cuh", "row * width;", "int(row) * width * 2147483647;", "signed overflow"),
    ("pairs.cuh", "return fmaf(a, b, c);", "return a * b + c;", "other bits"),
    ("network.cuh", "  sort_valley<RANKS>(top);\n", "", "instead of|other bits"),
    ("select.cu", "atomicAdd(&counts[rest >> shift], 1)", "++counts[rest >> shift]", "data race"),
    ("select.cu", "if (threadIdx.x == 0) n_above = 0;", "", "unwritten"),
    ("reduce.cu", "atomicAdd(count, 1)", "++*count", "instead of|out of bounds|never written"),
    ("reduce.cu", "if (threadIdx.x == 0) raise_to", "*largest = own; raise_to", "data race"),
]


class EditedEmulator(Emulator):
    """Compiles from another folder of kernels."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def RawModule(self, *, code, options, name_expressions):
        source = next(path for path in modules.KERNELS.glob("*.cu") if path.read_text() == code)
        return super().RawModule(
            code=(self.folder / source.name).read_text(),
            options=(f"-I{self.folder}", *options),
            name_expressions=name_expressions,
        )


def exercise(xp):
    backend, X = CudaBackend(xp, "a test"), awkward_readings(35, 132)
    found = gc.pdist(X, p=0.015, backend=backend), gc.cdist(X, X, p=0.015, backend=backend)
    known = gc.pdist(X, p=0.015, backend="cpu"), gc.cdist(X, X, p=0.015, backend="cpu")
    assert all(map(np.array_equal, found, known)), "other bits"


def test_the_unedited_kernels_pass(emulated):
    exercise(EditedEmulator(modules.KERNELS))


@pytest.mark.parametrize(("file", "old", "new", "symptom"), FAULTS)
def test_planted_fault(emulated, tmp_path, file, old, new, symptom):
    folder = shutil.copytree(modules.KERNELS, tmp_path / "kernels")
    source = (folder / file).read_text()
    assert source.count(old) == 1
    (folder / file).write_text(source.replace(old, new))
    with pytest.raises((KernelFault, RuntimeError, AssertionError), match=symptom):
        exercise(EditedEmulator(folder))


def test_launch_mistakes(emulated):
    xp = emulated.xp
    launch = modules.kernel(xp, "reduce", "farthest<float>")
    good = [xp.zeros(4, dtype) for dtype in (np.float32, np.int32, np.int64, np.float32)]
    launch((1,), (32,), good)
    for grid, arguments, symptom in (
        ((0,), good, "launch limits"),
        ((1, 65_536), good, "launch limits"),
        ((1,), good[:3], "argument types"),
        ((1,), [np.zeros(4, np.float32), *good[1:]], "argument types"),
    ):
        with pytest.raises(KernelFault, match=symptom):
            launch(grid, (32,), arguments)
