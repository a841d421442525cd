"""Builds the benchmark's programs, and runs one comparison of a suite at a time."""

import json
import os
import random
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
TWENTY = {"relu": spread(800, 16_000, 10), "matmul": spread(30, 700, 10)}
# These are long enough for a slowdown inside the function to be nearly that of the whole call.
TORCH = {"relu": spread(40_000, 80_000, 3), "matmul": spread(4_000, 20_000, 7)}
NAMES = [*(f"relu/{64 * n}" for n in FULL["relu"]), *(f"matmul/{n}" for n in FULL["matmul"])]
COMMITS = 64


@dataclass(frozen=True)
class Method:
    """One way of comparing, and what it is tried on."""

    rows: dict[str, list[int]]
    runs: dict[str, int]  #: For each change: same, edit or slower.
    slowdown: float = 0.05
    every: int = 1  #: The slowdown falls on one call in this many.
    threads: int = 1
    threshold: float = 5
    start_ms: int = 0  #: What each process takes to load.
    hogs: tuple[bool, ...] = (False, True)


METHODS = {
    "paired": Method(FULL, {"same": 1, "edit": 1, "slower": 1}),
    "light": Method(LIGHT, {"same": 7}),
    "threaded": Method(LIGHT, {"same": 1, "slower": 1}, threads=2),
    "stalls": Method(TWENTY, {"slower": 1}, slowdown=0.1, every=50),
    "fine": Method(TWENTY, {"same": 1, "slower": 1}, slowdown=0.01, threshold=1),
    "starter": Method(LIGHT, {"same": 2, "slower": 1}, start_ms=1100),
    "python": Method(TORCH, {"same": 1, "slower": 1}),
    "compiled": Method({"layers": [256]}, {"same": 1, "slower": 1}, threads=2, hogs=(False,)),
    "bisect": Method({"matmul": [300]}, {"slower": 10}, hogs=(False,)),
    "stored": Method(LIGHT, {"same": 1, "slower": 1}),
    "google": Method(FULL, {"same": 1, "edit": 1, "slower": 1}),
    "peer": Method(FULL, {"same": 1, "edit": 1, "slower": 1}),
}


@dataclass(frozen=True)
class Trial:
    method: str
    change: str
    hogs: bool
    number: int


