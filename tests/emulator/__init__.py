"""A stand-in for CuPy that runs the shipped .cu files on the CPU, under race and bounds checks.

It is stricter than CUDA about harmless races and threads that leave before a barrier. It shows
nothing about speed, streams or device memory.

Builds are shared among processes through the folder GPUCLUST_EMULATOR_CACHE, if that is set.
"""

import ctypes
import functools
import hashlib
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .device_array import DeviceArray

HERE = Path(__file__).parent
KERNEL_FLAGS = (
    "-O1",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fvisibility=hidden",
    "-fsanitize=thread,bounds-strict,alignment,signed-integer-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
)


class KernelFault(Exception):
    pass


def why_unavailable():
    if sys.platform == "linux" and shutil.which("g++"):
        return None
    return "the CUDA emulator needs g++ on Linux"


def _build(source, flags, mode=ctypes.DEFAULT_MODE):
    compiler = ["g++", "-std=c++17", "-fPIC", f"-I{HERE}", *flags, "-xc++", "-"]
    # With its headers expanded, the source says all that the paths among the flags could.
    expanded = subprocess.check_output([*compiler, "-E", "-P"], input=source, text=True)
    options = [flag for flag in flags if not flag.startswith("-I")]
    digest = hashlib.sha256(f"{options}{expanded}".encode()).hexdigest()
    cache = os.environ.get("GPUCLUST_EMULATOR_CACHE")
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        library = Path(cache or folder).absolute() / f"{digest}.so"
        if not library.exists():
            compile_ = [*compiler, "-c", "-o", "a.o"]
            subprocess.run(compile_, input=source, text=True, cwd=folder, check=True)
            # Linking apart leaves the sanitizers' own runtimes out.
            subprocess.run(["g++", "-shared", "a.o", "-o", "a.so"], cwd=folder, check=True)
            Path(folder, "a.so").replace(library)
        return ctypes.CDLL(str(library), mode)


@functools.cache
def _runtime():
    runtime = _build((HERE / "runtime.cpp").read_text(), ["-O2"], ctypes.RTLD_GLOBAL)
    runtime.launch.restype = ctypes.c_char_p
    return runtime


class Kernel:
    def __init__(self, code, options, name):
        assert "--fmad=false" in options, "NVRTC would fuse operations that g++ does not"
        _runtime()
        flags = [*KERNEL_FLAGS, *(option for option in options if option[:2] in ("-I", "-D"))]
        self._library = library = _build(
            f'#include "device.h"\n{code}\nEXPORT_KERNEL({name})\n', flags
        )
        library.shared_start.restype = library.shared_stop.restype = ctypes.c_size_t
        self._shared = library.shared_start(), library.shared_stop() - library.shared_start(), 0
        library.signature(text := ctypes.create_string_buffer(256))
        self._signature = text.value.decode().split()

    def __call__(self, grid, block, arguments):
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        if min(*grid, *block) < 1 or max(grid[1:]) > 65_535 or math.prod(block) > 1024:
            raise KernelFault(f"launch limits: grid {grid}, block {block}")
        marks = {DeviceArray: "*", np.ndarray: "host array ", int: "Python ", float: "Python "}
        given = [
            marks.get(type(a), "=") + np.dtype(getattr(a, "dtype", type(a))).str[1:]
            for a in arguments
        ]
        if given != self._signature:
            raise KernelFault(f"argument types: {given}, not {self._signature}")
        slots, regions = np.zeros((len(arguments), 8), np.uint8), []
        for slot, argument in zip(slots, arguments):
            if isinstance(argument, DeviceArray):
                regions.append(argument.region())
                argument = np.uint64(regions[-1][0])
            slot[: argument.nbytes] = list(argument.tobytes())
        shapes, regions = (
            np.array([grid, block], np.uint32),
            np.array([*regions, self._shared], np.uint64),
        )
        pointers = slots.ctypes, shapes.ctypes, regions.ctypes
        if fault := _runtime().launch(self._library.run_thread, *pointers, len(regions)):
            raise KernelFault(fault.decode())


class Emulator:
    """The part of CuPy that the launch code uses, on a card of any size.

    `pinned_bytes` is what CuPy's pool of pinned memory would hold. `n_queued` counts the launches
    that the host has not waited for, although the emulator runs each one at once.
    """

    ndarray = DeviceArray
    empty = staticmethod(DeviceArray.empty)

    def __init__(self, multiprocessors=2, memory_bytes=8 << 30, float64_slowdown=2):
        card = {
            "name": b"emulator",
            "totalGlobalMem": memory_bytes,
            "multiProcessorCount": multiprocessors,
        }
        runtime = SimpleNamespace(
            getDeviceCount=lambda: 1,
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: card,
            cudaDevAttrSingleToDoublePrecisionPerfRatio=87,
            deviceGetAttribute=lambda attribute, device: {87: float64_slowdown}[attribute],
            memGetInfo=lambda: (memory_bytes, memory_bytes),
        )
        self.allocator = "CuPy's pool"
        self.cuda = SimpleNamespace(
            runtime=runtime,
            nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
            get_current_stream=lambda: SimpleNamespace(synchronize=self._synchronize),
            get_allocator=lambda: self.allocator,
            set_allocator=functools.partial(setattr, self, "allocator"),
        )
        self._pinned_sizes = set()
        self.n_queued = 0

    def _synchronize(self):
        self.n_queued = 0

    @property
    def pinned_bytes(self):
        return sum(self._pinned_sizes)

    def asarray(self, array):
        """Like CuPy's, this stages the array in a pinned block of a power of two, which is kept."""
        if isinstance(array, DeviceArray):
            return array
        self._pinned_sizes.add(1 << (max(array.nbytes, 512) - 1).bit_length())
        return DeviceArray.copy_of(array)

    def asnumpy(self, array, out=None):
        return array.get(out=out)

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)

    def zeros(self, shape, dtype):
        return DeviceArray.copy_of(np.zeros(shape, dtype))

    def RawModule(self, *, code, options, name_expressions):
        kernels = {name: self.compile(code, options, name) for name in name_expressions}

        def launch(name, grid, block, arguments):
            self.n_queued += 1
            kernels[name](grid, block, arguments)

        return SimpleNamespace(get_function=lambda name: functools.partial(launch, name))

    def compile(self, code, options, name):
        """Return a function of grid, block and arguments."""
        return Kernel(code, options, name)
