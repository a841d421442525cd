"""Runs the programs that the benchmark measures."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# A child starts with its parent's peak memory, so a small process has to start the program.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
took = time.perf_counter() - start
print(f"\\n{status} {took} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
"""


@dataclass(frozen=True)
class Ran:
    seconds: float
    mebibytes: float  # The peak of its largest process.
    output: str


@dataclass(frozen=True)
class Row:
    measure: str
    target: str
    figure: str
    met: bool


@dataclass(frozen=True)
class Machine:
    build: Path
    folder: Path  # For scratch files. Programs run in it.
    python: str  # Has PyTorch and pytest.

    def run(self, *command: object, status: int = 0, cores: int = 2) -> Ran:
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        done = subprocess.run(
            [sys.executable, "-S", "-c", _WATCH, *map(str, command)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
            check=False,
        )
        output, _, last = done.stdout.rstrip().rpartition("\n")
        if done.returncode != 0 or int(last.split()[0]) != status:
            words = " ".join(map(str, command))
            sys.exit(f"expected status {status} from {words}\n{output[-2000:]}{done.stderr}")
        return Ran(float(last.split()[1]), int(last.split()[2]) / 1024, output)

    def assay(self, *words: object, status: int = 0) -> Ran:
        return self.run(self.build / "bin" / "assay", *words, status=status)

    def rates(self, *words: object, cores: int = 2) -> Ran:
        return self.run(self.build / "tools" / "runner_rates", *words, cores=cores)

    def compile(self, source: Path, name: str, *flags: str) -> Path:
        """With the flags that the manual gives for a plugin."""
        output = self.folder / name
        usual = ["-std=c++17", "-O2", "-falign-functions=64", "-falign-loops=64"]
        compiler = os.environ.get("CXX", "c++")
        self.run(compiler, *usual, f"-I{ROOT / 'include'}", source, "-o", output, *flags)
        return output

    def together(self, commands: list[list[str]]) -> tuple[float, list[str]]:
        """The time until all have ended, and their outputs."""
        logs = [self.folder / f"{i}.log" for i in range(len(commands))]
        start = time.perf_counter()
        running = []
        for command, log in zip(commands, logs, strict=True):
            with log.open("w") as file:
                running.append(subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=file))
        statuses = [process.wait() for process in running]
        took = time.perf_counter() - start
        outputs = [log.read_text() for log in logs]
        if any(statuses):
            sys.exit("\n".join(output[-3000:] for output in outputs))
        return took, outputs

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text())
