import functools
import os

import pytest
from hypothesis import settings

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.backend.cuda import CudaBackend
from gpuclust.cli import main

from . import emulator
from .support import need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@functools.cache
def _backend(name):
    if name == "emulator":
        need(emulator.why_unavailable())
        return CudaBackend(emulator.Emulator(), "a test")
    if name == "cuda":
        # Only a missing device is a reason to skip. Kernels that fail on one must fail here.
        reason = gc.backend_info("auto").reason
        if reason.startswith("CuPy") and gc.backend_info("auto").name == "cpu":
            pytest.skip("needs a GPU; `gpuclust info` says why there is none")
    return get_backend(name)


@pytest.fixture(scope="session", params=["cpu", "emulator", "cuda"])
def backend(request):
    return _backend(request.param)


@pytest.fixture(scope="session", params=["emulator", "cuda"])
def gpu(request):
    return _backend(request.param)


@pytest.fixture(scope="session")
def emulated():
    return _backend("emulator")


@pytest.fixture
def cpu_only(monkeypatch):
    """For subprocesses."""
    monkeypatch.setitem(os.environ, "GPUCLUST_BACKEND", "cpu")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. Returns its status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capsys.readouterr()

    return command
