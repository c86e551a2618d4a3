import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpuclust as gc

from .browser import browser, show
from .cluster.test_workflow import gappy_fleet

HOSTILE = "<b>bold</b><script>alert(1)</script>"


def test_the_report_in_a_browser(tmp_path):
    fleet = gappy_fleet(80, 96 * 9, "15min").rename(str).rename({"3": HOSTILE})
    fleet.iloc[3] = np.nan
    gc.write_report(gc.HierarchicalClustering(3, peel=True).fit(fleet), tmp_path / "report.html")
    with browser() as window:
        for width in (1200, 360):
            show(window, tmp_path / "report.html", width)
            ask = window.execute_script
            assert ask("return document.documentElement.scrollWidth") <= width
            sizes = ask("return [...document.querySelectorAll('svg')].map(s => s.clientWidth)")
            assert len(sizes) == 4 * 2 + 3 and min(sizes) > 300
            assert HOSTILE in ask("return document.body.textContent")
            assert ask("return document.scripts.length") == 0
            assert ask("return performance.getEntriesByType('resource').length") == 0
            assert window.get_log("browser") == []
        search = gc.TriGen(1, random_state=0).fit(gc.fleet_cube(fleet))
        for model, n_figures in ((search, 5), (gc.TimePointClustering().fit(fleet.mean()), 3)):
            gc.write_report(model, tmp_path / "other.html")
            show(window, tmp_path / "other.html", 360)
            assert ask("return document.documentElement.scrollWidth") <= 360
            assert ask("return document.querySelectorAll('svg').length") == n_figures


@pytest.mark.parametrize(
    ("fleet", "k"),
    [
        (np.array([[1.0]]), "auto"),
        (np.ones((5, 3)), 2),
        (np.ones((5, 3)), "auto"),
        (np.array([[-1.0, 1], [1, -1], [-5, -6]]), 3),
        (pd.DataFrame(np.eye(3), columns=["$a^$", "<i>", "电"]), 2),
        (gappy_fleet(150, 12), 120),
        (gappy_fleet(20, 300, "hour").T.tz_localize("Europe/Paris").T * 1e9, 2),
        # SciPy's dendrogram recurses once for each of these merges.
        (np.vstack([np.ones((3000, 1)) * [1, 2, 3], np.random.default_rng(0).random((10, 3))]), 15),
    ],
)
@pytest.mark.filterwarnings("error")
@pytest.mark.pitfall(12)
def test_awkward_fleets_get_a_report(tmp_path, fleet, k):
    gc.write_report(gc.HierarchicalClustering(k, peel=True).fit(fleet), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "Settings" in page and "<i>" not in page and ">nan" not in page and " nan" not in page


def test_figures_take_and_return_axes():
    fleet = gappy_fleet(200, 12).dropna()
    model = gc.HierarchicalClustering(3).fit(fleet)
    axes = Figure().subplots(4)
    assert gc.plot.elbow(model, axes[0]) is axes[0]
    within = model.scores().within
    np.testing.assert_allclose(axes[0].lines[0].get_ydata(), 100 * within / within[1])
    gc.plot.silhouettes(model, axes[1])
    np.testing.assert_allclose(axes[1].lines[0].get_ydata(), model.scores().silhouette)
    sizes = [
        int(label.get_text()) for label in gc.plot.dendrogram(model, axes[2]).get_xticklabels()
    ]
    assert sorted(sizes) == sorted(np.bincount(gc.cut_tree(model.linkage_, 20)))
    median = gc.plot.cluster(model, 0, axes[3]).lines[-1].get_ydata()
    np.testing.assert_allclose(median, fleet[model.labels_ == 0].median())
