"""Builds the benchmark's programs, and runs one comparison of 100 tests at a time."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ["-std=c++17", "-O3", "-falign-functions=64", "-falign-loops=64"]
TESTS = 100


@dataclass(frozen=True)
class Trial:
    method: str  # paired, threaded, stored or google
    change: str  # same, edit or slower
    hogs: bool
    number: int


def spread(least: int, most: int, count: int) -> list[int]:
    """Distinct sizes, evenly in logarithm."""
    sizes = [least]
    for i in range(1, count):
        sizes.append(max(round(least * (most / least) ** (i / (count - 1))), sizes[-1] + 1))
    return sizes


# Rows of 64 that take from 1 microsecond to 0.5 milliseconds on one core at 3 GHz, and then about 3
# and 10 milliseconds. The light suite ends at 0.2.
FULL = {
    "relu": [*spread(80, 35_000, 48), 130_000, 380_000],
    "matmul": [*spread(3, 1_700, 48), 10_000, 35_000],
}
LIGHT = {"relu": spread(80, 16_000, 50), "matmul": spread(3, 700, 50)}


class Bench:
    def __init__(self, assay: Path, folder: Path) -> None:
        self.assay = assay
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def write_suite(self, rows: dict[str, list[int]]) -> Path:
        cases = [f'case {{ op: "relu" shape: "{count}x64" }}' for count in rows["relu"]]
        cases += [f'case {{ op: "matmul" shape: "{count}x64x64" }}' for count in rows["matmul"]]
        suite = self.folder / "suite.txtpb"
        suite.write_text("\n".join(cases) + "\n")
        return suite

    def build(self, source: str, name: str, flags: list[str]) -> Path:
        output = self.folder / name
        if not output.exists():
            output.parent.mkdir(exist_ok=True)
            include = [f"-I{ROOT}", f"-I{ROOT / 'include'}"]
            compiler = os.environ.get("CXX", "c++")
            path = ROOT / "tools" / "gate" / source
            subprocess.run([compiler, *FLAGS, *include, path, "-o", output, *flags], check=True)
        return output

    def program(self, trial: Trial, old: bool) -> Path:
        change = "old" if old else trial.change
        size = 7 + 13 * trial.number
        defines = {"edit": [f"-DEDIT={size}"], "slower": ["-DSLOWDOWN=0.05"]}.get(change, [])
        google = trial.method == "google"
        name = f"{change}{size if change == 'edit' else ''}/{'google' if google else 'bench.so'}"
        if change == "same":
            (self.folder / change).mkdir(exist_ok=True)
            return Path(shutil.copy(self.program(trial, old=True), self.folder / name))
        if google:
            return self.build("google.cc", name, [*defines, "-lbenchmark"])
        return self.build("plugin.cc", name, [*defines, "-shared", "-fPIC"])

    @contextmanager
    def beside(self, hogs: bool) -> Iterator[None]:
        hog = self.build("hog.cc", "hog", [])
        running = [subprocess.Popen([hog]) for _ in range(2 if hogs else 0)]
        try:
            yield
        finally:
            for process in running:
                process.kill()
                process.wait()

    def run_assay(self, plugin: Path, name: str, flags: list[str]) -> list[dict[str, Any]]:
        file = self.folder / name
        file.unlink(missing_ok=True)
        command = [str(self.assay), "--performance", "--plugin", str(plugin), "--json", str(file)]
        command += flags
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        results: list[dict[str, Any]] = []
        if run.returncode in (0, 1):
            results = json.loads(file.read_text())["results"]
        if sum("timing" in result for result in results) != TESTS:
            raise SystemExit(f"expected {TESTS} timed tests from assay:\n{run.stdout}{run.stderr}")
        return results

    def run_google(self, program: Path) -> dict[str, list[float]]:
        names = [f"relu/{64 * rows}" for rows in FULL["relu"]]
        names += [f"matmul/{rows}" for rows in FULL["matmul"]]
        flags = ["--benchmark_format=json", "--benchmark_repetitions=9"]
        command = [str(program), *flags, "--benchmark_min_time=0.003", *names]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        times: dict[str, list[float]] = {}
        for row in json.loads(printed)["benchmarks"]:
            if row["run_type"] == "iteration":
                times.setdefault(row["run_name"], []).append(row["real_time"])
        return times

    def run(self, trial: Trial) -> dict[str, Any]:
        old, new = self.program(trial, old=True), self.program(trial, old=False)
        suite = self.write_suite(FULL if trial.method == "paired" else LIGHT)
        flags = ["--suite", str(suite), "--threads", "2" if trial.method == "threaded" else "1"]
        baseline = old
        if trial.method == "stored":
            # It is always recorded while quiet, so that the hogs come as a change of the machine.
            self.run_assay(old, "old.json", [*flags, "--time-budget", "10"])
            baseline = self.folder / "old.json"
        with self.beside(trial.hogs):
            start = time.monotonic()
            if trial.method == "google":
                before, after = self.run_google(old), self.run_google(new)
                tests = [{"old": before[name], "new": after[name]} for name in before]
            else:
                results = self.run_assay(new, "new.json", [*flags, "--baseline", str(baseline)])
                tests = [summarise(result) for result in results]
            return {"seconds": time.monotonic() - start, "tests": tests}


def summarise(result: dict[str, Any]) -> dict[str, Any]:
    timing = result["timing"]
    return {
        "id": result["id"],
        "verdict": result["verdict"],
        "ns": timing["median_ns"],
        "ratio": timing.get("ratio", 1),
    }
