"""``python -m bench.gpu``."""

import json
import os
import sys
import time

import numpy as np
import psutil
import pytest

from bench.gpu import __main__ as command
from bench.gpu import plan, worker
from bench.gpu.benchmarks import BENCHMARKS
from bench.gpu.checks import CHECKS
from bench.gpu.stages import Stage, run_stage
from bench.gpu.timed import TimedBackend
from gpuclust.backend import why_not_cuda
from gpuclust.backend.cuda import CudaBackend

from .support import ROOT, shipped_kernels

PASSED = '{"case": "first", "passed": true, "emulated": true, "why_no_gpu": "none here"}'


def stage(name, code="", limit_seconds=60):
    """A stage that records a case, and then runs `code`."""
    start = f"import os, sys, time\nopen(sys.argv[-1], 'w').write({PASSED!r} + '\\n')\n"
    return Stage(name, [sys.executable, "-c", start + code], limit_seconds)


@pytest.fixture
def run_command(tmp_path, capsys, monkeypatch):
    """Returns the exit status, the JSON file's content and the summary. Takes stages of its own."""

    def run(*arguments, stages=None):
        if stages is not None:
            monkeypatch.setattr(command, "probe_stage", lambda device: stage("device"))
            monkeypatch.setattr(command, "plan_stages", lambda emulated, quick: stages)
        status = command.main([*arguments, "--out", str(tmp_path / "out.json")])
        return status, json.loads((tmp_path / "out.json").read_text()), capsys.readouterr().out

    return run


@pytest.fixture
def timed(emulated):
    return TimedBackend(emulated.xp)


def test_every_kernel_has_a_quick_check_and_is_named_in_the_docs():
    shipped = shipped_kernels()
    checked = {check.kernel for check in CHECKS if check.in_quick}
    assert checked == {f"{stem}.cu: {name}" for stem, name in shipped}
    page = (ROOT / "docs" / "backends.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in page for _, name in shipped)


def test_kernels_are_found_however_they_are_declared(tmp_path):
    (tmp_path / "new.cu").write_text(
        """// __global__ void commented(int);
        extern "C" __global__ void plain(int *a) {}
        template <class T> __global__ void __launch_bounds__(A * B, (C<T, 2>))
        bounded(T *a) {}"""
    )
    assert shipped_kernels(tmp_path) == {("new", "plain"), ("new", "bounded")}


def test_a_benchmark_on_the_emulator_is_split_and_labelled(emulated, run_command):
    status, content, out = run_command("--emulator", "--only", "RDPC, 36 steps")
    assert status == 0 and content["passed"] and content["emulated"]
    assert "not those of a GPU" in content["note"] and content["note"] in out
    seconds = content["stages"][1]["cases"][0]["seconds"]
    assert min(seconds["kernels"], seconds["transfers"], seconds["host"]) > 0
    assert sum(seconds.values()) == pytest.approx(2 * seconds["total"], abs=0.05)


def test_it_goes_on_after_a_failure_a_crash_and_a_hang(run_command, tmp_path):
    hang = f"""
import subprocess
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
open({str(tmp_path / "pid")!r}, "w").write(str(child.pid))
time.sleep(60)
"""
    crash = "file = open(sys.argv[-1], 'a'); file.write('{\"ca'); file.flush(); os.abort()"
    stages = [stage("a", "1 / 0"), stage("b", crash), stage("c", hang, 3), stage("d")]
    status, content, out = run_command(stages=stages)
    statuses = [outcome["status"] for outcome in content["stages"]]
    assert statuses == ["passed", "failed", "crashed", "timed out", "passed"]
    assert status == 1 and not content["passed"] and "ZeroDivisionError" in out and "FAILED" in out
    assert all(len(outcome["cases"]) == 1 for outcome in content["stages"])
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_deadline_ends_the_run(run_command):
    started = time.monotonic()
    stages = [stage("a", "time.sleep(60)"), stage("b")]
    status, content, _ = run_command("--deadline", "2", stages=stages)
    assert [outcome["status"] for outcome in content["stages"][1:]] == ["timed out", "not run"]
    assert status == 1 and time.monotonic() - started < 20


def test_a_full_run_does_not_pass_without_a_gpu(run_command):
    if why_not_cuda() is None:
        pytest.skip("needs a machine without a GPU")
    status, content, out = run_command()
    assert status == 1 and len(content["stages"]) == 1 and "There is no GPU to use" in out


def test_one_wrong_bit_fails_its_case_and_the_rest_still_run(timed, tmp_path, monkeypatch):
    def one_bit_off(backend, *arguments):
        return np.nextafter(farthest(backend, *arguments), np.float32(0))

    farthest = CudaBackend.farthest
    monkeypatch.setattr(CudaBackend, "farthest", one_bit_off)
    cases = dict(reversed(worker.find_cases("check", "reduce.cu", quick=True).items()))
    assert worker.run_cases(cases, timed, tmp_path / "results") == 1
    wrong, right = map(json.loads, (tmp_path / "results").read_text().splitlines())
    assert "differ from the CPU's" in wrong["error"] and right["passed"]


def test_a_check_must_launch_its_kernel(timed):
    with pytest.raises(AssertionError, match="warped was not launched"):
        worker.run_check(CHECKS[0]._replace(kernel="warp.cu: warped"), timed)


def test_a_wrong_result_gets_no_time(timed, monkeypatch):
    def doubling(backend, array, out):
        return np.multiply(array.get(), 2, out=out)

    monkeypatch.setattr(TimedBackend, "download", doubling)
    with pytest.raises(AssertionError, match="differ from the CPU's"):
        worker.run_benchmark(BENCHMARKS[0], True, timed)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ('echo "$@"', "passed"),
        ("echo '========= ERROR SUMMARY: 1 error'; exit 1", "failed"),
        ("echo '========= Error: Device not supported.'; exit 1", "skipped"),
    ],
)
def test_compute_sanitizer_is_used_where_it_exists(script, status, tmp_path, monkeypatch):
    (tmp_path / "compute-sanitizer").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    stages = [own for own in plan.plan_stages(False, False) if "sanitizer" in own.name]
    outcomes = [run_stage(own, time.monotonic() + 60) for own in stages]
    assert [outcome.status for outcome in outcomes] == [status] * 4
    if status == "passed":
        assert outcomes[1].output.startswith("--tool racecheck --error-exitcode 1")
        assert "bench.gpu.worker check --device cuda --no-pool" in outcomes[1].output
