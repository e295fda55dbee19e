"""The examples in the manual's pages for the command line and the APIs, and the product as it is installed."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from onert_py.tools.cli import main
from tests.support.samples import ROOT, blocks

PAGES = [
    "README.md",
    "docs/transformers.md",
    "docs/ahead-of-time.md",
    "docs/command-line.md",
    "docs/real-time.md",
    "docs/camera.md",
    "docs/c-library.md",
    "docs/moving-over.md",
    "docs/python-api.md",
    "docs/moving-from-onert.md",
    "examples/digits/README.md",
]


def commands(page):
    lines = "".join(blocks(page, "console")).replace("\\\n", "").splitlines()
    return [shlex.split(line[2:]) for line in lines if line.startswith("$ ")]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_work(page):
    assert commands(page) or blocks(page, "python")
    for program, *arguments in commands(page):
        assert main({"onert-py": [], "onert_run": ["run"]}[program] + arguments) == 0, arguments
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.slow
def test_the_examples_work_from_a_wheel_installed_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    scripts = tmp_path / "venv" / "bin"
    subprocess.run([scripts / "pip", "wheel", "--quiet", "--no-deps", "./source"], check=True)
    shutil.rmtree("source")
    subprocess.run([scripts / "pip", "install", "--quiet", *Path().glob("*.whl")], check=True)
    for page in PAGES:
        for program, *arguments in commands(page):
            subprocess.run([scripts / program, *arguments], check=True)
        subprocess.run([scripts / "python", "-c", "\n".join(blocks(page, "python"))], check=True)
    subprocess.run([scripts / "pip", "install", "--quiet", "./examples/blas_backend"], check=True)
    subprocess.run([scripts / "onert-py", "compare", "examples/digits", "--backends", "blas;cpu"], check=True)
