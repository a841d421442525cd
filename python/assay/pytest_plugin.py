"""pytest's options for `assay.check`, and reports that span a session. See docs/check.md.

The wheel registers this plugin. Elsewhere, `-p assay.pytest_plugin` loads it.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from assay._check import selection
from assay._check import session as checks

_REPORTS = ("json", "markdown", "junit", "csv", "html")
_SWITCHES = {
    "update-goldens": "record what passes",
    "require-goldens": "fail a case that has no golden",
    "strict": "fail on every doubt",
}
_FOLDER = pytest.StashKey[tempfile.TemporaryDirectory[str]]()
_SUMMARY = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay", default="", metavar="FLAGS", help="flags for every assay.check")
    for name, text in _SWITCHES.items():
        group.addoption(f"--assay-{name}", action="store_true", help=text)
    for name in _REPORTS:
        group.addoption(
            f"--assay-{name}", metavar="FILE", help=f"write all checks as --{name} does"
        )


def _report_flags(config: pytest.Config) -> list[str]:
    files = {name: config.getoption(f"--assay-{name}") for name in _REPORTS}
    return [f"--{name}={file}" for name, file in files.items() if file]


def pytest_configure(config: pytest.Config) -> None:
    selection.CURRENT = selection.Selection(has_plugin=True)
    checks.CURRENT.flags = shlex.split(config.getoption("--assay"))
    checks.CURRENT.flags += [f"--{n}" for n in _SWITCHES if config.getoption(f"--assay-{n}")]
    if not _report_flags(config):
        return
    if hasattr(config, "workerinput"):
        checks.CURRENT.folder = Path(config.workerinput["assay_folder"])
    else:
        config.stash[_FOLDER] = tempfile.TemporaryDirectory(prefix="assay-results-")
        config.add_cleanup(config.stash[_FOLDER].cleanup)
        checks.CURRENT.folder = Path(config.stash[_FOLDER].name)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Tells a process of pytest-xdist where the results go."""
    node.workerinput["assay_folder"] = str(checks.CURRENT.folder)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Learns from a process of pytest-xdist what -k has selected there."""
    missed, matched = getattr(node, "workeroutput", {}).get("assay_selection", ((), False))
    selection.CURRENT.missed.update(missed)
    selection.CURRENT.matched |= matched


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    checks.CURRENT.test = f"{file}::{item.nodeid.partition('::')[2]}"
    try:
        return (yield)
    finally:
        checks.CURRENT.test = ""


def pytest_sessionfinish(session: pytest.Session) -> None:
    config, selected = session.config, selection.CURRENT
    if hasattr(config, "workeroutput"):
        config.workeroutput["assay_selection"] = (sorted(selected.missed), selected.matched)
    elif complaint := selected.complaint():
        config.stash[_SUMMARY] = complaint
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        return
    if _FOLDER not in config.stash or config.getoption("collectonly"):
        return
    files = sorted(Path(config.stash[_FOLDER].name).glob("*.json"))
    if not files:
        config.stash[_SUMMARY] = "assay: no check gave results, so no report was written"
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        return
    process = subprocess.run(
        [
            checks.installation() / "bin/assay",
            "report",
            "--exit-zero",
            *files,
            *_report_flags(config),
        ],
        cwd=config.invocation_params.dir,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if process.returncode == 0:
        config.stash[_SUMMARY] = "assay: " + process.stdout.strip().rpartition("\n")[2]
    else:
        config.stash[_SUMMARY] = process.stderr.strip()
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _SUMMARY in config.stash:
        terminalreporter.write_line(config.stash[_SUMMARY])
