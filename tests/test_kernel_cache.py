"""No fault in the kernel cache stops a run."""

import errno
import os

import numba
import pytest
from numba.core import caching

from gpuclust.backend.cuda.modules import kernel
from gpuclust.compiling import compiled


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Use a kernel as a new process would. Returns how many of its two signatures compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        def double(x):
            return 2 * x

        kernel = compiled(double)
        assert (kernel(21), kernel(0.25)) == (42, 0.5)
        return len(kernel.stats.cache_misses)

    return run


def flip_machine_code(content):
    place = max(content.find(b"\x7fELF"), 0) + 70
    return (
        content[:place]
        + bytes(byte ^ 1 for byte in content[place : place + 8])
        + content[place + 8 :]
    )


DAMAGES = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "garbage": lambda content: b"not a pickle",
    "zeros": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        *(
            pytest.param(suffix, damage, id=f"{name} {suffix}")
            for suffix in ("nbi", "nbc")
            for name, damage in DAMAGES.items()
        ),
        pytest.param("nbc", flip_machine_code, id="flipped nbc"),
    ],
)
def test_a_damaged_file_is_replaced(run_kernel, tmp_path, suffix, damage):
    run_kernel()
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [2, 0]


def test_another_signatures_code_is_never_run(run_kernel, tmp_path):
    run_kernel()
    first, second = sorted(tmp_path.rglob("*.nbc"))
    second.write_bytes(first.read_bytes())
    assert [run_kernel(), run_kernel()] == [1, 0]


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_nothing(run_kernel, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "cannot write")

    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
        assert run_kernel() == 2
    assert [run_kernel(), run_kernel()] == [2, 0]


def test_cuda_kernels_compile_in_memory_when_the_disk_is_full(monkeypatch):
    class FullDisk:
        """CuPy saves each kernel that it compiles, unless this variable is set."""

        def RawModule(self, **_):
            return self

        def get_function(self, name):
            if os.environ["CUPY_CACHE_IN_MEMORY"] == "0":
                raise OSError("No space left on device")
            return name

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "0")
    assert kernel(FullDisk(), "cells", "cell_sums<float>") == "cell_sums<float>"
