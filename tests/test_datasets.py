import numpy as np

import gpuclust as gc


def test_a_seed_repeats_a_fleet():
    first, again, other = (gc.datasets.make_fleet(50, random_state=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_generated_fleets_resemble_london():
    made, real = (
        gc.datasets.make_fleet(20_000, 12).to_numpy(),
        gc.datasets.load_example().to_numpy(),
    )
    quantiles = [np.quantile(fleet.mean(axis=1), [0.1, 0.5, 0.9, 0.99]) for fleet in (made, real)]
    assert np.allclose(*quantiles, rtol=0.25)
    assert made[:, 0].mean() > 1.3 * made[:, 6].mean()
    assert 0.002 < (made == 0).all(axis=1).mean() < 0.01
    assert made.min() == 0


def test_short_steps_have_an_evening_peak():
    assert 17 <= gc.datasets.make_fleet(500, 96, step="15min").mean().idxmax().hour <= 20
