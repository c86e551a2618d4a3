import pytest

import gpuclust as gc

from ..support import run_python

WORKING = "from tests.emulator import Emulator; cupy = Emulator()"


def raising(attribute):
    return f"{WORKING}\ndef fail(*a, **k): raise RuntimeError('it broke')\ncupy.{attribute} = fail"


def choose(setup, setting="auto"):
    """Return the back end, its reason, any warnings, and how an explicit request ends."""
    code = f"""
import sys, warnings
{setup}
sys.modules["cupy"] = cupy
import gpuclust as gc
with warnings.catch_warnings(record=True) as caught:
    info = gc.backend_info()
assert gc.pdist([[0, 0], [3, 4]], "euclidean").tolist() == [5]
try:
    explicit = gc.backend_info("cuda").name
except RuntimeError as error:
    explicit = error
print(info.name, info.reason, [str(w.message) for w in caught], explicit, sep="\\n")
"""
    return run_python(code, GPUCLUST_BACKEND=setting).splitlines()


@pytest.mark.parametrize(
    ("setup", "cause", "warns"),
    [
        ("cupy = None", "CuPy is not installed", False),
        (f"{WORKING}; cupy.cuda.runtime.getDeviceCount = lambda: 0", "no device", False),
        (raising("cuda.runtime.getDeviceCount"), "it broke", False),
        (raising("cuda.nvrtc.getVersion"), "it broke", False),
        (raising("RawModule"), "it broke", True),
    ],
)
@pytest.mark.pitfall(17)
def test_automatic_mode_falls_back_and_a_request_raises(setup, cause, warns):
    name, reason, warnings, explicit = choose(setup)
    assert (name, cause in reason, cause in warnings) == ("cpu", True, warns)
    assert "CUDA was asked for" in explicit and cause in explicit


def test_a_working_device_is_chosen_unless_overridden(emulated):
    assert choose(WORKING)[0] == "cuda"
    assert choose(WORKING, "cpu")[0] == "cpu"


@pytest.mark.pitfall(17)
def test_hidden_devices():
    code = "import gpuclust as gc; print(gc.backend_info().name)"
    assert run_python(code, CUDA_VISIBLE_DEVICES="", GPUCLUST_BACKEND="") == "cpu"


def test_a_spawned_worker_is_given_its_gpu_before_cuda_is_called(tmp_path):
    """As under dask-cuda: the child imports the script again, and only then gets its variables."""
    script = tmp_path / "script.py"
    script.write_text("""
import multiprocessing, os, sys, types

seen = []  # the variable at each use of CuPy
class Watched(types.ModuleType):
    def __getattr__(self, name):
        if not name.startswith("__"):
            seen.append(os.environ.get("CUDA_VISIBLE_DEVICES"))
        raise AttributeError(name)
sys.modules["cupy"] = Watched("cupy")

import gpuclust
from gpuclust import linkage
public = linkage, [getattr(gpuclust, name) for name in gpuclust.__all__]  # ends any laziness

def worker():
    os.environ["CUDA_VISIBLE_DEVICES"] = "1,0"
    gpuclust.backend_info()
    print(*seen)

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=worker)
    child.start()
    child.join()
    print(seen)
""")
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run_python(code, CUDA_VISIBLE_DEVICES="0,1", GPUCLUST_BACKEND="") == "1,0\n[]"


def test_unknown_name():
    with pytest.raises(ValueError, match="'cpu' or 'cuda', not 'gpu'"):
        gc.backend_info("gpu")
