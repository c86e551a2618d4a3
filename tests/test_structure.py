"""Rules about the project itself."""

import ast
import collections
import graphlib
import re

from .support import ROOT


def test_imports_point_one_way():
    imports, package = collections.defaultdict(set), ROOT / "gpuclust"
    for path in package.rglob("*.py"):
        parts = path.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                imports[parts[0]].add((node.module or node.names[0].name).split(".")[0])
            elif isinstance(node, ast.Import | ast.ImportFrom) and parts[0] != "backend":
                assert not re.search(r"\b(cupy|cuml)\b", ast.unparse(node)), path
    assert "distance" in imports["cluster"]
    graphlib.TopologicalSorter(imports).prepare()  # raises if there is a circle


def test_every_pitfall_has_a_test():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    marks = re.findall(r"^@pytest\.mark\.pitfall\((.*)\)", sources, re.M)
    assert {int(number) for mark in marks for number in mark.split(",")} == set(range(1, 21))


def test_the_containers_publish_nothing_beyond_loopback_and_drop_root():
    compose, images = (
        (ROOT / "docker" / name).read_text() for name in ("compose.yaml", "Dockerfile")
    )
    assert re.findall(r"ports:.*", compose) == ['ports: ["127.0.0.1:8786:8786"]']
    assert [stage.split()[-2:] for stage in re.sub("#.*", "", images).split("FROM base")[1:]] == [
        ["USER", "1000"]
    ] * 2
