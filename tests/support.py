"""Data and checks that several test files share."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

from gpuclust.backend.cuda.modules import KERNELS

from . import naive

ROOT = Path(__file__).parents[1]
FLEETS = Path(os.environ.get("GPUCLUST_FLEETS", ROOT.parent / "shared" / "data" / "fleets"))
LAYOUTS = FLEETS.parent / "layouts"


def is_required():
    """Say whether a missing tool or package is a failure, as in the CI run that installs them."""
    return bool(os.environ.get("GPUCLUST_REQUIRE_TOOLS"))


def need(why_not):
    """Skip, or fail, if there is a reason why a tool cannot be used."""
    __tracebackhide__ = True
    if why_not and is_required():
        pytest.fail(why_not)
    if why_not:
        pytest.skip(why_not, allow_module_level=True)


def why_missing(package):
    return None if importlib.util.find_spec(package) else f"needs the package {package}"


def need_packages(*packages):
    for package in packages:
        need(why_missing(package))


def optional_import(module):
    """Like `pytest.importorskip`, but a failure where packages are required."""
    need_packages(module.partition(".")[0])
    return importlib.import_module(module)


def peer_linkage(distances, method):
    """Link a condensed matrix with fastcluster, or with SciPy where that may be missing."""
    if why_missing("fastcluster") and not is_required():
        return hierarchy.linkage(distances, method)
    return optional_import("fastcluster").linkage(distances, method)


def shipped_kernels(folder=KERNELS):
    """Return the file's stem and the name of every __global__ function."""
    found = set()
    for path in folder.glob("*.cu*"):
        code = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
        code = re.sub(r"__launch_bounds__\s*\((?:[^()]|\([^()]*\))*\)", "", code)
        found |= {(path.stem, name) for name in re.findall(r"__global__[^(]*?(\w+)\s*\(", code)}
    return found


def readings(n_meters, n_steps, seed=0):
    """Skewed levels and no ties."""
    rng = np.random.default_rng(seed)
    return rng.lognormal(3, 1, (n_meters, 1)) * rng.lognormal(0, 0.5, (n_meters, n_steps))


def awkward_readings(n_meters, n_steps):
    """With a copy, a multiple, constants, whole numbers, a spike and negatives among them."""
    X = readings(n_meters, n_steps)
    X[1], X[2], X[3], X[4], X[5] = X[0], 2 * X[0], 0, 123.4, X[5].round(-1)
    X[3, -1], X[6] = 500, -X[6]
    return X


def real_fleet(name):
    """The meters without gaps of a real fleet, read without gpuclust."""
    if not (FLEETS / name).exists():
        pytest.skip("needs the real fleets, which are not shipped; set GPUCLUST_FLEETS")
    table = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(FLEETS / name)
    table = table.set_index(table.columns[0]).drop(columns="label", errors="ignore")
    return (table.T if table.index.name in ("timestamp", "step") else table).dropna().astype(float)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert (np.abs(found - expected) <= 1e-5 * (expected + 0.5)).all()


def merges_of(tree):
    """Rewrite a linkage matrix as naive.greedy_complete_linkage reports its merges."""
    first, merges = list(range(len(tree) + 1)), []
    for a, b, height, _ in tree:
        low, high = sorted((first[int(a)], first[int(b)]))
        first.append(low)
        merges.append((low, high, height))
    return merges


def same_merges(tree, square):
    """Compare with the greedy oracle. At 1, GAK's true order decides instead of the tie rule."""
    found, known = merges_of(tree), naive.greedy_complete_linkage(square)
    tied = sum(height == 1 for *_, height in known) * (square.max() == 1)
    return found[: len(known) - tied] == known[: len(known) - tied] and found[-1][2] == known[-1][2]


def contents(folder="."):
    """The files in a folder, hidden ones too."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def run_python(code, *, cwd=ROOT, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
