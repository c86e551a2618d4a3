import itertools

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from bench.trigen import jaccard
from gpuclust.tricluster import operators
from gpuclust.tricluster.operators import Limits
from gpuclust.tricluster.taken import Taken

QUICK = {"population_size": 200, "n_generations": 10, "random_state": 0}


def times_held(shape, triclusters):
    counts = np.zeros(shape, int)
    for found in triclusters:
        counts[np.ix_(*found[:3])] += 1
    return counts


@pytest.mark.parametrize("seed", range(40))
def test_operators_keep_to_the_limits_and_the_counts_are_right(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(2, 15, 3)
    least = rng.integers(2, lengths + 1)
    limits = Limits(lengths, least, rng.integers(least, lengths + 1), seed % 2 == 0, 4)
    is_missing = rng.random(lengths) < 0.01
    taken = Taken(is_missing, limits, allows_overlap=True)
    first = operators.draw(rng, limits, np.arange(30) % 3, taken.usage)
    taken.add(earlier := first.indices(0))
    children = [operators.cross(rng, limits, first, 15, kind) for kind in operators.CROSSOVERS]
    operators.mutate(rng, limits, mutants := first.take(np.zeros(30, int)), 1.0, 0.0)
    combined = operators.combine(limits, first.take([0]), mutants)
    everyone = operators.join(first, *children, mutants, combined)
    for repair in (None, rng):
        barred, overlaps = taken.barred(everyone, repair), taken.overlaps(everyone)
        assert ((everyone.sizes >= limits.least) & (everyone.sizes <= limits.most)).all()
        for row in range(len(barred)):
            indices = everyone.indices(row)
            for own, length in zip(indices, lengths):
                assert (np.diff([-1, *own, length]) > 0).all()
            assert barred[row] == pytest.approx(is_missing[np.ix_(*indices)].mean())
            shares = [np.isin(own, other).mean() for own, other in zip(indices, earlier)]
            assert overlaps[row] == pytest.approx(np.prod(shares))


def test_the_papers_crossover_swaps_attributes_and_selection_keeps_the_best():
    rng, lengths = np.random.default_rng(0), np.full(3, 30)
    limits = Limits(lengths, np.full(3, 2), lengths, False, 1)
    parents = operators.draw(rng, limits, np.zeros(2, int), np.zeros((3, 30), np.int32))
    children = operators.cross(rng, limits, parents, 2, "paper")
    a, b, c, d = ([*map(list, p.indices(row))] for p in (parents, children) for row in (0, 1))
    assert sorted([c, d]) == sorted([[a[0], b[1], a[2]], [b[0], a[1], b[2]]])
    fitness = rng.random(101)
    kept = operators.select(rng, fitness, 50)
    assert len(set(kept)) == 50 and fitness.argmin() in kept and fitness[kept].mean() < 0.35


@pytest.mark.parametrize(
    ("n", "measure", "score", "goal"),
    [
        (50, "triq", "triq", 0.975),
        (50, "msl", "grq", 0.98),
        (500, "msl", "grq", 0.935),
        (500, "triq", "triq", 0.905),
    ],
)
def test_france(n, measure, score, goal):
    cube = gc.demand_cube(gc.datasets.load_france()).values[:1344]
    search = gc.TriGen(measure=measure, min_size=(n, 2, 3), max_size=(n, 2, 3), random_state=1)
    table = search.fit(cube).table()
    assert len(table) == 10 and table[score].mean() >= goal
    assert times_held(cube.shape, search.triclusters_).max() == 1
    assert table.random_triq[0] == pytest.approx({50: 0.895, 500: 0.850}[n], abs=0.006)


@pytest.mark.parametrize(
    ("contiguous", "measure", "sizes"),
    [
        *(
            (mode, measure, [(30, 4, 4)] * 2)
            for mode in (True, False)
            for measure in ("msl", "msr3d")
        ),
        (True, "msl", [(15, 3, 3), (60, 6, 6)]),
        (False, "triq", [(15, 3, 3), (60, 6, 6)]),
    ],
)
def test_planted_triclusters_are_recovered(contiguous, measure, sizes):
    cube, planted = gc.datasets.make_triclusters(n_triclusters=2, contiguous=contiguous)
    search = gc.TriGen(2, measure=measure, contiguous=contiguous, random_state=0)
    found = search.set_params(min_size=sizes[0], max_size=sizes[1]).fit(cube).triclusters_
    assert min(max(jaccard(one, other) for other in found) for one in planted) >= 0.9
    assert all(one.beats_chance for one in found)


@pytest.mark.parametrize("measure", ["msl", "lsl", "msr3d", "triq"])
def test_noise_does_not_beat_chance(measure):
    cube = np.random.default_rng(7).standard_normal((60, 12, 9))
    table = gc.TriGen(4, measure=measure, random_state=0).fit(cube).table()
    assert not table.beats_chance.any()
    assert measure != "triq" or (table.triq > table.random_triq + 2 * table.random_sd).all()


def test_a_seed_repeats_a_run():
    cube = gc.datasets.make_triclusters()[0]
    first, again, other = (
        gc.TriGen(5, crossover="paper", **QUICK | {"random_state": seed}).fit(cube).table()
        for seed in (0, 0, 1)
    )
    assert first.equals(again) and not first.equals(other)


def test_a_search_on_the_device(gpu, monkeypatch):
    for name, count in (
        ("refine.NEIGHBOURS", 8),
        ("refine.CLIMBERS", 1),
        ("chance.N_RANDOM", 20),
        ("chance.SMALL_REPEATS", 1),
    ):
        monkeypatch.setattr(f"gpuclust.tricluster.{name}", count)
    cube, planted = gc.datasets.make_triclusters((12, 3, 3), (6, 3, 3), n_triclusters=1, noise=0)
    search = gc.TriGen(
        1,
        min_size=(6, 3, 3),
        max_size=(6, 3, 3),
        population_size=8,
        n_generations=1,
        backend=gpu,
        random_state=0,
    )
    assert jaccard(search.fit(cube).triclusters_[0], planted[0]) == 1


def test_gaps_overlap_and_running_out_of_room():
    cube = np.full((40, 8, 6), np.nan)
    cube[5:17, [1, 6, 7], 2:5] = np.random.default_rng(0).random((12, 3, 3))
    search = gc.TriGen(3, min_size=(10, 2, 3), **QUICK)
    with pytest.warns(UserWarning, match="found 1 of 3"):
        held = times_held(cube.shape, search.fit(cube).triclusters_)
    assert not np.isnan(cube[held > 0]).any()
    found = search.set_params(overlap=True).fit(cube).triclusters_
    assert len(found) == 3 and times_held(cube.shape, found).max() > 1
    assert all(jaccard(a, b) < 1 for a, b in itertools.combinations(found, 2))


@pytest.mark.parametrize(
    ("cube", "given", "message"),
    [
        (np.ones((9, 1, 3)), {}, "at least 2 attributes"),
        (
            np.ones((9, 4, 3)),
            {"min_size": (2, 2, 4)},
            "min_size for the layers must be from 2 to 3",
        ),
        (
            np.ones((9, 4, 3)),
            {"min_size": (5, 2, 2), "max_size": (4, 2, 2)},
            "instances, 5, is above",
        ),
        (np.ones((9, 4, 3)), {"max_size": 3}, "three sizes"),
        (np.ones((9, 4, 3)) * [1, np.nan, 1], {}, "needs 3 layers, but only 2"),
        (
            np.ones((8, 2, 2)) * np.tile([1, np.nan], 4)[:, None, None],
            {},
            "no complete block of 2 instances",
        ),
        (np.ones((9, 4, 3)), {"measure": "best"}, "measure must be"),
        (np.ones((9, 4, 3)), {"population_size": 1}, "population_size must be"),
        (np.ones((9, 4, 3)), {"population_size": 10**12}, "memory budget"),
    ],
)
def test_bad_searches(cube, given, message):
    with pytest.raises(ValueError, match=message):
        gc.TriGen(**QUICK | given).fit(cube)


def test_a_demand_cube():
    demand = gc.datasets.load_france()
    cube = gc.demand_cube(demand)
    assert (
        np.isnan(cube.values).sum() == 2880 and cube.values[682, 6, 3] == demand["2015-07-15 05:00"]
    )
    described = cube.describe((np.arange(682, 732), [6, 9], [3, 5, 6]))
    assert described == "15th 05:00 to 16th 05:30; Jul, Oct; 2015, 2017, 2018"
    local = pd.Series(
        np.arange(50.0), pd.date_range("2013-10-27", periods=50, freq="30min", tz="Europe/Paris")
    )
    assert list(gc.demand_cube(local).values[26 * 48 + 3 :, 9, 0][:4]) == [3, 5, 6, 8]


def test_a_fleet_cube_gives_the_same_results_in_any_unit():
    fleet = gc.datasets.make_fleet(120, 24 * 7, step="hour").iloc[:, 5:]
    cube = gc.fleet_cube(fleet)
    assert cube.shape == (24, 120, 7) and np.isnan(cube.values[:5, :, 0]).all()
    assert cube.values[7, 3, 2] == fleet.loc[3, "2024-01-03 07:00"]
    kwh, wh = (gc.TriGen(2, **QUICK).fit(gc.fleet_cube(fleet * unit)) for unit in (1, 1000))
    pd.testing.assert_frame_equal(kwh.table(), wh.table())
    assert wh.slope_scale_ == pytest.approx(1000 * kwh.slope_scale_)
