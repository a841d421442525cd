"""Runs assay as a user would, with this interpreter for its Python plugins."""

import fnmatch
import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
BUILD = Path(os.environ.get("ASSAY_BUILD", SOURCE / "build"))
PACKAGE = BUILD / "share/assay/python"
sys.path.insert(0, str(PACKAGE))


class Outcome:
    def __init__(self, process, file):
        self.status = process.returncode
        self.text = process.stdout
        self.file = json.loads(file.read_text()) if file.exists() else {}
        self.results = self.file.get("results", [])

    def matching(self, pattern):
        return [result for result in self.results if fnmatch.fnmatchcase(result["id"], pattern)]

    def only(self, pattern="*"):
        found = self.matching(pattern)
        assert len(found) == 1, self.text
        return found[0]

    def verdicts(self, pattern="*"):
        return {result["verdict"] for result in self.matching(pattern)}


class Project:
    """An empty folder outside the checkout."""

    source = SOURCE
    build = BUILD
    python = sys.executable

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def plugin(self, text, name="kernels.py"):
        return self.write(name, "import assay\nimport numpy as np\n" + textwrap.dedent(text))

    def run(self, arguments, **variables):
        """A variable that is None is removed."""
        file = self.folder / "results.json"
        file.unlink(missing_ok=True)
        report = [] if arguments.startswith("list") else ["--json", file]
        environment = {**os.environ, "ASSAY_PYTHON": sys.executable, **variables}
        process = subprocess.run(
            [BUILD / "bin/assay", "-j", "1", *report, *shlex.split(arguments)],
            cwd=self.folder,
            env={name: str(value) for name, value in environment.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return Outcome(process, file)

    def pytest(self, arguments, **variables):
        """Runs pytest here, with assay's plugin."""
        return self.shell("pytest -q " + arguments, **variables)

    def shell(self, command, **variables):
        environment = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(PACKAGE),
            "PYTEST_ADDOPTS": "-p assay.pytest_plugin",
            **variables,
        }
        process = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return Outcome(process, self.folder / "results.json")

    def check(self, text, arguments="--shape 4x64", **variables):
        self.plugin(text)
        return self.run("--accuracy --plugin kernels.py " + arguments, **variables)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture
def seeded(tmp_path, monkeypatch):
    """For checks in this process: a folder with no project, and the same examples each time."""
    import torch

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
