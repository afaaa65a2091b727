"""The manual's code and the examples run, and the manual names what exists."""

import doctest
import importlib
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from helpers import run_cli
from matplotlib import pyplot

import daskclust as dc
from daskclust.cli import command_line

matplotlib.use("agg")
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_in_the_manual(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "page.py"], env=os.environ | {"MPLBACKEND": "agg"}, check=True)


def test_commands_in_the_manual(capsys):
    for line in blocks(ROOT / "docs/command-line.md", "sh")[0].splitlines():
        assert run_cli(capsys, *shlex.split(line)[1:])[0] == 0, line


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("table", "trip_labels"),
        ("raster", "land_cover.png"),
        ("embeddings", "topics"),
        ("choose_k", "choose_k.png"),
        ("iris_tour", "iris_tour.png"),
    ],
)
@pytest.mark.filterwarnings("ignore:Skipped")
def test_examples(name, output):
    runpy.run_path(str(ROOT / f"examples/{name}.py"))
    assert Path(output).exists()


@pytest.mark.parametrize("module", ["_execution.dataset", *sorted(set(dc.ESTIMATORS.values()))])
def test_docstrings(module):
    assert not doctest.testmod(importlib.import_module(f"daskclust.{module}")).failed


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_name_and_option_is_in_the_manual():
    names = [
        name for name in (*dc.__all__, *dc.metrics.__all__, *dc.plot.__all__) if name.islower() or name in dc.__all__
    ]
    options = [
        option.opts[0]
        for command in command_line.commands.values()
        for option in command.params
        if option.opts[0][0] == "-"
    ]
    parameters = [name for kind in dc.ESTIMATORS for name in getattr(dc, kind)().get_params()]
    assert [word for word in (*names, *options, *parameters) if word not in MANUAL] == []
