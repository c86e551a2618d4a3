"""What a killed write leaves is cleared up, and what a live one has is left alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuclust import files

from .support import ROOT, contents

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs locks on folders")
NAMES = "a", "b", "c"
KILLED_WRITE = """
import itertools, os, sys
from pathlib import Path
from gpuclust.files import replace_together

folder, steps = Path(sys.argv[1]), itertools.count()
def die_in_time(event, _):
    if event in ("os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os._exit(9)
sys.addaudithook(die_in_time)
replace_together(folder, dict.fromkeys("abc", lambda file: file.write(b"new")), lambda: folder)
"""


@pytest.mark.parametrize("n_steps", range(7))
def test_a_write_that_is_killed_at_any_step_ends_all_old_or_all_new(tmp_path, n_steps):
    for name in "ab":
        (tmp_path / name).write_text("old")
    arguments = [sys.executable, "-c", KILLED_WRITE, tmp_path, str(n_steps)]
    assert subprocess.run(arguments, cwd=ROOT).returncode == 9
    files.tidy(tmp_path, NAMES)
    left = contents(tmp_path)
    assert {"a", "b"} <= set(left) <= set(NAMES)
    assert set(left.values()) == {b"old" if n_steps <= 2 else b"new"}


def test_a_live_write_keeps_its_draft(tmp_path):
    with files.replacing(tmp_path / "a") as file:
        files.tidy(tmp_path, NAMES)
        file.write(b"whole")
    assert contents(tmp_path) == {"a": b"whole"}


def test_without_locks_only_long_idle_leftovers_go(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError("No locks available")

    monkeypatch.setattr("fcntl.flock", unsupported)
    (draft := tmp_path / ".a.0123abcd.part").touch()
    files.tidy(tmp_path, NAMES)
    assert draft.exists()
    for path in (draft, tmp_path):
        os.utime(path, (0, 0))
    files.tidy(tmp_path, NAMES)
    assert not draft.exists()


def test_a_command_clears_up_and_restores_an_only_copy(run):
    Path("in.csv").write_text("id,1,2\nA,1,2\nB,5,1\n")
    Path(".notes.0123abcd.part").write_text("another program's")
    assert run("cluster in.csv -k 2 --out .")[0] == 0
    names = set(contents())
    Path("model.npz").rename(".model.npz.11111111.old")
    for leftover in ("labels.csv.22222222.part", "checkpoint.npz.33333333.part"):
        Path(f".{leftover}").write_text("half")
    assert run("cluster model.npz -k 1 --out .")[0] == 0
    assert set(contents()) == names and ".notes.0123abcd.part" in names
