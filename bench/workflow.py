"""What follows the tree in a large run, and assigning new meters: ``python -m bench.workflow``."""

import argparse
import dataclasses
import io
import time
import tracemalloc

import numpy as np

import gpuclust as gc
from gpuclust.cluster.admission import admit
from gpuclust.cluster.hierarchy import fit_hierarchy
from gpuclust.cluster.model_file import write_model
from gpuclust.cluster.settings import Settings
from gpuclust.fleet.readings import as_readings
from gpuclust.fleet.write import write_csv
from gpuclust.report.clusters import report_page

from . import fleets

BAND = 1000  # new meters in each call of cdist, whose whole result would not fit


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def after_the_tree(model):
    write_csv(model.labels_table(), io.BytesIO())
    write_csv(model.profiles, io.BytesIO())
    write_model(model, io.BytesIO())
    return len(report_page(model, {}).encode())


def run(known, new, memory):
    settings = Settings(memory=memory)
    model, tree = timed(
        lambda: fit_hierarchy(admit(as_readings(known), 0.8), settings, "auto", True)
    )
    size, rest = timed(lambda: after_the_tree(model))
    tracemalloc.start()
    after_the_tree(dataclasses.replace(model))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found, assigning = timed(lambda: model.assign(as_readings(new)))
    kept, all_pairs, least = new[found.cluster >= 0], 0, []
    for start in range(0, len(kept), BAND):
        rows = kept[start : start + BAND]
        band, seconds = timed(
            lambda r=rows: gc.cdist(r, model.fleet.matrix, alpha=model.distance.number("alpha"))
        )
        all_pairs += seconds
        least.append(band.min(axis=1))
    np.testing.assert_allclose(np.concatenate(least), found.distance.dropna(), rtol=1e-5)
    return (
        f"tree {tree:.1f} s, the rest {rest:.2f} s ({rest / (tree + rest):.1%}) in "
        f"{peak / 1e6:.0f} MB, report {size / 1e3:.0f} kB; assigning {assigning:.1f} s, "
        f"cdist {all_pairs:.1f} s ({all_pairs / assigning:.1f}x)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("fleet", choices=["generated", "jittered"])
    parser.add_argument("--meters", type=int, default=200_000)
    parser.add_argument("--memory", default="1GB")
    given = parser.parse_args()
    fleet = np.asarray(getattr(fleets, given.fleet)(given.meters * 3 // 2))
    run(fleet[:3000], fleet[-100:], given.memory)  # compiles
    print(run(fleet[: given.meters], fleet[given.meters :], given.memory))
