"""KMedoids, KMeans and the comparison."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from sklearn.metrics import adjusted_rand_score

import gpuclust as gc
from gpuclust.distance.metrics import METRICS

from ..support import optional_import, readings, real_fleet
from .test_assign import SAVED
from .test_workflow import gappy_fleet

BOTH = pytest.mark.parametrize("kind", [gc.KMedoids, gc.KMeans])


def square_of(model):
    X, given = model.filled(), {"alpha": model.alpha_, "sigma": model.sigma_}
    return gc.cdist(X, X, model.metric, **{k: v for k, v in given.items() if v is not None})


def explained(X, labels):
    within = sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))
    return 1 - within / len(X) / X.var(axis=0).sum()


def shapes_of(X):
    return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)


@pytest.mark.parametrize("metric", METRICS)
def test_a_small_fleet_gets_the_best_of_all_medoids(backend, metric):
    X = readings(20, 12)[[*range(20), 3, 3, 3, 7]]  # copies count as often as they occur
    model = gc.KMedoids(3, metric=metric, backend=backend).fit(X)
    square = square_of(model).astype(float)
    best = min(
        square[list(three)].min(axis=0).sum() for three in itertools.combinations(range(20), 3)
    )
    assert model.inertia_ == pytest.approx(best, rel=1e-6)
    assert np.array_equal(square[model.medoid_indices_].argmin(axis=0), model.labels_)
    assert np.array_equal(X[model.medoid_indices_], model.cluster_centers_)


@pytest.mark.parametrize(
    ("k", "memory", "slack"), [(7, None, 0.005), (60, None, 0.005), (7, "45MB", 0.015)]
)
def test_the_cost_is_that_of_fasterpam_on_the_full_matrix(k, memory, slack):
    """The small budget leaves only samples, and refinement."""
    kmedoids = optional_import("kmedoids")
    model = gc.KMedoids(k, memory=memory, backend="cpu").fit(gc.datasets.make_fleet(4000, 12))
    square = square_of(model)
    peer = min(kmedoids.fasterpam(square, k, random_state=s, n_cpu=1).loss for s in range(2))
    assert model.inertia_ <= (1 + slack) * peer


def test_london_segments_differ_in_amount_and_in_shape():
    fleet = real_fleet("london_monthly_2013.csv.gz")
    X = fleet.to_numpy()[fleet.std(axis=1) > 0]
    for seed in range(5):
        labels = gc.KMedoids(7, random_state=seed).fit_predict(X)
        assert explained(X, labels) >= 0.6 and explained(shapes_of(X), labels) >= 0.25
        assert np.array_equal(labels, gc.KMedoids(7, random_state=seed).fit_predict(1000 * X))


@pytest.mark.parametrize(("kind", "n_meters"), [(gc.KMedoids, 9000), (gc.KMeans, 2000)])
def test_row_order_and_unit_do_not_matter(kind, n_meters):
    X, order = readings(n_meters, 12), np.random.default_rng(1).permutation(n_meters)
    labels = kind(5).fit_predict(X)
    assert np.array_equal(kind(5).fit_predict(1000 * X[order]), labels[order])
    assert (np.diff([X[labels == c].mean() for c in range(5)]) > 0).all()


def test_samples_find_a_few_remote_meters_and_rare_distinct_ones():
    X = readings(30_000, 12)
    X[[5, 77]] *= 1e7
    labels = gc.KMedoids(3, metric="euclidean").fit_predict(X)
    assert labels[5] != labels[77] and (labels > 0).sum() == 2
    # To DTW, a level held for longer is the same series.
    same = 1.0 + (np.arange(40) > np.arange(39)[:, None])
    X = np.vstack([np.hstack([a, b]) for a in same for b in same] + [readings(2, 80)])
    assert set(gc.KMedoids(3, metric="dtw", memory="29MB").fit_predict(X)[-3:]) == {0, 1, 2}


def test_a_large_fleet_keeps_to_its_budget():
    X = gc.datasets.make_fleet(60_000, 12).to_numpy()
    gc.KMedoids(7, memory="45MB", backend="cpu").fit(X[:3000])
    tracemalloc.start()
    gc.KMedoids(7, memory="60MB", backend="cpu").fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6 + X.nbytes  # the model's filled copy is outside the budget
    with pytest.raises(gc.BudgetError, match=r"Dividing 59,\d+ meters with 12 steps into 7"):
        gc.KMedoids(7, memory="5MB").fit(X)


@BOTH
def test_clear_groups_are_found_without_k(kind):
    X, truth = gc.datasets.make_family("D2")
    model = kind(**({"metric": "euclidean"} if kind is gc.KMedoids else {})).fit(X)
    assert (model.n_clusters_, adjusted_rand_score(truth, model.labels_)) == (5, 1)
    assert "stable" in model.reason_ and model.stability().mean == 1
    silhouette = sklearn.metrics.silhouette_score(X, truth)
    assert model.scores().silhouette[5] == pytest.approx(silhouette, abs=1e-4)


@pytest.mark.parametrize("n_meters", [1500, 120_000])
def test_kmeans_is_as_good_as_scikit_learns(n_meters):
    X = readings(n_meters, 4)
    model, peer = gc.KMeans(4).fit(X), sklearn.cluster.KMeans(4, n_init=3, random_state=0).fit(X)
    assert model.inertia_ <= 1.01 * peer.inertia_
    squares = ((X[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
    assert model.inertia_ == pytest.approx(squares.min(axis=1).sum(), rel=1e-5)
    assert (squares.argmin(axis=1) == model.labels_).mean() > 0.9999


@BOTH
def test_a_saved_model_holds_only_centres_and_gives_its_own_labels(kind, tmp_path):
    fleet = gappy_fleet()
    model = kind(4).fit(fleet)
    model.save(tmp_path / "model.npz")
    assert np.load(tmp_path / "model.npz")["readings"].shape[0] == 4
    loaded = gc.load(tmp_path / "model.npz")
    assert type(loaded) is kind and loaded.get_params() == model.get_params()
    assert -1 in model.labels_ and "filled" in model.status_
    for name in ("labels_", "status_", "meter_ids_", "cluster_centers_", "inertia_", "alpha_"):
        assert np.array_equal(getattr(loaded, name), getattr(model, name))
    assigned = loaded.assign(fleet.iloc[:, ::-1])
    assert np.array_equal(assigned.cluster, model.labels_) and assigned.unusual.mean() < 0.02
    loaded.save(tmp_path / "again.npz")
    assert gc.load(tmp_path / "again.npz").assign(fleet).equals(assigned)
    with pytest.raises(ValueError, match="not the fleet's readings"):
        loaded.profiles()


@pytest.mark.parametrize("name", ["kmedoids", "kmeans", "gak"])
def test_files_of_format_version_1_still_open(name):
    fleet, model = gc.read_fleet(SAVED / "fleet_1.csv"), gc.load(SAVED / f"{name}_1.npz")
    known = pd.read_csv(SAVED / "labels_by_method_1.csv")[name]
    assert list(model.predict(fleet)) == list(model.labels_) == list(known)


@BOTH
def test_too_few_distinct_meters(kind):
    X = np.array([[1, 2, 3]] * 3 + [[5, 1, 9]] * 2)
    assert kind(2).fit_predict(X).tolist() == kind().fit_predict(X).tolist() == [0, 0, 0, 1, 1]
    assert kind().fit_predict(X[:1]).tolist() == [0]
    with pytest.raises(ValueError, match="3 clusters: there are only 2 distinct meters"):
        kind(3).fit(X)
    with pytest.raises(ValueError, match="only 2 distinct meters under the metric correlation"):
        gc.KMedoids(3, metric="correlation").fit([[1, 2, 3], [2, 4, 6], [5, 1, 9]])
    with pytest.raises(ValueError, match="n_init must be"):
        kind(2, n_init=0).fit(X)


def test_the_families_have_the_papers_sizes():
    sizes = [(200, 24, 5)] * 2 + [(310, 60, 8), (150, 120, 6), (130, 60, 4), (270, 60, 6)]
    sizes += [(310, 60, 6), (240, 72, 6), (260, 72, 7)]
    made = map(gc.datasets.make_family, gc.datasets.FAMILIES)
    assert [(*X.shape, len(set(labels))) for X, labels in made] == sizes
    X, labels = gc.datasets.make_family("C2")
    correlations, together = np.corrcoef(X), labels == labels[:, None]
    assert correlations[together].mean() > 0.85 and abs(correlations[~together].mean()) < 0.1


def test_the_comparison_gives_each_methods_own_figures(run):
    gc.datasets.make_fleet(300, 12).iloc[:, :12].to_csv("in.csv")
    status, out, _ = run("compare in.csv -k 4 --band 2 --out results")
    table = pd.read_csv("results/comparison.csv", index_col=0)
    labels, fleet = pd.read_csv("results/labels_by_method.csv"), gc.read_fleet("in.csv")
    assert status == 0 and all(name in out for name in table.index) and len(table) == 6
    kept = (labels.status != "zero").to_numpy()
    X = fleet.to_numpy()[kept]
    for name, model in (
        ("hierarchical:dtw", gc.HierarchicalClustering(4, metric="dtw", band=2)),
        ("kmedoids:rdpc", gc.KMedoids(4)),
    ):
        own = model.fit_predict(fleet)
        assert list(labels[name]) == list(own)
        assert table.amount[name] == pytest.approx(explained(X, own[kept]))
        assert table["shape"][name] == pytest.approx(explained(shapes_of(X), own[kept]))
        assert table.stability[name] == pytest.approx(model.stability().mean)
    assert sum(gc.compare(fleet, 3, ["kmeans"], max_meters=100).sizes["kmeans"]) == 100


@pytest.mark.parametrize("options", ["kmedoids --metric dtw", "kmeans"])
def test_the_commands(run, options):
    assert run(f"cluster example --method {options} -k 4 --out fit")[0] == 0
    assert run("assign fit/model.npz example --out new")[0] == 0
    assert pd.read_csv("new/labels.csv").cluster.equals(pd.read_csv("fit/labels.csv").cluster)
    with open("fit/report.html") as page:
        assert "Method: k-me" in (text := page.read()) and "top of the tree" not in text
    assert "holds no tree" in run("cluster fit/model.npz -k 3 --out again")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster --method dbscan", "must be one of hierarchical, kmedoids, kmeans"),
        ("cluster --method kmeans --metric dtw", "kmeans is Euclidean"),
        ("cluster --method kmedoids --peel 0.1", "--peel is a parameter of the hierarchical"),
        ("cluster --method kmedoids --linkage single", "linkage is a parameter of the hier"),
        ("cluster --band 3", "band is a parameter of the metric dtw, not of rdpc"),
        ("cluster --metric gak --sigma -1", "sigma, the bandwidth, must be a positive"),
        ("compare --method kmeans --band 3", "band is a parameter of the metric dtw"),
    ],
)
def test_options_of_another_method(run, line, message):
    status, _, error = run(f"{line} example --out results")
    assert status == 1 and message in error
