"""What TriGen finds: ``python -m bench.trigen france|planted|noise|fleet [SEEDS]``."""

import itertools
import sys
import time

import numpy as np

import gpuclust as gc
from tests.support import FLEETS


def jaccard(first, second):
    shared = np.prod([len(np.intersect1d(a, b)) for a, b in zip(first[:3], second[:3])])
    return shared / (
        sum(np.prod([len(own) for own in one[:3]]) for one in (first, second)) - shared
    )


def france(seeds):
    cube = gc.demand_cube(gc.datasets.load_france()).values[:1344]
    gc.TriGen(1).fit(cube)  # compiles
    for n, (measure, score) in itertools.product((50, 500), (("triq", "triq"), ("msl", "grq"))):
        means, size, wall, cpu = [], (n, 2, 3), time.perf_counter(), time.process_time()
        for seed in seeds:
            search = gc.TriGen(measure=measure, min_size=size, max_size=size, random_state=seed)
            means.append(search.fit(cube).table()[score].mean())
        wall, cpu = (
            (time.perf_counter() - wall) / len(seeds),
            (time.process_time() - cpu) / len(seeds),
        )
        print(
            f"{size} {measure}: mean {score} {min(means):.4f} to {max(means):.4f} (random TRIQ "
            f"{search.table().random_triq.mean():.3f}), {wall:.2f} s, "
            f"{search.n_evaluations_ / cpu:,.0f} evaluations a CPU second"
        )


def planted(seeds):
    for contiguous, noise, is_sized in itertools.product((True, False), (0.1, 0.25), (True, False)):
        sizes = [(30, 4, 4)] * 2 if is_sized else [(15, 3, 3), (60, 6, 6)]
        for measure in ("msl", "msr3d", "triq"):
            scores, beats, started = [], [], time.perf_counter()
            for seed in seeds:
                cube, truth = gc.datasets.make_triclusters(
                    noise=noise, contiguous=contiguous, random_state=seed
                )
                search = gc.TriGen(3, measure=measure, contiguous=contiguous, random_state=seed)
                found = (
                    search.set_params(min_size=sizes[0], max_size=sizes[1]).fit(cube).triclusters_
                )
                scores += [max(jaccard(one, other) for other in found) for one in truth]
                beats += [one.beats_chance for one in found]
            print(
                f"{contiguous=} {noise=} {is_sized=} {measure}: Jaccard {np.mean(scores):.3f}, "
                f"{np.sum(np.array(scores) >= 0.9)} of {len(scores)} at 0.9, {sum(beats)} beat "
                f"chance, {(time.perf_counter() - started) / len(seeds):.1f} s"
            )


def noise(seeds):
    for contiguous, measure in itertools.product((True, False), ("msl", "lsl", "msr3d", "triq")):
        search, beats = gc.TriGen(5, measure=measure, contiguous=contiguous), []
        for seed in seeds:
            cube = np.random.default_rng(seed).standard_normal((60, 12, 9))
            beats += list(search.set_params(random_state=seed).fit(cube).table().beats_chance)
        print(f"{contiguous=} {measure}: {sum(beats)} of {len(beats)} beat chance")


def fleet(seeds):
    cube = gc.fleet_cube(gc.read_fleet(FLEETS / "london_halfhourly_4weeks.parquet"))
    for seed in seeds:
        started = time.perf_counter()
        table = gc.TriGen(random_state=seed).fit(cube).table()
        print(table.round(3).to_string(), f"\n{time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    globals()[sys.argv[1]](range(int(sys.argv[2]) if sys.argv[2:] else 5))
