"""Two one-thread Dask workers beside two threads: ``python -m bench.remote 200000``.

The bytes are all that crossed the loopback interface (Linux). The driver's share is the time in
which it was not waiting for the workers.
"""

import sys
import time

import psutil

import gpuclust as gc

from . import fleets


def run(n_meters, client, waits):
    X, started = fleets.generated(n_meters), time.perf_counter()
    tree = gc.linkage(X, memory="3GB")
    local, sent = time.perf_counter() - started, psutil.net_io_counters(True)["lo"].bytes_sent
    waits.clear()
    started = time.perf_counter()
    assert gc.linkage(X, memory="3GB", client=client).tobytes() == tree.tobytes()
    remote = time.perf_counter() - started
    moved = psutil.net_io_counters(True)["lo"].bytes_sent - sent
    return (
        f"{n_meters:,} meters ({8 * X.size / 1e6:.0f} MB prepared): threads {local:.1f} s, workers "
        f"{remote:.1f} s ({remote / local:.2f}x); {moved / 1e6:,.0f} MB moved; "
        f"driver {1 - sum(waits) / remote:.0%}"
    )


def main():
    from distributed import Client

    from gpuclust.executor.driver import DaskExecutor

    waits, untimed = [], DaskExecutor.map

    def timed(*arguments):
        started, results = time.perf_counter(), untimed(*arguments)
        waits.append(time.perf_counter() - started)
        return results

    DaskExecutor.map = timed
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        run(40_000, client, waits)  # compiles
        for n_meters in sys.argv[1:]:
            print(run(int(n_meters), client, waits), flush=True)


if __name__ == "__main__":
    main()
