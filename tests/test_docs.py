"""The docs' commands run. pytest runs their Python examples as doctests."""

import re

import pytest

import gpuclust as gc

from .support import ROOT, need_packages
from .timepoint.series import made_up

PAGES = {path.name: path for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
TESTED_APART = "--scheduler", "bench", "tricluster example"  # they need a cluster, or take long


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.S)
    lines = re.findall(r"(?:^|&& )gpuclust ([^#\n]*)", "".join(blocks), re.M)
    return [line for line in lines if not any(word in line for word in TESTED_APART)]


@pytest.mark.parametrize("page", sorted(filter(commands_in, PAGES)))
def test_the_commands_of_a_page(run, page):
    if any("--country" in line for line in commands_in(page)):
        need_packages("holidays")
    fleet = gc.datasets.make_fleet(220, 12)
    fleet[:200].to_csv("export.csv")
    fleet[200:].to_csv("new.csv")
    gc.datasets.make_fleet(60, 96, step="hour").to_csv("fleet.csv")
    made_up().rename("MW").rename_axis("time").to_csv("demand.csv")
    for line in commands_in(page):
        status, _, error = run(line)
        assert status == 0, (line, error)


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
        return ["", *(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)]

    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            assert anchor in anchors(page.parent / file if file else page), (page, file, anchor)
