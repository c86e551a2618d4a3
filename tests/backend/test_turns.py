"""On the CPU, the progress callback and Ctrl-C get their turns whatever a pair costs."""

import itertools
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuclust as gc
from gpuclust.backend import cpu, turns
from gpuclust.backend.batches import batches
from gpuclust.backend.cpu import CpuBackend, tile, tricluster
from gpuclust.backend.protocol import Population, Series, areas
from gpuclust.distance.metrics import Measure
from gpuclust.distance.tiling import fill_matrix, n_pairs
from gpuclust.executor import Executor
from gpuclust.tricluster.scores import ALL_TERMS

from ..support import readings

N_METERS, N_STEPS = 60, 17_520  # a vector of such GAK pairs takes a second
FORMULA = Measure("gak", sigma=9).on(N_STEPS).formula(np.dtype(np.float64))
VALUES = np.broadcast_to(0.0, (N_METERS, N_STEPS))
SERIES = Series(VALUES, VALUES, np.arange(N_METERS, dtype=np.int32))
WHOLE = np.array([[0, N_METERS, 0, N_METERS]], np.int32)


def store(backend, turn):
    fill_matrix(Executor(backend), FORMULA, SERIES, None, np.empty(n_pairs(N_METERS)), 0, turn)


def store_and_convert(backend, turn):
    out = np.empty(n_pairs(N_METERS), np.float32)
    with np.errstate(all="ignore"):  # the buffer is never written
        fill_matrix(Executor(backend), FORMULA, SERIES, None, out, 1 << 20, turn)


def near(backend, turn):
    def job(backend, rectangles):
        return backend.near(FORMULA, SERIES, rectangles, 1.0, N_METERS**2)

    Executor(backend, turn).map(job, [WHOLE])


def farthest(backend, turn):
    def job(backend, rectangles):
        return backend.farthest(FORMULA, SERIES, SERIES, rectangles, np.zeros(1), np.inf)

    Executor(backend, turn).map(job, [WHOLE])


@pytest.mark.parametrize("path", [store, store_and_convert, near, farthest])
def test_a_turn_follows_each_vector_of_expensive_pairs(path, monkeypatch):
    pairs_between_turns = [0]

    def counting(formula, rows, columns, rectangles, task):
        pairs_between_turns[-1] += areas(rectangles).sum()
        return len(rectangles), 0

    monkeypatch.setattr(tile, "_run", counting)
    path(CpuBackend("a test", 1), lambda *_: pairs_between_turns.append(0))
    assert sum(pairs_between_turns) >= n_pairs(N_METERS)
    assert max(pairs_between_turns) <= cpu.VECTOR_BYTES // 8


def test_expensive_triclusters_are_scored_in_short_jobs(monkeypatch):
    counts = []
    monkeypatch.setattr(tricluster, "_score", lambda *given: counts.append(len(given[-1])))
    sizes, members = np.full((500, 3), (9000, 4, 4), np.int32), np.zeros((500, 9), np.int32)
    tricluster.tricluster_terms(np.zeros(1), Population(sizes, members, (0, 1, 5)), ALL_TERMS, 2)
    assert counts == [1] * 500


def test_the_caller_has_turns_during_long_jobs_and_can_end_them(monkeypatch):
    monkeypatch.setattr(turns, "WAIT_SECONDS", 0.01)
    threads, started, finished = [], [], []

    def long_job(backend, number):
        started.append(number)
        for _ in range(1000):
            time.sleep(0.01)
            turns.give_turn()
        finished.append(number)

    def interrupt_later():
        threads.append(threading.current_thread())
        if len(threads) >= 5 and len(started) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Executor(CpuBackend("a test", 2), interrupt_later).map(long_job, range(9))
    assert set(threads) == {threading.current_thread()} and finished == []


@pytest.mark.parametrize("call_steps", [1, 20_000])
def test_short_calls_give_the_same_tree(call_steps, monkeypatch):
    X = readings(400, 12)
    known = gc.linkage(X, backend="cpu")
    monkeypatch.setattr(tile, "CALL_STEPS", call_steps)
    assert np.array_equal(gc.linkage(X, memory="600kB", backend="cpu"), known)


@given(
    sizes=st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), max_size=6),
    max_pairs=st.integers(0, 500),
    block=st.sampled_from([(1, 1), (1, 8), (4, 2)]),
    condensed=st.booleans(),
)
def test_batches_hold_each_pair_once(sizes, max_pairs, block, condensed):
    def pairs(owners, rectangles):
        return [
            (owner, row, column)
            for owner, (top, bottom, left, right) in zip(owners, rectangles.tolist(), strict=True)
            for row, column in itertools.product(range(top, bottom), range(left, right))
            if row < column or not condensed
        ]

    rectangles = np.array([(3, 3 + a, 5, 5 + b) for a, b in sizes], np.int32).reshape(-1, 4)
    found = []
    for owners, batch in batches(rectangles, max_pairs, block, condensed):
        assert areas(batch).sum() <= max(max_pairs, block[0] * block[1])
        found += pairs(range(owners.start, owners.stop), batch)
    assert sorted(found) == pairs(range(len(sizes)), rectangles)
