"""No failure after the fit costs a finished tree."""

import errno
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.cluster.hierarchy import Hierarchy

from ..support import ROOT, contents, readings
from .test_checkpoint import Stopped, stop_below

RESULTS = {"labels.csv", "profiles.csv", "model.npz", "report.html"}
X = readings(60, 12)


@pytest.fixture(autouse=True)
def export(run, tmp_path, monkeypatch):
    gc.datasets.make_fleet(60, 12).to_csv("in.csv")
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))


@pytest.fixture
def check_resumes(run, monkeypatch):
    """Check that a command starts from a finished tree, and ends as a fresh run does."""

    def check(line):
        seen = []
        monkeypatch.setattr(
            "gpuclust.cli.bar._describe", lambda progress, _: seen.append(progress.n_clusters) or ""
        )
        assert run(f"{line} --out out")[0] == 0
        assert set(seen) == {1}
        assert run(f"{line} --out fresh")[0] == 0
        assert contents("out")["labels.csv"] == contents("fresh")["labels.csv"]
        assert set(contents("out")) == RESULTS and not contents("temporary")

    return check


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("linkage", "step", "error"),
    [
        ("complete", "gpuclust.report.clusters.report_page", KeyboardInterrupt()),
        ("complete", "gpuclust.cluster.stability.cross_table", ZeroDivisionError()),
        ("average", "gpuclust.cluster.model_file.write_model", OSError("Disk quota exceeded")),
        ("single", "gpuclust.cluster.hierarchy.score_cuts", MemoryError()),
    ],
)
def test_a_failure_after_the_fit(run, monkeypatch, check_resumes, linkage, step, error):
    line = f"cluster in.csv --linkage {linkage}"
    with monkeypatch.context() as patch:
        patch.setattr(step, raising(error))
        status, _, err = run(f"{line} --out out")
    assert status != 0 and f"finished tree is kept in {Path('out/checkpoint.npz')}" in err
    check_resumes(line)


def test_a_disk_with_no_room_even_for_the_checkpoint(run, monkeypatch, check_resumes):
    open_path = Path.open

    def open_unless_full(path, mode="r", *arguments, **options):
        if "x" in mode and path.parent.name == "out":
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_unless_full)
        status, _, err = run("cluster in.csv --out out")
    assert status == 1 and "No space left" in err and "finished tree is kept" in err
    check_resumes("cluster in.csv")


def test_a_kill_while_the_results_are_written(check_resumes, cpu_only):
    code = """
import os, gpuclust.cli, gpuclust.report.clusters
gpuclust.report.clusters.report_page = lambda *_: os._exit(9)
gpuclust.cli.main("cluster in.csv --out out".split())
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 9
    check_resumes("cluster in.csv")


def test_an_estimator_that_fails_while_choosing_k(monkeypatch):
    reports = []
    model = gc.HierarchicalClustering("auto", checkpoint="run.npz", progress=reports.append)
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="finished tree is kept"):
        patch.setattr(Hierarchy, "scores", property(raising(Stopped())))
        model.fit(X)
    reports.clear()
    assert np.array_equal(model.fit(X).linkage_, gc.linkage(X, alpha="auto"))
    assert reports[0].n_clusters == 1 and not Path("run.npz").exists()


@pytest.mark.parametrize("other", [{"alpha": 0.5}, {"method": "average"}])
def test_another_run_neither_uses_nor_replaces_a_finished_tree(other):
    with pytest.raises(Stopped):
        gc.linkage(X, checkpoint="run.npz", progress=stop_below(2))
    before = contents()
    with pytest.warns(UserWarning, match="holds a finished tree"):
        assert np.array_equal(gc.linkage(X, checkpoint="run.npz", **other), gc.linkage(X, **other))
    assert contents() == before


def test_a_file_that_only_looks_like_a_checkpoint_is_kept():
    np.savez("run.npz", header=json.dumps({"format": "mine"}), first=0, second=0, distance=0)
    with pytest.raises(ValueError, match="not a readable gpuclust checkpoint"):
        gc.linkage(X, checkpoint="run.npz")


def test_a_file_that_appears_during_the_run_is_kept():
    gc.linkage(X, checkpoint="run.npz", progress=lambda _: Path("run.npz").write_text("mine"))
    assert set(contents()) == {"in.csv", "run.npz"} and contents()["run.npz"] == b"mine"
