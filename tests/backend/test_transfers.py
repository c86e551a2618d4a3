"""What travels between the host and a device takes no more host memory than it must."""

import sys

import numpy as np

import gpuclust as gc
from gpuclust.backend import beside
from gpuclust.backend.cuda import CudaBackend, device
from gpuclust.timepoint.cells import cell_moments

from ..emulator import Emulator
from ..emulator.device_array import DeviceArray
from ..support import readings


def test_uploads_pin_no_memory(emulated, monkeypatch):
    xp, X = Emulator(), readings(40, 36)
    monkeypatch.setitem(sys.modules, "cupy", xp)
    backend = CudaBackend(xp, "a test")
    gc.pdist(X, backend=backend)
    assert np.array_equal(beside(backend.upload(X), X).get(), X)
    assert xp.pinned_bytes == 0


def test_an_upload_in_chunks_arrives_whole(gpu, monkeypatch):
    monkeypatch.setattr(device, "TRANSFER_BYTES", 56)
    for array in (
        readings(9, 5),
        readings(9, 5).T,
        np.arange(29, dtype=np.int32),
        np.empty((0, 3)),
    ):
        found = gpu.download(gpu.upload(array))
        assert found.dtype == array.dtype and np.array_equal(found, array)


def test_results_are_copied_straight_to_their_place(emulated, monkeypatch):
    copies, get = [], DeviceArray.get

    def recording(array, **destination):
        copies.append(get(array, **destination))
        return copies[-1]

    monkeypatch.setattr(DeviceArray, "get", recording)
    X = readings(70, 36)
    for compute in (
        lambda: gc.pdist(X, backend=emulated, memory=34_000),
        lambda: cell_moments(X, np.arange(36, dtype=np.int32) % 5, 5, emulated)[1],
    ):
        copies.clear()
        result = compute()
        assert sum(copy.size for copy in copies) == result.size
        assert all(np.shares_memory(copy, result) for copy in copies)
