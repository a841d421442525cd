"""A private copy of assay whose only built-in plugin is a mutated one, and which has no goldens."""

import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from backends import ToolError
from schema import SWITCH_BYTES

# Enough for any case, and it stops a mutant that asks for all the memory there is.
MEMORY_LIMIT_GIB = 4


@dataclasses.dataclass(frozen=True)
class Test:
    """What the reference check alone said about one test."""

    id: str
    verdict: str
    cause: str
    output_hash: str
    error: float  # The worst element's, as a share of its limit.

    @property
    def failed(self) -> bool:
        return self.verdict in ("FAIL", "FLAKY")


@dataclasses.dataclass(frozen=True)
class Run:
    tests: list[Test]
    switches: bytes  # As the run left them.
    seconds: float


def read_test(result: dict[str, Any]) -> Test:
    accuracy = result.get("accuracy", {})
    return Test(
        result["id"],
        accuracy.get("measured_verdict", "SKIP"),
        accuracy.get("measured_cause", "NONE"),
        accuracy.get("output_hash", ""),
        max((float(output["error"]) for output in accuracy.get("outputs", [])), default=0.0),
    )


class Product:
    """Any number of threads may run it at once."""

    def __init__(self, original: Path, folder: Path, plugin: Path, device: str) -> None:
        self.folder = folder
        self.device = device
        shutil.copytree(
            original / "lib/assay", folder / "lib/assay", ignore=shutil.ignore_patterns("plugins")
        )
        for name in ("bin", "lib/assay/plugins", "share/assay/goldens", "share/assay/skiplists"):
            (folder / name).mkdir(parents=True)
        # Links would not do: assay finds its plugins from the real path of its library.
        shutil.copy(original / "bin/assay", folder / "bin")
        shutil.copy(original / "lib/libassay.so", folder / "lib")
        shutil.copy(plugin, folder / "lib/assay/plugins")

    def call(self, arguments: Sequence[str], **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.folder / "bin/assay", *arguments, "--device", self.device],
            cwd=self.folder,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )

    def ids(self, flags: Sequence[str]) -> list[str]:
        done = self.call(["list", *flags])
        if done.returncode != 0:
            raise ToolError(f"assay list {' '.join(flags)} failed:\n{done.stderr}")
        return [line.split()[0] for line in done.stdout.splitlines() if line.count("/") >= 3]

    def check(self, ids: Sequence[str], flags: Sequence[str], switches: bytes) -> Run:
        """Runs these tests, on one core."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            switch_file, result_file = Path(scratch, "switches"), Path(scratch, "results.json")
            switch_file.write_bytes(switches.ljust(SWITCH_BYTES, b"\0"))
            arguments = ["--accuracy", "-j", "1", "--no-diagnosis", "--json", str(result_file)]
            arguments += ["--memory-limit", str(MEMORY_LIMIT_GIB), *flags]
            arguments += [word for id in ids for word in ("-k", id)]
            start = time.monotonic()
            done = self.call(arguments, ASSAY_MUTATION_SWITCHES=str(switch_file))
            seconds = time.monotonic() - start
            if not result_file.exists():
                raise ToolError(f"assay wrote no results for {ids[0]}:\n{done.stderr[-4000:]}")
            tests = [read_test(one) for one in json.loads(result_file.read_text())["results"]]
            missing = set(ids) - {test.id for test in tests}
            if missing and not any(test.failed for test in tests):
                raise ToolError(f"assay gave no result for {min(missing)}:\n{done.stderr[-4000:]}")
            return Run(tests, switch_file.read_bytes(), seconds)
