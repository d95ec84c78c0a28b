"""The examples in the docs run, and imports point one way."""

import ast
import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

from amrkit.cli import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = ["cumulants", "simulate", "genetic", "classifiers", "deep", "amrkit"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    examples = blocks(page, "python")
    if any("from deep" in example for example in examples):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in examples:
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("package", LAYERS)
def test_docstring_examples_run(package):
    if package == "deep":
        pytest.importorskip("torch")
    for path in (ROOT / package).rglob("*.py"):
        if ">>> " in path.read_text("utf-8"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = (
        "".join(blocks(page, "sh")).replace("\\\n", " ").replace("python -m simulate.", "amrkit ")
    )
    for line in re.findall(
        r"\bamrkit ((?:classify|sweep|generate|train|evaluate|enroll)[^#>|\n]*)", text
    ):
        assert build_parser().parse_args(shlex.split(line)).run
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way_and_only_deep_imports_torch(package):
    forbidden = set(LAYERS[LAYERS.index(package) + 1 :]) | (
        {"torch"} if package != "deep" else set()
    )
    for path in (ROOT / package).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        names = [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
        names += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        if path != ROOT / "simulate/sweep/__main__.py":
            assert not forbidden & {name.split(".")[0] for name in names}, path
