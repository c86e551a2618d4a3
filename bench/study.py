"""The RDPC paper's Tables 2 to 4, on sets that follow its description: ``python -m bench.study``.

``python -m bench.study real`` compares the methods on the real fleets and the labelled sets.
"""

import sys

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import gpuclust as gc
from gpuclust.datasets import FAMILIES, make_family
from tests.support import FLEETS, real_fleet

SEEDS = range(20)
METHODS = {
    "RDPC 0.2": lambda k: gc.HierarchicalClustering(k, alpha=0.2),
    "Correlation": lambda k: gc.HierarchicalClustering(k, metric="correlation"),
    "DTW": lambda k: gc.HierarchicalClustering(k, metric="dtw"),
    "GAK": lambda k: gc.HierarchicalClustering(k, metric="gak"),
    "k-means": gc.KMeans,
    "RDPC auto": gc.HierarchicalClustering,
    "k-medoids": gc.KMedoids,
}


def accuracy(truth, labels):
    """The share of series that the best matching of clusters to classes gets right."""
    table = pd.crosstab(truth, labels).to_numpy()
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


def show(title, rows, digits=2):
    table = pd.DataFrame.from_dict(rows, orient="index")
    cells = table.map(lambda cell: f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell))
    print(f"\n{title}\n\n| | {' | '.join(map(str, table))} |\n|---|{'---:|' * table.shape[1]}")
    print(*(f"| {name} | {' | '.join(row)} |" for name, row in cells.iterrows()), sep="\n")


def sensitivity(sets):
    def mean_accuracy(name, alpha, p):
        k = FAMILIES[name].n_clusters
        cuts = ((truth, gc.cut_tree(gc.linkage(X, alpha=alpha, p=p), k)) for X, truth in sets[name])
        return np.mean([accuracy(*cut) for cut in cuts])

    alphas, ps = (0.05, 0.1, 0.15, 0.2, 0.25), (0.1, 0.2, 0.3, 0.5, 0.7, 1)
    grid = {(a, p): {name: mean_accuracy(name, a, p) for name in sets} for p in ps for a in alphas}
    show("Table 2: accuracy of RDPC", {f"alpha {a}, p {p}": row for (a, p), row in grid.items()})


def paper():
    sets = {name: [make_family(name, random_state=seed) for seed in SEEDS] for name in FAMILIES}
    sensitivity(sets)
    accuracies, elbows = ({name: {} for name in sets} for _ in range(2))
    for name, (_, k, *_) in FAMILIES.items():
        for method, make in METHODS.items():
            fits = [(truth, make(k).fit(X)) for X, truth in sets[name]]
            accuracies[name][method] = np.mean([accuracy(t, fit.labels_) for t, fit in fits])
            elbows[name][method] = sum(bool(fit.scores().elbow[k]) for _, fit in fits)
    show("Table 3: accuracy at the true k", accuracies)
    show(f"Table 4: sets, of {len(SEEDS)}, whose true k is among the first three elbows", elbows)


def real():
    labelled = {}
    for name in ("ucr_powercons", "ucr_italypowerdemand"):
        truth = pd.read_csv(FLEETS / f"{name}.csv.gz")["label"]
        labelled[name] = real_fleet(f"{name}.csv.gz").to_numpy(), truth
    heating = pd.read_csv(FLEETS / "swiss_heating_labels.csv", index_col=0).iloc[:, 0]
    heating = heating[heating.isin(["heat pump", "electric heating"])]
    swiss = real_fleet("swiss_15min_7weeks.parquet").loc[heating.index]
    weeks = swiss.to_numpy().reshape(len(swiss), 7, -1).mean(axis=1)
    labelled["swiss heating, mean week"] = weeks[weeks.any(axis=1)], heating[weeks.any(axis=1)]
    scores = {
        name: {m: adjusted_rand_score(t, make(2).fit_predict(X)) for m, make in METHODS.items()}
        for name, (X, t) in labelled.items()
    }
    show("Adjusted Rand index with the labels, k = 2", scores)
    for name, resample in (
        ("london_monthly_2013.csv.gz", None),
        ("london_halfhourly_4weeks.parquet", "mean-day"),
    ):
        table = gc.compare(gc.read_fleet(FLEETS / name, resample=resample)).drop(columns="sizes")
        show(f"{name}, {resample or 'as it is'}, k = 7", table.to_dict("index"))


if __name__ == "__main__":
    real() if sys.argv[1:] == ["real"] else paper()
