from pathlib import Path

import pandas as pd
import pytest

import gpuclust as gc
from gpuclust.cli import main

from .support import contents, readings, run_python
from .timepoint.series import made_up


@pytest.fixture
def old_results(run):
    Path("in.csv").write_text("id,1,2\nA,1,2\nB,5,1\n")
    assert run("cluster in.csv -k 1 --out .")[0] == 0
    return contents()


def test_the_main_job(run):
    status, out, err = run("cluster example -k 7 --out results")
    labels, fleet = pd.read_csv("results/labels.csv"), gc.datasets.load_example()
    assert (status, err, list(labels)[:3]) == (0, "", ["meter_id", "cluster", "status"])
    assert list(labels.meter_id) == list(fleet.index)
    assert list(labels.cluster) == list(gc.HierarchicalClustering(7, peel=True).fit_predict(fleet))
    assert set(labels.cluster) == {-1, *range(8)}
    assert list(pd.read_csv("results/profiles.csv").meters) == list(
        labels.groupby("cluster").size()[1:]
    )
    assert "MAC004067" in out and "UK Power Networks" in out


def test_gaps_are_reported_and_ids_stay_text(run, tmp_path):
    (tmp_path / "in.csv").write_text('id,1,2,3\n007,1,2,3\n=1+1,9,9,7\n"a,b",1,,3\n')
    assert run("cluster in.csv -k 2 --alpha 0.2 --peel 0 --out .")[0] == 0
    lines = (tmp_path / "labels.csv").read_text().splitlines()[1:]
    starts = "007,0,ok,", "'=1+1,1,ok,", '"a,b",-1,gaps,'
    assert all(line.startswith(start) for line, start in zip(lines, starts, strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: no such file"),
        ("example -k 0", "from 1 to 1,199"),
        ("example -k 2.5", "-k"),
        ("example --alpha much", "--alpha must be"),
        ("example --linkage average --memory 1MB", "budget is 1 MB"),
        ("example --colour", "--colour"),
        ("labels.csv", "is the input file"),
    ],
)
def test_bad_input_gives_one_line_and_keeps_old_results(run, old_results, arguments, message):
    status, out, err = run(f"cluster {arguments} --out .")
    assert status != 0 and out == "" and err.count("\n") == 1 and message in err
    assert contents() == old_results


