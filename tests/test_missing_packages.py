"""The suite on a GPU image, which lacks some packages."""

import os
import subprocess
import sys

from .support import ROOT

LACKING = "distributed fastcluster holidays kmedoids openpyxl python_calamine selenium tslearn"
HIDING = f"""
import sys, pytest
sys.modules.update(dict.fromkeys({LACKING.split()!r}))
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""
NEEDY = "docs/timepoints.md", "tests/fleet/test_conventions.py::test_excel", "tests/test_remote.py"


def pytest_without_them(*arguments, required=""):
    done = subprocess.run(
        [sys.executable, "-c", HIDING, *arguments],
        cwd=ROOT,
        env=os.environ | {"GPUCLUST_REQUIRE_TOOLS": required},
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout


def test_everything_is_collected():
    status, out = pytest_without_them("--collect-only")
    assert status == 0, out[-2000:]
    assert "test_sweep.py" in out and "test_linkage.py" in out and "README.md" in out


def test_a_missing_package_skips_unless_it_is_required():
    status, out = pytest_without_them(*NEEDY)
    assert status == 0 and " skipped" in out and " passed" not in out
    status, out = pytest_without_them(*NEEDY, "--continue-on-collection-errors", required="1")
    assert status == 1 and " skipped" not in out
    assert all(
        f"needs the package {name}" in out for name in ("holidays", "openpyxl", "distributed")
    )
