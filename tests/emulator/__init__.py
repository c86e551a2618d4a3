"""A stand-in for CuPy that runs the shipped .cu files on the CPU, under race and bounds checks.

It is stricter than CUDA about harmless races and threads that leave before a barrier. It shows
nothing about speed, streams or device memory.
"""

import ctypes
import functools
import math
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
MEMORY_BYTES = 8 << 30


class KernelFault(Exception):
    pass


def why_unavailable():
    if sys.platform == "linux" and shutil.which("g++"):
        return None
    return "the CUDA emulator needs g++ on Linux"


def _build(source, flags, mode=ctypes.DEFAULT_MODE):
    with tempfile.TemporaryDirectory() as folder:
        compile_ = [
            "g++",
            "-std=c++17",
            "-fPIC",
            f"-I{HERE}",
            *flags,
            "-xc++",
            "-c",
            "-",
            "-o",
            "a.o",
        ]
        subprocess.run(compile_, input=source, text=True, cwd=folder, check=True)
        # Linking apart leaves the sanitizers' own runtimes out.
        subprocess.run(["g++", "-shared", "a.o", "-o", "a.so"], cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/a.so", mode)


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
    """The part of CuPy that the launch code uses."""

    ndarray = DeviceArray
    empty = staticmethod(DeviceArray.empty)
    asarray = staticmethod(DeviceArray.copy_of)
    asnumpy = staticmethod(DeviceArray.get)

    def __init__(self):
        card = {"name": b"emulator", "totalGlobalMem": MEMORY_BYTES}
        runtime = SimpleNamespace(
            getDeviceCount=lambda: 1,
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: card,
            memGetInfo=lambda: (MEMORY_BYTES, MEMORY_BYTES),
        )
        self.cuda = SimpleNamespace(
            runtime=runtime, nvrtc=SimpleNamespace(getVersion=lambda: (13, 0))
        )

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def zeros(self, shape, dtype):
        return self.asarray(np.zeros(shape, dtype))

    def RawModule(self, *, code, options, name_expressions):
        kernels = {name: Kernel(code, options, name) for name in name_expressions}
        return SimpleNamespace(get_function=kernels.__getitem__)
