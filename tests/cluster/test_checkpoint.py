import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.cluster.complete import sweep

from ..support import readings
from .test_assign import SAVED

X = readings(3000, 12)


class Stopped(Exception):
    pass


def stop_below(n_clusters):
    def progress(report):
        if report.n_clusters < n_clusters:
            raise Stopped

    return progress


@pytest.fixture
def saved(tmp_path):
    with pytest.raises(Stopped):
        gc.linkage(X, memory="2MB", checkpoint=tmp_path / "run.npz", progress=stop_below(1500))
    return tmp_path / "run.npz"


def test_resumes_under_another_budget_and_row_order(saved):
    reports = []
    tree = gc.linkage(X[::-1], checkpoint=saved, progress=reports.append)
    assert reports[0].n_clusters < 1500
    assert np.array_equal(tree, gc.linkage(X[::-1]))
    assert list(saved.parent.iterdir()) == []


def test_resumes_after_the_rounds(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "SAVE_INTERVAL", 0)
    monkeypatch.setattr("gpuclust.progress.INTERVAL", 0)
    path, reports = tmp_path / "run.npz", []
    with pytest.raises(Stopped):
        gc.linkage(X, checkpoint=path, progress=stop_below(100))
    assert np.array_equal(gc.linkage(X, checkpoint=path, progress=reports.append), gc.linkage(X))
    assert reports[0].n_clusters < 100


@pytest.mark.parametrize(
    "change",
    [{"X": X + np.eye(3000, 12)}, {"alpha": 0.21}, {"weights": "increasing"}, {"dtype": "float64"}],
)
def test_a_checkpoint_of_another_run_is_never_used(saved, change):
    with pytest.warns(UserWarning, match="other readings or parameters"):
        tree = gc.linkage(**{"X": X} | change, checkpoint=saved)
    assert np.array_equal(tree, gc.linkage(**{"X": X} | change))


@pytest.mark.parametrize(
    "damage", [lambda old: old[:-40], lambda old: b"my notes", lambda old: b""]
)
def test_another_file_is_neither_used_nor_overwritten(saved, damage):
    saved.write_bytes(content := damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a readable gpuclust checkpoint"):
        gc.linkage(X, checkpoint=saved)
    assert saved.read_bytes() == content


def test_a_missing_folder_is_refused_first(tmp_path):
    with pytest.raises(ValueError, match="cannot write a checkpoint"):
        gc.linkage(X, checkpoint=tmp_path / "absent" / "run.npz")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_process_resumes(tmp_path, how, cpu_only):
    path, fleet = tmp_path / "run.npz", gc.datasets.make_fleet(40_000, 12)
    code = f"""
import signal, gpuclust as gc
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.linkage(gc.datasets.make_fleet(40_000, 12), memory="15MB", checkpoint={str(path)!r})
"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(getattr(signal, how))
    assert process.returncode == -getattr(signal, how)
    reports = []
    assert np.array_equal(
        gc.linkage(fleet, checkpoint=path, progress=reports.append), gc.linkage(fleet)
    )
    assert reports[0].fraction > 0


def test_files_of_format_version_1_still_open(tmp_path):
    readings = np.arange(9600.0).reshape(2400, 4) ** 2 % 1009 + np.arange(2400)[:, None]
    path, reports = shutil.copy(SAVED / "checkpoint_1.npz", tmp_path), []
    tree = gc.linkage(readings, checkpoint=path, progress=reports.append)
    assert np.array_equal(tree, gc.linkage(readings)) and reports[0].n_clusters < 2400
    # This one was fitted with alpha and p, which its metric does not have.
    model = gc.load(SAVED / "euclidean_1.npz")
    assert np.array_equal(model.linkage_, gc.linkage(readings[:20], metric="euclidean"))
    assert np.array_equal(model.predict(readings[:20]), model.labels_)
