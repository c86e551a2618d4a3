"""k-medoids and k-means beside FasterPAM and scikit-learn: ``python -m bench.centres``."""

import itertools
import time

import numpy as np
import sklearn.cluster
from sklearn.metrics import adjusted_rand_score

import gpuclust as gc
from gpuclust.cluster.profiles import members, variance_explained
from tests.support import FLEETS

from . import fleets


def timed(work, *arguments, **named):
    started = time.perf_counter()
    return work(*arguments, **named), time.perf_counter() - started


def london():
    import kmedoids

    fleet = gc.read_fleet(FLEETS / "london_monthly_2013.csv.gz")
    fits, seconds = zip(*(timed(gc.KMedoids(7, random_state=s).fit, fleet) for s in range(50)))
    X = fits[0].filled().to_numpy()
    shares = [variance_explained(X, members(fit.labels_[fit.labels_ >= 0])) for fit in fits]
    in_wh = (gc.KMedoids(7, random_state=s).fit_predict(1000 * fleet) for s in range(50))
    n_same = sum(np.array_equal(labels, fit.labels_) for labels, fit in zip(in_wh, fits))
    print(f"London, 50 seeds: least amount and shape {np.min(shares, 0)}; {n_same} same in Wh")
    square = gc.cdist(X, X, alpha=fits[0].alpha_)
    peers, peer_seconds = zip(
        *(timed(kmedoids.fasterpam, square, 7, random_state=s) for s in range(50))
    )
    best = min(peer.loss for peer in peers)
    for name, costs, times in (
        ("gpuclust", [fit.inertia_ for fit in fits], seconds),
        ("FasterPAM, given the matrix", [peer.loss for peer in peers], peer_seconds),
    ):
        excess = f"{np.mean(costs) / best - 1:.2%}, at most {max(costs) / best - 1:.2%}"
        print(f"  {name}: {np.median(times):.3f} s; over FasterPAM's best by {excess}")
    chosen, seconds = timed(gc.KMedoids().fit, fleet)
    parts = (fleet.sample(frac=0.8, random_state=seed) for seed in range(30))
    labels = [gc.KMedoids(chosen.n_clusters_).fit(part).assign(part).cluster for part in parts]
    pairs = (a[a >= 0].align(b, "inner") for a, b in itertools.combinations(labels, 2))
    agreement = np.mean([adjusted_rand_score(*pair) for pair in pairs])
    print(
        f"  chose k = {chosen.n_clusters_} in {seconds:.1f} s; subsamples agree to {agreement:.2f}"
    )


def million():
    for make, n_meters in itertools.product((fleets.generated, fleets.jittered), (10**5, 10**6)):
        X = make(n_meters)
        gc.KMedoids(7).fit(X[:9000]), gc.KMeans(7).fit(X[:9000])
        models = gc.KMedoids(7), gc.KMeans(7), sklearn.cluster.KMeans(7, n_init=10, random_state=0)
        medoids, means, peer = (timed(model.fit, X)[1] for model in models)
        ratio = models[1].inertia_ / models[2].inertia_
        print(
            f"{make.__name__} {n_meters:,}: KMedoids {medoids:.1f} s, KMeans {means:.1f} s, "
            f"scikit-learn {peer:.1f} s; inertias' ratio {ratio:.4f}"
        )


if __name__ == "__main__":
    london()
    million()
