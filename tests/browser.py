"""Headless Chromium, for pages that the tests have written."""

import contextlib
import os
import shutil

from .support import need, optional_import

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"


@contextlib.contextmanager
def browser():
    webdriver = optional_import("selenium.webdriver")
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    need(not (program and driver) and "needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-component-update", "disable-dev-shm-usage", *QUIET.split()]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        yield window


def show(window, path, width, height=900):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    window.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    window.get(path.as_uri())