class Bench:
    def __init__(self, assay: Path, folder: Path, python: str | None, peer: str | None) -> None:
        self.assay = assay
        self.python = python
        self.peer = peer
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def write_suite(self, rows: dict[str, list[int]]) -> Path:
        rest = {"relu": "64", "matmul": "64x64", "layers": "256"}
        cases = [f'case {{ op: "{op}" shape: "{n}x{rest[op]}" }}' for op in rows for n in rows[op]]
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
        method, change = METHODS[trial.method], "old" if old else trial.change
        if trial.method in ("python", "compiled"):
            folder = self.folder / f"{trial.method}-{change}"
            folder.mkdir(exist_ok=True)
            mode = "compiled" if trial.method == "compiled" else "eager"
            (folder / "settings").write_text(f"{method.slowdown * (change == 'slower')} {mode}")
            return Path(shutil.copy(ROOT / "tools/gate/torch_plugin.py", folder))
        defines = {
            "edit": [f"-DEDIT={7 + 13 * trial.hogs}"],
            "slower": [f"-DSLOWDOWN={method.slowdown}", f"-DEVERY={method.every}"],
        }.get(change, [])
        defines += [f"-DSTART_MS={method.start_ms}"] if method.start_ms else []
        google = trial.method == "google"
        name = f"{change}{''.join(defines)}/{'google' if google else 'bench.so'}"
        if change == "same":
            (self.folder / name).parent.mkdir(exist_ok=True)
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
        if not results or not all("timing" in result for result in results):
            raise SystemExit(f"expected assay to time every test:\n{run.stdout}{run.stderr}")
        return results

    def run_google(self, program: Path) -> dict[str, list[float]]:
        flags = ["--benchmark_format=json", "--benchmark_repetitions=9"]
        command = [str(program), *flags, "--benchmark_min_time=0.003", *NAMES]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        times: dict[str, list[float]] = {}
        for row in json.loads(printed)["benchmarks"]:
            if row["run_type"] == "iteration":
                times.setdefault(row["run_name"], []).append(row["real_time"])
        return times

    def run_peer(self, old: Path, new: Path) -> list[dict[str, Any]]:
        command = [str(self.peer), str(old), str(new), *NAMES]
        verdicts = subprocess.run(
            command, capture_output=True, check=True, text=True
        ).stdout.split()
        return [{"id": name, "verdict": word} for name, word in zip(NAMES, verdicts, strict=True)]

    def run_bisect(self, trial: Trial, old: Path, new: Path, flags: list[str]) -> dict[str, Any]:
        """Each commit names the build that it stands for. To find the culprit counts as caught."""
        repository = self.folder / "repository"
        shutil.rmtree(repository, ignore_errors=True)
        repository.mkdir()

        def git(*words: str) -> str:
            identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
            return subprocess.check_output(["git", *identity, *words], cwd=repository, text=True)

        git("init", "--quiet")
        culprit = random.Random(trial.number).randint(1, COMMITS)
        for number in range(COMMITS + 1):
            (repository / "build").write_text(str(old if number < culprit else new))
            git("add", "build")
            git("commit", "--quiet", "--allow-empty", "-m", str(number))
        command = [str(self.assay), "bisect", f"HEAD~{COMMITS}", "HEAD"]
        command += ["--build", 'cp "$(cat build)" bench.so', "--", "--plugin", "bench.so", *flags]
        run = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=False)
        expected = git("rev-parse", f"HEAD~{COMMITS - culprit}").strip()
        found = f"{expected} is the first bad commit" in run.stdout
        verdict = "REGRESSION" if found else "PASS" if run.returncode == 0 else "INCONCLUSIVE"
        return {"verdict": verdict, "output": run.stdout + run.stderr}

    def run(self, trial: Trial) -> dict[str, Any]:
        method = METHODS[trial.method]
        old, new = self.program(trial, old=True), self.program(trial, old=False)
        flags = ["--suite", str(self.write_suite(method.rows)), "--threads", str(method.threads)]
        flags += ["--python", self.python] if self.python else []
        baseline = old
        if trial.method == "stored":
            # It is always recorded while quiet, so that the hogs come as a change of the machine.
            self.run_assay(old, "old.json", [*flags, "--time-budget", "10"])
            baseline = self.folder / "old.json"
        if trial.method == "compiled" and trial.change == "same":
            # The first compilation fills PyTorch's cache, and is not counted.
            self.run_assay(old, "old.json", [*flags, "--time-budget", "0.01"])
        with self.beside(trial.hogs):
            start = time.monotonic()
            if trial.method == "google":
                before, after = self.run_google(old), self.run_google(new)
                tests = [{"old": before[name], "new": after[name]} for name in before]
            elif trial.method == "peer":
                tests = self.run_peer(old, new)
            elif trial.method == "bisect":
                tests = [self.run_bisect(trial, old, new, flags)]
            else:
                flags += ["--baseline", str(baseline), "--threshold", str(method.threshold)]
                tests = [summarise(result) for result in self.run_assay(new, "new.json", flags)]
            return {"seconds": time.monotonic() - start, "tests": tests}


def summarise(result: dict[str, Any]) -> dict[str, Any]:
    timing = result["timing"]
    aspects = {aspect["name"]: aspect for aspect in timing["against"].get("aspects", ())}
    return {
        "id": result["id"],
        "message": result["message"],
        "pairs": len(timing["against"]["pair_ratios"]),
        "mean_ratio": aspects.get("mean", {}).get("ratio", 1),
        "verdict": result["verdict"],
        "ns": timing["median_ns"],
        "ratio": timing.get("ratio", 1),
    }
