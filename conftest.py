"""Lets the tests and the docs' examples run where some packages are missing, as on GPU images."""

import os
import tempfile

import pytest

from tests.support import is_required, need_packages, why_missing

PAGE_NEEDS = {"scaling.md": "distributed", "timepoints.md": "holidays"}

collect_ignore = []
if why_missing("distributed") and not is_required():  # looking for doctests would import them
    collect_ignore += ["gpuclust/executor/driver.py", "gpuclust/executor/worker.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*packages): skipped where one of them is missing")
    if "GPUCLUST_EMULATOR_CACHE" not in os.environ:  # subprocesses then reuse the emulator's builds
        folder = tempfile.TemporaryDirectory(prefix="gpuclust-emulator-")
        config.add_cleanup(folder.cleanup)
        os.environ["GPUCLUST_EMULATOR_CACHE"] = folder.name


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        need_packages(*mark.args)
    if isinstance(item, pytest.DoctestItem) and item.name in PAGE_NEEDS:
        need_packages(PAGE_NEEDS[item.name])
