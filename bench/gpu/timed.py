"""The CUDA back end with a stopwatch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from gpuclust.backend.cuda import CudaBackend
from gpuclust.backend.cuda.modules import kernel
from gpuclust.backend.protocol import Array, DeviceArray

ACTIVITIES = "kernels", "transfers", "compiling", "host"


class TimedBackend(CudaBackend):
    """Books every moment of wall time since `reset` to one of `ACTIVITIES`.

    Launches and transfers are waited for, so none overlaps another or the host's work.
    `launched` has each launch's kernel, as "file.cu: function", and its seconds.
    """

    def __init__(self, xp: Any) -> None:
        super().__init__(xp, "bench.gpu", check=False)  # the known cases are a stage of their own
        self.reset()

    def reset(self) -> None:
        """Start from zero."""
        self._seconds = dict.fromkeys(ACTIVITIES, 0.0)
        self._since = time.perf_counter()
        self.launched: list[tuple[str, float]] = []

    def seconds(self) -> dict[str, float]:
        """Return the time in each activity so far."""
        self._book("host")
        return dict(self._seconds)

    def _book(self, activity: str) -> None:
        now = time.perf_counter()
        self._seconds[activity] += now - self._since
        self._since = now

    @contextlib.contextmanager
    def _doing(self, activity: str) -> Iterator[None]:
        self._book("host")
        yield
        self._book(activity)

    def upload(self, array: Array) -> DeviceArray:
        with self._doing("transfers"):
            uploaded = super().upload(array)
            self.xp.cuda.get_current_stream().synchronize()
        return uploaded

    def download(self, array: DeviceArray, out: Array | None = None) -> Array:
        with self._doing("transfers"):
            return super().download(array, out)

    def launch(
        self, stem: str, name: str, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Any
    ) -> None:
        with self._doing("compiling"):
            kernel(self.xp, stem, name)
        before = self._seconds["kernels"]
        with self._doing("kernels"):
            super().launch(stem, name, grid, block, *arguments)
        function = name.partition("<")[0]
        self.launched.append((f"{stem}.cu: {function}", self._seconds["kernels"] - before))
