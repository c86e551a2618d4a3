import json

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend.protocol import Population
from gpuclust.tricluster.operators import RANDOM, Limits, draw
from gpuclust.tricluster.scores import Scorer

from .. import naive
from ..support import FLEETS

REFERENCE = FLEETS.parent / "france" / "reference_values.json"
NAMES = "msr3d", "lsl", "msl", "grq", "peq", "spq", "triq"


def reference_cubes():
    if not REFERENCE.exists():
        pytest.skip("needs the reference values, which are not shipped; set GPUCLUST_FLEETS")
    france = gc.demand_cube(gc.datasets.load_france()).values[:1344]
    for cube in json.loads(REFERENCE.read_text())["cubes"]:
        values = france if cube["values"] is None else np.array(cube["values"], float)
        sets = [
            [case[axis] for axis in ("instances", "attributes", "layers")] for case in cube["cases"]
        ]
        yield values, sets, [{n: case["expected"][n] for n in NAMES} for case in cube["cases"]]


def test_the_authors_programs_values():
    count = 0
    for values, sets, answers in reference_cubes():
        for indices, expected in zip(sets, answers):
            found = gc.tricluster_scores(values[np.ix_(*indices)])
            assert found == pytest.approx(expected, rel=1e-9, abs=1e-9)
            count += 1
    assert count == 94


def test_populations_give_the_authors_values(backend):
    for values, sets, answers in reference_cubes():
        if backend.info.device.startswith("emulator") and values.size > 2000:
            continue
        sizes, widths = np.array([[*map(len, own)] for own in sets], np.int32), values.shape
        members = [np.concatenate([np.resize(own, w) for own, w in zip(s, widths)]) for s in sets]
        population = Population(sizes, np.array(members, np.int32), (0, widths[0], sum(widths[:2])))
        for name, found in Scorer(values, backend).scores(population).items():
            assert found == pytest.approx([answer[name] for answer in answers], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("contiguous", [True, False])
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("shape", [(70, 6, 8), (20, 45, 3), (4, 3, 30), (300, 5, 4)])
def test_any_mix_of_sizes(backend, shape, exact, contiguous, monkeypatch):
    monkeypatch.setattr("gpuclust.backend.cuda.tricluster.MAX_BLOCKS", 2)
    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, shape).round()  # with ties, and constant profiles
    values[:, 0] = values[:, 0, :1]
    lengths, count = np.array(shape), 4 if backend.info.device.startswith("emulator") else 40
    limits = Limits(
        lengths, np.full(3, 2), np.minimum(lengths, 500 if count > 4 else 40), contiguous, 1
    )
    population = draw(rng, limits, np.full(count, RANDOM), np.zeros((3, 300), np.int32))
    found, tolerance = Scorer(values, backend, exact).scores(population), 1e-12 if exact else 1e-5
    for row in range(count):
        expected = naive.tricluster_scores(values[np.ix_(*population.indices(row))])
        own = {name: scores[row] for name, scores in found.items()}
        assert own == pytest.approx(expected, rel=tolerance, abs=tolerance)


def test_flat_and_symmetric_curves_have_no_slope():
    levels = np.random.default_rng(0).random((1, 4, 1)).round(3)
    bump = np.abs(np.arange(48) - 23.5)[:, None, None] * 0.001 * np.arange(1, 5)[:, None]
    assert gc.tricluster_scores((levels + bump) * np.ones(3))["lsl"] == 0
    assert gc.tricluster_scores(np.full((3, 3, 3), 0.1))["triq"] == 0.8


def test_automatic_scale_ignores_the_unit():
    block = np.random.default_rng(0).random((9, 4, 3))
    kwh, wh = (gc.tricluster_scores(block * k, slope_scale="auto") for k in (1, 1000))
    assert kwh == pytest.approx(wh) and wh != pytest.approx(gc.tricluster_scores(block * 1000))


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.ones((3, 3)), "three axes"),
        (np.ones((3, 1, 3)), "at least 2 attributes"),
        (np.where(np.eye(2)[:, None] + np.zeros((2, 2, 2)), 1, np.nan), r"\(0, 0, 1\) is NaN"),
        (np.full((2, 2, 2), np.inf), "holds inf"),
    ],
)
def test_bad_blocks(block, message):
    with pytest.raises(ValueError, match=message):
        gc.tricluster_scores(block)
