"""``gpuclust bench``, and the scripts in bench/."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest

from gpuclust.benchmark import baselines, cases

from . import naive
from .support import ROOT, readings


def test_the_baselines_compute_the_definitions():
    X, upper = readings(9, 36), np.triu_indices(9, 1)
    assert np.allclose(baselines.array_rdpc(X)[upper], naive.pdist(X), 1e-4)
    assert np.allclose(baselines.loop_warping(X)[upper], naive.dtw(X, X)[upper])
    assert np.allclose(baselines.loop_warping(X, 90.0)[upper], naive.gak(X, X, 90)[upper])


def test_a_run_and_a_comparison(run):
    status, out, _ = run("bench --quick --out a.json")
    record = json.loads(Path("a.json").read_text())
    assert status == 0 and len(record["timings"]) == len(cases.CASES)
    assert all(row["case"] in out for row in record["timings"]) and "numba" in record["versions"]
    record["timings"][0]["seconds"] /= 4
    del record["timings"][1]
    Path("b.json").write_text(json.dumps(record))
    lines = run("bench --compare a.json b.json")[1].splitlines()
    assert [line.split()[-1] for line in lines[4:7]] == ["4.00", "pairs/s", "1.00"]
    Path("b.json").write_text("[]")
    assert "b.json is not a result of gpuclust bench" in run("bench --compare a.json b.json")[2]


def test_a_device_shows_its_transfers_apart(gpu):
    timing = cases._distances(gpu, 1e-7, *cases.CASES[0][1:])
    assert timing.transfers > 0 and timing.first_call > 0 and timing.amount > 0


def test_a_wrong_result_is_not_timed(run, monkeypatch):
    right = cases.pdist
    monkeypatch.setattr(cases, "pdist", lambda *given, **named: 1.01 * right(*given, **named))
    status, _, error = run("bench --quick")
    assert status == 1 and "disagrees with its baseline" in error and not list(Path().iterdir())


@pytest.mark.parametrize("script", sorted(path.stem for path in (ROOT / "bench").glob("*.py")))
def test_the_scripts_import(script):
    assert importlib.import_module(f"bench.{script}").__doc__ or script == "__init__"
