"""One GPU: its size, its memory, transfers and launches."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...threads import spans
from ..protocol import Array, DeviceArray
from ..turns import give_turn
from .modules import kernel

# Pairs times steps that one multiprocessor should do in some hundredths of a second. A display
# freezes while a launch lasts, and Windows resets the card after two seconds.
MULTIPROCESSOR_STEPS = 1 << 28
BUSY_THREADS = 512  # that a multiprocessor needs to hide their waits for memory and for each other
WARP = 32
TRANSFER_BYTES = 1 << 28  # uploaded between two turns


class Device:
    """CuPy's current device. `xp` is CuPy, or the tests' emulator in its place.

    `job_steps`, `busy_pairs` and `buffer_bytes` are as in `Backend`.
    """

    def __init__(self, xp: Any) -> None:
        runtime = xp.cuda.runtime
        number = runtime.getDevice()
        card = runtime.getDeviceProperties(number)
        self.xp = xp
        self.description = f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB"
        self.multiprocessors: int = card["multiProcessorCount"]
        # 2 on a data-centre card, and 32 or 64 on most others.
        self.float64_slowdown: int = runtime.deviceGetAttribute(
            runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio, number
        )
        self.job_steps = MULTIPROCESSOR_STEPS * self.multiprocessors
        self.busy_pairs = BUSY_THREADS * self.multiprocessors
        self.buffer_bytes: int = min(1 << 30, card["totalGlobalMem"] // 16)

    def launch_steps(self, dtype: np.dtype[Any]) -> int:
        """Return the pairs times steps that one launch may do in this float type."""
        return self.job_steps // (self.float64_slowdown if dtype.itemsize == 8 else 1)

    def portions(self, count: int, threads_each: int, affordable: int) -> list[tuple[int, int]]:
        """Divide items among launches of `affordable` many, or of as many as keep the card busy."""
        return spans(0, count, max(affordable, self.busy_pairs // threads_each))

    def free_bytes(self) -> int:
        """See `Backend.free_bytes`."""
        # CuPy's pool keeps freed blocks, which the driver counts as used.
        return self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes()

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        """See `Backend.empty`."""
        return self.xp.empty(size, dtype)

    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray:
        """Allocate a flat array of zeros."""
        return self.xp.zeros(size, dtype)

    def upload(self, array: Array) -> DeviceArray:
        """See `Backend.upload`."""
        return upload(self.xp, array)

    def download(self, array: DeviceArray, out: Array | None = None) -> Array:
        """See `Backend.download`."""
        return array.get(out=out)

    def holds(self, array: object) -> bool:
        """See `Backend.holds`."""
        return isinstance(array, self.xp.ndarray)

    def launch(
        self, stem: str, name: str, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Any
    ) -> None:
        """Run the template instance `name` of kernels/`stem`.cu, and wait for it.

        Without the wait, the host would queue minutes of work that Ctrl-C could not take back.
        """
        kernel(self.xp, stem, name)(grid, block, arguments)
        self.xp.cuda.get_current_stream().synchronize()


def upload(xp: Any, array: Array) -> DeviceArray:
    """Copy a host array to the current device, in C order.

    `cupy.asarray` would first copy all of it into pinned memory, which CuPy rounds up to a power
    of two and keeps. `set` leaves the staging to the driver's small buffers.
    """
    source = array.reshape(-1)
    target = xp.empty(source.size, source.dtype)
    for start, stop in spans(0, source.size, TRANSFER_BYTES // source.itemsize):
        if start:
            give_turn()
        target[start:stop].set(source[start:stop])
    return target.reshape(array.shape)
