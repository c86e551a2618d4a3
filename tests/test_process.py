"""Living with forks, threads, read-only installs and containers."""

import shutil
import sys

import pytest

from gpuclust import memory

from .support import ROOT, run_python


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.pitfall(20)
def test_fits_in_forked_children_and_in_threads(cpu_only):
    code = """
import multiprocessing, concurrent.futures, gpuclust as gc
def fit(_):
    models = gc.HierarchicalClustering(), gc.KMedoids(3), gc.KMeans(3, n_init=1)
    return [model.fit_predict(gc.datasets.make_fleet(5000, 12)).tolist() for model in models]
known = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, range(2)) == [known] * 2)
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    print(list(pool.map(fit, range(2))) == [known] * 2)
"""
    assert run_python(code).split() == ["True", "True"]


@pytest.mark.pitfall(19)
def test_works_with_nowhere_to_cache(tmp_path, cpu_only):
    package = shutil.copytree(
        ROOT / "gpuclust", tmp_path / "gpuclust", ignore=lambda *_: ["__pycache__"]
    )
    for source in list(package.rglob("__init__.py")):
        source.with_name("__pycache__").touch()  # a file in the way stops even root
    nowhere = str(package / "__pycache__" / "home")
    code = """
import gpuclust as gc
print(gc.__file__, *gc.HierarchicalClustering(2).fit_predict([[9, 8], [1, 2]]))
"""
    out = run_python(
        code, cwd=tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere
    )
    assert out == f"{package / '__init__.py'} 1 0"
    assert not list(tmp_path.rglob("*.nbi"))


V2_STATISTICS = "anon 1\nfile 3000\nshmem 2000\ninactive_file 100\nactive_file 900\n"
V1_STATISTICS = (
    "cache 9\ninactive_file 4\nactive_file 5\n"
    "total_cache 3000\ntotal_shmem 2000\ntotal_inactive_file 100\ntotal_active_file 900\n"
)


@pytest.mark.parametrize(
    ("membership", "folder", "names", "statistics"),
    [
        ("0::/pod/app", "pod", ("max", "current"), V2_STATISTICS),
        (
            "3:cpu:/x\n4:memory:/docker/1",
            "memory",
            ("limit_in_bytes", "usage_in_bytes"),
            V1_STATISTICS,
        ),
    ],
    ids=["v2", "v1"],
)
def test_a_containers_limit_counts_and_its_page_cache_is_free(
    tmp_path, monkeypatch, membership, folder, names, statistics
):
    (tmp_path / folder).mkdir()
    for name, text in ((names[0], "9000\n"), (names[1], "5000\n"), ("stat", statistics)):
        (tmp_path / folder / f"memory.{name}").write_text(text)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert (memory.host_budget(None), memory.host_budget("1GB"), memory.host_budget("1KiB")) == (
        4000,
        5000,
        1024,
    )
