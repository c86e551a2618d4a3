"""Compile the CPU kernels of each method, and RDPC's for the usual lengths of a series."""

import gpuclust as gc

for n_steps in (12, 24, 36, 48, 96, 168, 336, 365, 17_520):
    gc.pdist(gc.datasets.make_fleet(20, n_steps, step="30min"))

fleet = gc.datasets.make_fleet(5000, 12)
fleet.iloc[::7, 3] = None
for model in (gc.HierarchicalClustering(peel=True), gc.KMedoids(3), gc.KMeans(3)):
    model.fit(fleet).predict(fleet[:50])
gc.compare(gc.datasets.load_example()[:100], 3)

demand = gc.datasets.load_france()
gc.TriGen(1, random_state=0).fit(gc.demand_cube(demand))
gc.TimePointClustering().fit(demand)
