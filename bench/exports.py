"""Long exports of any size. As a script, it gives the time and peak memory of reading one.

python -m bench.exports METERS STEPS [--by-time] [--resample monthly]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

MEASURE = """
import sys, time
from gpuclust.fleet.read import read_fleet
started = time.perf_counter()
fleet = read_fleet(sys.argv[1], resample=sys.argv[2] or None)
seconds, peak = time.perf_counter() - started, open("/proc/self/status").read().split("VmHWM:")[1]
print(f"{fleet.shape}: {seconds:.2f} s, {int(peak.split()[0]) * 1024 / 1e9:.2f} GB at the peak")
"""


def readings(meters, steps):
    return (meters * 7919 + steps * steps * 31 + meters * steps) % 2503 / 1000


def write_long(path, n_meters, n_steps, by_time=False):
    ids = pa.array([f"MAC{k:07}" for k in range(n_meters)])
    times = pa.array(pd.date_range("2013-01-01", periods=n_steps, freq="30min").astype(str))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with open(path, "wb") as file:
        file.write(b"meter,time,kwh\n")
        for start in range(0, n_meters * n_steps, 1 << 22):
            rows = np.arange(start, min(start + (1 << 22), n_meters * n_steps))
            meters, steps = divmod(rows, n_meters)[::-1] if by_time else divmod(rows, n_steps)
            columns = [ids.take(meters), times.take(steps), readings(meters, steps)]
            pyarrow.csv.write_csv(pa.table(columns, ["meter", "time", "kwh"]), file, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("meters", type=int)
    parser.add_argument("steps", type=int)
    parser.add_argument("--by-time", action="store_true")
    parser.add_argument("--resample", default="")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        write_long(path, given.meters, given.steps, given.by_time)
        os.sync()  # or writing the file out competes with reading it
        print(f"{path.stat().st_size / 1e9:.2f} GB of CSV", flush=True)
        subprocess.run([sys.executable, "-c", MEASURE, path, given.resample], check=True)
