"""k-means through a fake cuML, which has the habits of cuML 26.10 that matter here."""

import sys

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.backend.cuda import CudaBackend
from gpuclust.backend.kmeans import lloyd

from ..emulator import Emulator
from ..support import readings

PACKAGE = """
import cupy
cupy.cuda.set_allocator("RMM's allocator")
"""
CLUSTER = """
import cupy
import numpy as np

fits = []

class KMeans:
    def __init__(self, *, n_clusters, random_state, init, n_init, output_type, tol=1e-4):
        assert output_type == "numpy" and type(random_state) is int
        self.k, self.init, self.tol = n_clusters, init, tol

    def fit(self, X, y=None, sample_weight=None):
        X, weights = cupy.asarray(X).get(), cupy.asarray(sample_weight).get()
        centres = X[: self.k] if isinstance(self.init, str) else self.init.astype(X.dtype)
        before = np.inf
        for self.n_iter_ in range(1, 301):
            squares = np.square(X[:, None] - centres).sum(axis=2)
            shares = (squares.argmin(axis=1) == np.arange(self.k)[:, None]) * weights
            moved = shares @ X / shares.sum(axis=1, keepdims=True)
            shift, inertia = np.square(moved - centres).sum(), weights @ squares.min(axis=1)
            centres = moved
            # The one tolerance is both an absolute shift and a relative gain.
            if shift < self.tol or inertia > (1 - self.tol) * before:
                break
            before = inertia
        self.cluster_centers_ = centres
        fits.append(self)
        return self
"""


@pytest.fixture
def backend(emulated, tmp_path, monkeypatch):
    """An emulated GPU, beside a cuML that has not been imported yet."""
    (tmp_path / "cuml").mkdir()
    (tmp_path / "cuml" / "__init__.py").write_text(PACKAGE)
    (tmp_path / "cuml" / "cluster.py").write_text(CLUSTER)
    monkeypatch.syspath_prepend(tmp_path)
    cupy = Emulator()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name in ("cuml", "cuml.cluster"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the fake is removed afterwards
        del sys.modules[name]
    return CudaBackend(cupy, "a test", check=False)


def fits():
    return sys.modules["cuml.cluster"].fits


def centres(backend, X, start=1):
    return lloyd(backend, X.astype(np.float32), np.ones(len(X)), 4, start, 0)


@pytest.mark.parametrize("allocator", ["CuPy's pool", "the user's own"])
def test_cupy_keeps_its_allocator(backend, allocator):
    backend.xp.cuda.set_allocator(allocator)
    centres(backend, readings(30, 12))
    assert len(fits()) == 1 and backend.xp.cuda.get_allocator() == allocator


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1e3])
def test_the_unit_changes_nothing(backend, unit):
    X = readings(300, 12)
    for start, scaled_start in ((1, 1), (X[4:8], unit * X[4:8])):
        known = centres(backend, X, start)
        assert centres(backend, unit * X, scaled_start) / unit == pytest.approx(known, rel=1e-4)
        assert fits()[-1].n_iter_ == fits()[-2].n_iter_ > 3
    assert known == pytest.approx(centres(get_backend("cpu"), X, X[4:8]), rel=1e-4)


def test_the_readings_reach_cuml_without_pinned_memory(backend):
    centres(backend, readings(300, 12))
    assert fits() and backend.xp.pinned_bytes == 0


def test_only_a_gpu_takes_cuml_and_no_cluster_stays_empty(backend, monkeypatch):
    def one_centre_repeated(model, X, sample_weight):
        model.cluster_centers_ = X.get()[[0] * model.k]
        fits().append(model)
        return model

    monkeypatch.setattr("cuml.cluster.KMeans.fit", one_centre_repeated)
    assert set(gc.KMeans(4, backend=backend).fit_predict(readings(30, 12))) == {0, 1, 2, 3}
    gc.KMeans(4, backend="cpu").fit(readings(31, 12))
    assert len(fits()) == 1
