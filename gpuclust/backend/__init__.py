"""Choosing where the kernels run: CUDA if CuPy finds a device and NVRTC, else the CPU.

The choice waits for the first use. CUDA reads CUDA_VISIBLE_DEVICES once, at its first call, and a
dask-cuda worker imports the user's script before it is told which GPU is its own.
"""

from __future__ import annotations

import functools
import os
import warnings
from typing import Any

from .protocol import Array, Backend, BackendInfo, DeviceArray

Choice = str | Backend | None


def _first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@functools.cache
def why_not_cuda() -> str | None:
    """Say what CUDA lacks here, if anything. CuPy imports without a driver, a device or NVRTC."""
    try:
        import cupy

        if cupy.cuda.runtime.getDeviceCount() == 0:
            return "CuPy finds no device"
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:  # CuPy and its library finder share no base class
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return "CuPy is not installed"
        return f"CuPy cannot use CUDA ({_first_line(error)})"
    return None


def _cpu(reason: str) -> Backend:
    from .cpu import CpuBackend

    return CpuBackend(reason)


@functools.cache
def _named(name: str) -> Backend:
    if name == "cpu":
        return _cpu("the CPU was asked for")
    if name not in ("auto", "cuda"):
        raise ValueError(f"the back end must be 'auto', 'cpu' or 'cuda', not {name!r}")
    problem = why_not_cuda()
    if problem is None:
        import cupy

        from .cuda import CudaBackend

        try:
            return CudaBackend(
                cupy, "CuPy found a device and NVRTC, and the kernels' checks passed"
            )
        except Exception as error:
            problem = f"the CUDA kernels failed their check ({_first_line(error)})"
            if name == "auto":
                warnings.warn(f"gpuclust runs on the CPU: {problem}", RuntimeWarning, stacklevel=2)
    if name == "cuda":
        raise RuntimeError(f"CUDA was asked for, but {problem}. Choose the 'cpu' back end instead.")
    return _cpu(problem)


def get_backend(backend: Choice = None) -> Backend:
    """Return the back end of that name; by default that of GPUCLUST_BACKEND, or the best one."""
    if backend is None or isinstance(backend, str):
        return _named(backend or os.environ.get("GPUCLUST_BACKEND", "").strip().lower() or "auto")
    return backend


def backend_info(backend: Choice = None) -> BackendInfo:
    """Say where the kernels run.

    Returns
    -------
    BackendInfo
        `name` is "cuda" or "cpu", `device` describes the hardware, and `reason` says why.

    Examples
    --------
    >>> backend_info("cpu").name
    'cpu'
    """
    return get_backend(backend).info


def on_gpu(array: Any) -> bool:
    """Say whether `array` is a CuPy array."""
    return hasattr(array, "__cuda_array_interface__") and hasattr(array, "get")


def to_host(array: Any) -> Any:
    """Copy a CuPy array to the host, and return anything else as it is."""
    return array.get() if on_gpu(array) else array


def beside(model: Any, result: Array | DeviceArray) -> DeviceArray:
    """Return `result` as a CuPy array if `model` is one."""
    if on_gpu(model) and not on_gpu(result):
        import cupy

        from .cuda.device import upload

        return upload(cupy, result)
    return result
