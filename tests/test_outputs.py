"""Commands replace their own unchanged results, and nothing else."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import gpuclust as gc

from .support import ROOT, contents

COMMANDS = {
    "cluster": "cluster in.csv -k 3",
    "kmeans": "cluster in.csv -k 2 --method kmeans",
    "assign": "assign old/cluster/model.npz in.csv",
    "compare": "compare in.csv -k 2 --method kmeans",
    "timepoints": "timepoints in.csv",
    "tricluster": "tricluster in.csv -n 1",
}
CLUSTER_FILES = ["labels.csv", "model.npz", "profiles.csv", "report.html"]


@pytest.fixture(autouse=True)
def old(run):
    """Unpack in.csv, and into old/ what gpuclust 0.3 wrote for each of `COMMANDS`."""
    with tarfile.open(ROOT / "tests" / "saved" / "results_0.3.tar.xz") as archive:
        archive.extractall("old", filter="data")
    shutil.move("old/in.csv", "in.csv")


@pytest.fixture
def succeeds(run):
    def check(line):
        status, out, err = run(line)
        assert status == 0, err
        return out

    return check


@pytest.fixture
def refuses(run, monkeypatch):
    """Check that a command stops before it reads, names a file, and leaves the folder as it was."""

    def check(line, folder, name):
        before = contents(folder)
        with monkeypatch.context() as patch:
            patch.setattr("gpuclust.fleet.read.read_fleet", None)
            status, _, err = run(f"{line} --out {folder}")
        assert status == 1 and name in err and "another --out" in err, err
        assert contents(folder) == before

    return check


def change(path, old, new):
    content = Path(path).read_bytes()
    assert old in content
    Path(path).write_bytes(content.replace(old, new, 1))


@pytest.mark.parametrize("command", COMMANDS)
def test_own_results_are_replaced_wherever_they_are_until_edited(succeeds, refuses, command):
    succeeds(f"{COMMANDS[command]} --out old/{command}")
    shutil.copytree(f"old/{command}", "copy", copy_function=shutil.copyfile)
    succeeds(f"{COMMANDS[command]} --out copy")
    for name, content in contents("copy").items():
        if not name.startswith("."):
            middle = len(content) // 2
            Path("copy", name).write_bytes(content[:middle] + b"x" + content[middle:])
            refuses(COMMANDS[command], "copy", name)
            Path("copy", name).write_bytes(content)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_file_with_a_results_name_is_kept(refuses, command):
    for name in os.listdir(f"old/{command}"):
        Path(name[:-1]).mkdir()
        Path(name[:-1], name).write_text("meter_id,cluster,status\nM0,1,ok\n")
        refuses(COMMANDS[command], name[:-1], name)


@pytest.mark.parametrize("deleted", CLUSTER_FILES)
@pytest.mark.parametrize("is_old", [False, True])
def test_incomplete_results_are_replaced_by_their_command_only(succeeds, refuses, deleted, is_old):
    if not is_old:
        succeeds("cluster in.csv -k 2 --out old/cluster")
    Path("old/cluster", deleted).unlink()
    refuses(COMMANDS["timepoints"], "old/cluster", "another command's results (cluster)")
    refuses("assign old/kmeans/model.npz in.csv", "old/cluster", "another command's results")
    succeeds("cluster in.csv -k 2 --out old/cluster")
    assert sorted(os.listdir("old/cluster")) == CLUSTER_FILES


def test_edits_to_results_without_a_record_are_noticed(refuses):
    labels = pd.read_csv("old/cluster/labels.csv")
    swapped = [labels.cluster.eq(number).idxmax() for number in (1, 2)]
    labels.loc[swapped, "cluster"] = [2, 1]  # the clusters keep their sizes
    labels.to_csv("old/cluster/labels.csv", index=False, lineterminator="\n")
    change("old/kmeans/profiles.csv", b" use", b" pumps")
    change("old/assign/labels.csv", b"unusual", b"unusual,notes")
    os.utime("old/timepoints/rules.csv")
    os.utime("old/timepoints/labels.csv", (0, 0))
    with open("old/tricluster/triclusters.csv", "a") as file:
        file.write("a note\n")
    change("old/compare/labels_by_method.csv", b"ok,0", b"ok,1")
    for command, line in COMMANDS.items():
        refuses(line, f"old/{command}", "not known to be an unchanged result")


def test_an_input_is_kept_by_whatever_name_it_is_read(succeeds, refuses):
    Path("data").mkdir()
    shutil.copy("in.csv", "data/profiles.csv")
    refuses("cluster data/*.csv", "data", "profiles.csv is the input")
    refuses("cluster data", "data", "input folder")
    succeeds("cluster in.csv --out out")
    os.link("out/profiles.csv", "data/linked.csv")
    refuses("cluster data/*.csv", "out", "profiles.csv is an input")
    refuses("cluster out/labels.csv", "out", "labels.csv is the input")


@pytest.mark.parametrize("is_old", [False, True])
def test_a_pattern_does_not_read_earlier_results(succeeds, is_old):
    folder = "old/cluster" if is_old else "."
    if is_old:
        shutil.move("in.csv", folder)
    succeeds(f"cluster {folder}/*.csv -k 3 --out {folder}")
    first = contents(folder)
    assert "labels.csv', which gpuclust wrote" in succeeds(
        f"cluster {folder}/*.csv -k 3 --out {folder}"
    )
    assert contents(folder)["labels.csv"] == first["labels.csv"]
    assert len(gc.read_fleet(f"{folder}/*.csv")) == 24


def test_a_model_is_recut_in_place_unless_python_saved_it(succeeds, refuses):
    for k in (5, 4):
        succeeds(f"cluster old/cluster/model.npz -k {k} --out old/cluster")
        assert gc.load("old/cluster/model.npz").n_clusters_ == k
    assert Path("old/cluster/report.html").read_text().rstrip().endswith("</html>")
    Path("mine").mkdir()
    for folder in ("mine", "old/cluster", "old/kmeans"):
        gc.HierarchicalClustering(2).fit(gc.read_fleet("in.csv")).save(f"{folder}/model.npz")
        refuses("cluster in.csv", folder, "not known to be")
    refuses("timepoints in.csv", "mine", "model.npz")
    refuses("cluster mine/model.npz", "mine", "model.npz")


def test_centres_replace_a_cheap_tree_but_not_a_costly_one(succeeds, refuses, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gpuclust.cli.protection.COSTLY_TREE_STEPS", 1000)
        refuses(COMMANDS["kmeans"], "old/cluster", "the tree of 24 meters")
        succeeds("cluster in.csv --alpha 0.5 --out old/cluster")
    succeeds(f"{COMMANDS['kmeans']} --out old/cluster")


def test_the_record_of_deleted_results_does_not_block_a_folder(succeeds):
    succeeds(f"{COMMANDS['assign']} --out out")
    Path("out/labels.csv").unlink()
    for _ in range(2):
        succeeds("cluster in.csv -k 2 --out out")


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(run, monkeypatch):
    def page(*_):
        Path("out/labels.csv").write_text("mine")
        return "</html>"

    monkeypatch.setattr("gpuclust.report.clusters.report_page", page)
    status, _, err = run("cluster in.csv -k 2 --method kmeans --out out")
    assert status == 1 and str(Path("out/new-results")) in err
    assert contents("out") == {"labels.csv": b"mine"}
    assert sorted(os.listdir("out/new-results")) == CLUSTER_FILES


def test_a_users_checkpoint_file_is_kept(run):
    shutil.copy("old/kmeans/model.npz", "checkpoint.npz")
    before = contents()
    status, _, err = run("cluster in.csv --out .")
    assert status == 1 and "checkpoint.npz" in err and contents() == before


def test_bench_replaces_only_its_own_unchanged_file(run, succeeds, monkeypatch):
    monkeypatch.setattr("gpuclust.benchmark.cases.run_cases", lambda *_: [])
    for _ in range(2):
        succeeds("bench --out b.json")
    unrecorded = json.loads(Path("b.json").read_text())
    change("b.json", b'"quick": false', b'"quick": true')
    before = contents()
    assert [run(f"bench --out {name}")[0] for name in ("b.json", "in.csv")] == [1, 1]
    assert contents() == before
    del unrecorded["sha256"]
    Path("b.json").write_bytes(json.dumps(unrecorded, indent=1).encode())
    succeeds("bench --out b.json")
