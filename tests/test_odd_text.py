"""Ids and names that a terminal or a spreadsheet would act on."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from gpuclust.cli import bar, terminal

ODD = "A\x1b[2J\x07\x9b\u202e\nB1"
SPELLED = r"A\x1b[2J\x07\x9b\u202e\nB1"


def write_fleet(ids, path="in.parquet"):
    fleet = gc.datasets.make_fleet(len(ids), 72, step="hour").set_axis(pd.Index(ids, name="id"))
    fleet.iloc[0] = 0  # so that commands name it
    fleet.rename(columns=str).to_parquet(path)


def is_plain(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.parametrize("command", ["cluster -k 2", "compare -k 2 --method kmeans"])
def test_ids_are_spelled_out(run, command):
    write_fleet([ODD, *(f"M{k}" for k in range(40))])
    status, out, err = run(f"{command} in.parquet --out out")
    assert status == 0 and SPELLED in out and is_plain(out + err)


@pytest.mark.parametrize("cell", ["1", "one"])
def test_column_names_and_errors_are_spelled_out(run, cell):
    header = "id,time,kWh,note\x1b[2J\n"
    Path("in.csv").write_text(f"{header}M\x1b[2J,2024-01-01,{cell},x\nM2,2024-01-02,2,y\n")
    _, out, err = run("inspect in.csv --value kWh")
    assert r"\x1b[2J" in out + err and is_plain(out + err)


@pytest.mark.parametrize("line", ["inspect \x1b[2J.csv", "inspect --\x1b[2J", "\x1b[2J"])
def test_arguments_are_spelled_out(run, line):
    status, _, err = run(line)
    assert status != 0 and r"\x1b[2J" in err and is_plain(err)


@pytest.mark.parametrize("kind", [KeyError, EOFError, ArithmeticError])
def test_unexpected_errors_show_their_cause_plainly(run, monkeypatch, kind):
    def fail(*_, **__):
        raise kind("M\x1b[2J")

    monkeypatch.setattr("gpuclust.fleet.read.read_fleet", fail)
    status, _, err = run("inspect example")
    assert status == 1 and r"M\x1b[2J" in err and is_plain(err) and "Abort" not in err


def test_progress_bars_keep_their_own_escapes(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    with terminal.plain_output(), bar.spinner("Reading"):
        pass
    assert "\x1b[" in screen.getvalue() and r"\x1b" not in screen.getvalue()


def test_ids_stay_distinct_and_text_and_come_back(run):
    ids = ["0", "=1+1", "'=1+1", "''=1+1", "'a", "a", "-7", "'-7", "@x", "+1", 'b"', "c;=1", ODD]
    write_fleet(ids)
    assert run("cluster in.parquet -k 2 --out out")[0] == 0
    with open("out/labels.csv", newline="", encoding="utf-8") as file:
        written = [row[0] for row in csv.reader(file)][1:]
    assert len(set(written)) == len(ids) and not any(text[0] in "=+-@" for text in written)
    assert b'"c;=1"' in Path("out/labels.csv").read_bytes()
    words = pd.read_csv("out/labels.csv", index_col=0).select_dtypes("str").stack().dropna()
    assert list(gc.read_fleet("out/labels.csv", layout="rows", missing=[*set(words)]).index) == ids
    assert np.array_equal(gc.load("out/model.npz").meter_ids_, ids)


def test_an_exports_apostrophes_are_its_own(tmp_path):
    (tmp_path / "labels.csv").write_text("id,1,2\n=1+1,1,2\n'=1+1,3,4\n")
    assert list(gc.read_fleet(tmp_path / "labels.csv").index) == ["=1+1", "'=1+1"]
