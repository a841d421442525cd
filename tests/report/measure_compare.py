"""Prints the time and memory that `assay compare` takes for made-up files of growing size.

In the newer file, one test in ten is broken, and the order is reversed. Every report is written.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import made_up

ASSAY = Path(__file__).resolve().parents[2] / "build" / "bin" / "assay"
# A child starts with its parent's peak memory, so a small process has to start assay.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
assert status == 1, status
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:5.1f} s {used.ru_maxrss / 1024:5.0f} MiB")
"""


def write(kind: str, size: int, folder: Path) -> None:
    run = made_up.run(size)
    for name in ["old", "new"]:
        if kind == "assay":
            made_up.write(folder / name, run)
        else:
            rows = [f"{t['id']},{t['timing'].get('median_ns', 'Error')}\n" for t in run["results"]]
            (folder / name).write_text("name,time_ns\n" + "".join(rows))
        for test in run["results"][::10]:
            made_up.break_test(test)
        run["results"].reverse()


def main() -> None:
    reports = [
        word for kind in ["markdown", "junit", "csv", "html"] for word in (f"--{kind}", kind)
    ]
    for kind in ["assay", "CSV"]:
        for size in [10_000, 100_000]:
            with tempfile.TemporaryDirectory() as folder:
                write(kind, size, Path(folder))
                megabytes = (Path(folder) / "old").stat().st_size / 1e6
                print(f"{kind:5} {size:7} results, {megabytes:5.1f} MB:", end=" ", flush=True)
                command = [str(ASSAY), "compare", "old", "new", *reports]
                subprocess.run([sys.executable, "-c", MEASURE, *command], cwd=folder, check=True)


if __name__ == "__main__":
    main()
