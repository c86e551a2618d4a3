"""Ends a run with each group's best time for gpuclust beside its fastest peer."""

import collections

import pytest

_RESULTS = collections.defaultdict(dict)


@pytest.fixture
def race(benchmark):
    """Time `function` after one warm-up call, and return its result for checking."""

    def run(group, contender, n_pairs, function, rounds=5, setup=None):
        benchmark.group = group
        result = benchmark.pedantic(function, setup=setup, rounds=rounds, warmup_rounds=1)
        if benchmark.stats:
            _RESULTS[group, n_pairs][contender] = benchmark.stats["min"]
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    for (group, n_pairs), seconds in _RESULTS.items():
        peers = {name: time for name, time in seconds.items() if name != "gpuclust"}
        if peers and "gpuclust" in seconds:
            ours, peer = seconds["gpuclust"], min(peers, key=peers.get)
            terminalreporter.write_line(
                f"{group:<30} {ours:7.4f} s {n_pairs / ours / 1e6:8.3f} M/s | {peer:<21}"
                f"{peers[peer]:7.4f} s {n_pairs / peers[peer] / 1e6:7.3f} M/s | "
                f"{peers[peer] / ours:5.1f}x"
            )
