"""New meters, and model files."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from gpuclust.distance.metrics import Measure
from gpuclust.distance.nearest import nearest
from gpuclust.distance.prepare import prepare
from gpuclust.distance.space import Space
from gpuclust.executor import Executor

from .test_workflow import gappy_fleet

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("metric", ["rdpc", "correlation", "euclidean", "dtw"])
def test_the_nearest_meter_is_that_of_all_pairs(backend, metric, monkeypatch):
    monkeypatch.setattr("gpuclust.distance.nearest.FIRST_LOOK", 20)
    monkeypatch.setattr("gpuclust.distance.nearest.ORDERING_STEPS", 0)
    monkeypatch.setattr("gpuclust.distance.nearest.CAPACITY", 2000)
    n_known = 3001 if backend.info.name == "cpu" else 150
    X = gc.datasets.make_fleet(n_known + n_known // 3, 12).to_numpy().round(-1)  # with ties
    X[-3], X[-2], X[-1] = X[5], X[6] * 1000, 7
    alpha = 0.01 if metric == "rdpc" else 0.2
    chosen = Measure(metric, alpha).on(12)
    space = Space(Executor(backend), chosen, prepare(X, chosen, np.dtype(np.float32)))
    every = gc.cdist(X[n_known:], X[:n_known], metric, alpha=alpha, backend="cpu")
    distances, found = nearest(space, n_known)
    assert np.array_equal(distances, every.min(axis=1))
    assert np.array_equal(found, every.argmin(axis=1))


@pytest.fixture(scope="module")
def fitted():
    fleet = gappy_fleet(900, 24).rename("{:05}".format)
    return fleet, gc.HierarchicalClustering("auto", peel=True, weights=[3, 2, 1]).fit(fleet)


@pytest.mark.pitfall(15)
def test_a_saved_model_gives_its_own_labels(fitted, tmp_path):
    fleet, model = fitted
    model.save(tmp_path / "model")
    loaded = gc.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(fleet), model.labels_)
    assert np.array_equal(loaded.predict(fleet[::-7]), model.labels_[::-7])
    assert loaded.assign(fleet).distance.max() == 0
    for name in ("labels_", "status_", "meter_ids_", "linkage_", "alpha_", "reason_"):
        assert np.array_equal(getattr(loaded, name), getattr(model, name))
    assert loaded.profiles().equals(model.profiles())
    assert np.array_equal(loaded.recut(12).labels_, model.recut(12).labels_)
    assert np.array_equal(loaded.fit(fleet).labels_, model.labels_)


@pytest.mark.pitfall(15)
def test_columns_are_aligned_by_name_or_refused(fitted):
    fleet, model = fitted
    new, expected = fleet[:5], model.labels_[:5]
    for same in (
        new.sample(frac=1, axis=1, random_state=0),
        new.rename(columns="{:%b %Y}".format),
        new.T.to_period("M").T,
        new.to_numpy(),
    ):
        assert np.array_equal(model.predict(same), expected)
    with pytest.raises(ValueError, match="lack '2024-01'"):
        model.predict(new.iloc[:, 1:])
    with pytest.raises(ValueError, match=r"lack '2024-01'.* have '2026-01'"):
        model.predict(new.T.shift(1, "MS").T)
    with pytest.raises(ValueError, match=r"has 23 features.* 24"):
        model.predict(new.to_numpy()[:, 1:])


def test_unusual_and_unusable_meters_stand_out(fitted):
    fleet, model = fitted
    new = fleet.dropna()[:4].mul([1.01, 500, 0, np.nan], axis=0)
    found = model.assign(new)
    assert list(found.unusual) == [False, True, False, False]
    assert list(found.status) == ["ok", "ok", "zero", "empty"]
    assert list(found.cluster[1:]) == [0, -1, -1] and found.nearest_meter.iloc[0] == new.index[0]
    assert list(model.predict(new[2:])) == [-1, -1]


class RunsCode:
    def __reduce__(self):
        return pytest.fail, ("loading ran code",)


def test_bad_model_files(fitted, tmp_path):
    path = tmp_path / "model.npz"
    fitted[1].save(path)
    whole, parts = path.read_bytes(), dict(np.load(path))

    def changed(header=(), **arrays):
        text = json.dumps(json.loads(parts["header"].tobytes()) | dict(header)).encode()
        np.savez(file := io.BytesIO(), **parts | {"header": np.frombuffer(text, np.uint8)} | arrays)
        return file.getvalue()

    loop = parts["linkage"].copy()
    loop[0, 0] = len(loop) + 1
    np.savez(foreign := io.BytesIO(), a=np.arange(3))
    for content in (
        b"",
        whole[: len(whole) // 2],
        whole[:90_000] + b"12345678" + whole[90_008:],
        pickle.dumps(RunsCode()),
        foreign.getvalue(),
        changed(readings=np.array([RunsCode()])),
        changed(readings=parts["readings"][1:]),
        changed(linkage=loop),
        changed(pattern=parts["pattern"][1:]),
        changed({"cycles": [-5]}),
        changed({"format": "gpuclust checkpoint"}),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.npz is damaged, or is not a gpuclust model"):
            gc.load(path)
    path.write_bytes(changed({"version": 2}))
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        gc.load(path)


def test_a_model_of_format_1_opens():
    """The files are what `gpuclust cluster fleet.csv -k 3` wrote. Never write them again."""
    model, fleet = gc.load(SAVED / "model_1.npz"), gc.read_fleet(SAVED / "fleet_1.csv")
    labels = pd.read_csv(SAVED / "labels_1.csv")
    assert list(model.labels_) == list(model.predict(fleet)) == list(labels.cluster)
    assert list(model.status_) == list(labels.status)