def test_a_failed_write_keeps_old_results(run, old_results, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("gpuclust.files.os.fsync", full)
    assert run("cluster example -k 1 --out .")[::2] == (
        1,
        "gpuclust: error: No space left on device\n",
    )
    assert contents() == old_results


def test_an_interrupted_run_resumes(run, tmp_path, monkeypatch):
    fleet = pd.DataFrame(readings(3000, 12)).rename_axis("meter_id")
    fleet.to_parquet("in.parquet")
    seen = []

    def describe(progress, noun):
        seen.append(progress.n_clusters)
        if (
            progress.n_clusters < 3000
            and seen.count(progress.n_clusters) == len(seen) - seen.count(3000) == 1
        ):
            raise KeyboardInterrupt
        return ""

    monkeypatch.setattr("gpuclust.cli.bar._describe", describe)
    monkeypatch.setitem(main.__globals__["cluster"].__wrapped__.__globals__, "CHECKPOINT_AFTER", 0)
    assert run("cluster in.parquet --out out")[0] == 130
    n_first = len(seen)
    assert run("cluster in.parquet --out out")[0] == 0
    assert seen[n_first] == seen[n_first - 1] < 3000
    assert [path.name for path in (tmp_path / "out").iterdir()].count("checkpoint.npz") == 0
    assert list(pd.read_csv("out/labels.csv").cluster) == list(
        gc.HierarchicalClustering("auto", peel=True).fit_predict(fleet)
    )


def test_info(run):
    status, out, _ = run("info")
    assert status == 0 and gc.backend_info().reason in out


def test_help_loads_no_heavy_library():
    code = """
import atexit, sys
atexit.register(lambda: print({"numpy", "pandas", "numba", "cupy"} & set(sys.modules)))
from gpuclust.cli import main
main(["cluster", "--help"])
"""
    assert run_python(code).endswith("set()")


def test_inspect_and_the_reading_options(run, tmp_path):
    (tmp_path / "in.csv").write_text("id;day;a;b\nA;03/04/2013;1,5;2\nA;04/04/2013;2,5;2\n")
    assert "Choose with --value\n" in run("inspect in.csv")[2]
    assert "--dayfirst or --monthfirst" in run("inspect in.csv --value a")[2]
    status, out, _ = run("inspect in.csv --value a --dayfirst")
    assert status == 0 and "1 meter with 2 steps of 1 day, 2013-04-03 to 2013-04-04" in out


def test_another_k_and_new_meters_from_a_saved_model(run, tmp_path):
    fleet = gc.datasets.make_fleet(60, 90, step="day").rename("M{}".format)
    long = fleet.rename_axis(columns="day").stack(future_stack=True)
    long.rename("kWh").to_csv("old.csv")
    (long.loc[["M5", "M3"]] * [*[1000] * 90, *[1e6] * 90]).rename("Wh").to_csv("new.csv")
    assert "Chose k" in run("cluster old.csv --resample weekly --out a")[1]
    assert run("cluster a/model.npz -k 3 --out b")[0] == 0
    assert run("cluster old.csv --resample weekly -k 3 --out c")[0] == 0
    for name in ("labels.csv", "profiles.csv", "report.html"):
        assert (tmp_path / "b" / name).read_text() == (tmp_path / "c" / name).read_text()
    status, out, _ = run("assign b/model.npz new.csv --out d")
    new, old = (pd.read_csv(f"{name}/labels.csv", index_col=0) for name in "db")
    assert status == 0 and "Unusually far from the model: 1 (M3)" in out
    assert (new.cluster["M5"], new.nearest_meter["M5"]) == (old.cluster["M5"], "M5")
    assert "holds another command's" in run("assign b/model.npz new.csv --out b")[2]
    assert "lack '2024-01-01'" in run("assign b/model.npz new.csv --start 2024-01-08 --out e")[2]
    assert "only -k and --peel" in run("cluster a/model.npz --alpha 0.2 --out e")[2]
    assert "not a gpuclust model" in run("assign old.csv new.csv --out e")[2]


@pytest.mark.parametrize("n_renames", range(8))
def test_the_output_folder_is_never_half_new(run, old_results, monkeypatch, n_renames):
    rename, calls = Path.replace, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) == n_renames + 1:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    assert run("cluster model.npz -k 2 --out .")[0] == 130
    assert contents() == old_results


def test_tricluster(run):
    status, out, _ = run("tricluster example -n 2 --min-size 50x2x3 --max-size 50x2x3 --out t")
    table, members = pd.read_csv("t/triclusters.csv"), pd.read_csv("t/members.csv")
    assert (
        status == 0 and "RTE" in out and table.description[1] in Path("t/report.html").read_text()
    )
    assert members.groupby(["tricluster", "axis"]).size().tolist() == [2, 50, 3] * 2
    assert (
        "--min-size for the years must be from 2 to 9"
        in run("tricluster example --min-size 9x2x10 --out t")[2]
    )
    assert "another command's results" in run("cluster example --out t")[2]


@pytest.mark.needs("holidays")
def test_timepoints(run, tmp_path):
    demand = made_up()
    demand[demand.index.day == 9] = 10
    demand.rename("MW").to_csv("in.csv")
    (tmp_path / "days.csv").write_text(
        "date\n" + "".join(f"2023-{m:02}-09\n" for m in range(9, 13))
    )
    status, out, _ = run("timepoints in.csv --calendar days.csv --out t")
    labels, model = pd.read_csv("t/labels.csv", parse_dates=["time"]), gc.load("t/model.npz")
    assert status == 0 and "working-day evenings" in out and "only holiday" in out
    assert list(labels.cluster) == list(model.predict(labels.time))
    assert list(pd.read_csv("t/rules.csv").rule) == model.rules_
    assert model.rules_[-1] in Path("t/report.html").read_text()
    assert "--country must be" in run("timepoints in.csv --country XX --out t")[2]
    assert "holds a TimePointClustering" in run("assign t/model.npz in.csv --out u")[2]
