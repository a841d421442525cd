"""Measures the runner's own speed on two cores, and prints the figures of docs/performance.md.

All rows take about eight minutes, and the machine must be otherwise idle. The exit status is 1 if a
target is missed.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from growth import growth, results
from machine import HERE, ROOT, Machine, Ran, Row

DEFAULT_RUN = ["--accuracy", "--device", "cpu"]
LISTED_RUN = [*DEFAULT_RUN, "--case-set", "1"]
PLUGIN = ["-shared", "-fPIC"]


def default_run(machine: Machine) -> Ran:
    return machine.assay(*DEFAULT_RUN, "-j", 2)


def tests_run(ran: Ran) -> int:
    summary = ran.output.strip().splitlines()[-1]
    return sum(map(int, re.findall(r"(\d+) (?:passed|failed as listed)", summary)))


def default(machine: Machine) -> Iterator[Row]:
    ran = default_run(machine)
    figure = f"{ran.seconds:.1f} s for {tests_run(ran):,} tests"
    yield Row("`--accuracy` on all CPU kernels", "under 30 s", figure, ran.seconds < 30)


def scaling(machine: Machine) -> Iterator[Row]:
    turns = [[machine.assay(*LISTED_RUN, "-j", j).seconds for j in (1, 2)] for _ in range(3)]
    one, two = map(min, zip(*turns, strict=True))
    ratio = one / two
    figure = f"{ratio:.2f}× ({one:.1f} s with `-j 1`)"
    yield Row("`-j 2` against `-j 1`, on case set 1", "at least 1.7×", figure, ratio >= 1.7)


def attribute(fields: dict[str, Any]) -> Any:
    if "integers" in fields:
        return [int(size) for size in fields["integers"]["dims"]]
    return int(fields["integer"]) if "integer" in fields else fields.get("flag", fields.get("real"))


def standard_cases(machine: Machine) -> dict[str, Any]:
    cases = {}
    for op, case in map(json.loads, machine.rates("cases").output.splitlines()):
        present = [operand for operand in case["operands"] if operand.get("present")]
        cases[f"{op}/{case['name']}"] = {
            "attributes": {item["name"]: attribute(item) for item in case.get("attributes", [])},
            "shapes": {o["name"]: [int(size) for size in o.get("dims", [])] for o in present},
        }
    return cases


def against_pytest(machine: Machine) -> Iterator[Row]:
    machine.assay(*LISTED_RUN, "--json", "default.json")
    cases = standard_cases(machine)
    jobs: dict[tuple[str, str, str], list[str]] = {}
    for result in machine.read("default.json")["results"]:
        op, _, dtype, name = result["id"].split("/")
        if result["verdict"] != "SKIP" and f"{op}/{name}" in cases:
            jobs.setdefault((op, name, dtype), []).append(result["id"])
    commands = []
    for part in range(2):
        tests = [test for job in list(jobs.values())[part::2] for test in job]
        (machine.folder / f"{part}.plan").write_text(json.dumps({"cases": cases, "tests": tests}))
        variables = [f"SUITE_PLAN={part}.plan", f"PYTHONPATH={ROOT / 'python'}"]
        variables += ["PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "OMP_NUM_THREADS=1"]
        flags = ["-q", "-p", "no:cacheprovider", "--tb=line", str(HERE / "torch_suite.py")]
        commands.append(["env", *variables, machine.python, "-B", "-m", "pytest", *flags])
    seconds, _ = machine.together(commands)
    ours = machine.assay(*LISTED_RUN, "-j", 2)
    ratio = seconds / ours.seconds
    figure = (
        f"{ratio:.1f}×: {ours.seconds:.1f} s for {tests_run(ours):,} tests, "
        f"against {seconds:.1f} s for {sum(map(len, jobs.values())):,}"
    )
    yield Row("case set 1 against pytest and PyTorch", "at least 4×", figure, ratio >= 4)


def checks(machine: Machine) -> Iterator[Row]:
    pytest = ["env", f"PYTHONPATH={machine.build / 'share/assay/python'}", machine.python, "-B"]
    pytest += ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "assay.pytest_plugin"]
    suite = HERE / "check_suite.py"
    close = machine.run(*pytest, f"{suite}::test_close").seconds
    ours = machine.run(*pytest, f"{suite}::test_check", "--assay-json", "checks.json").seconds
    cases = sum(result["verdict"] == "PASS" for result in machine.read("checks.json")["results"])
    for name, seconds, count in [("assert_close", close, 50), ("assay.check", ours, cases)]:
        figure = f"{seconds:.1f} s for {count} cases, {1000 * seconds / count:.0f} ms each"
        yield Row(f"a pytest file of 50 `{name}` calls", "none", figure, True)


def median_seconds(machine: Machine, times: int, *words: object) -> float:
    return statistics.median(machine.assay(*words).seconds for _ in range(times))


def one_kernel(machine: Machine) -> Iterator[Row]:
    plugin = machine.compile(ROOT / "examples" / "rms_norm.cc", "acme.so", *PLUGIN)
    seconds = median_seconds(machine, 3, "--accuracy", "--plugin", plugin)
    yield Row(
        "`examples/rms_norm.cc` on all its cases", "under 2 s", f"{seconds:.2f} s", seconds < 2
    )
    seconds = median_seconds(machine, 5, "--accuracy", "--quick", "--plugin", plugin)
    yield Row("the same with `--quick`", "under 0.3 s", f"{seconds:.2f} s", seconds < 0.3)
    ops = {test.split("/")[0] for test in machine.assay("list").output.splitlines()}
    seconds, op = max(
        (machine.assay("--accuracy", "-k", f"{op}/eigen/f32/*").seconds, op) for op in ops
    )
    figure = f"{seconds:.2f} s (`{op}`)"
    yield Row("the slowest f32 `eigen` kernel on all its cases", "under 2 s", figure, seconds < 2)


def start(machine: Machine) -> Iterator[Row]:
    cuda = (machine.build / "lib/assay/plugins/cuda.so").exists()
    small = ["--accuracy", "-k", "rms_norm/eigen/f32/33x768-offset"]
    for name, words in [("`assay list`", ["list"]), ("one small test", small)]:
        took = 1000 * median_seconds(machine, 11, *words)
        measure = name + (", in a CUDA build" if cuda else "")
        yield Row(measure, "under 100 ms", f"{took:.0f} ms", took < 100)


def reference(machine: Machine) -> Iterator[Row]:
    cases = [("matmul", "2048x2048x2048"), ("conv", "4x256x56x56x256x3x3-pads=1x1x1x1")]
    cases += [("attention", "1x8x8x2048x2048x128"), ("attention", "1x8x8x2048x2048x64")]
    for op, name in cases:
        shape = name.split("-")[0]
        rival = [machine.python, HERE / "torch_reference.py", op, shape]
        one = json.loads(machine.rates("reference", op, "f32", name, cores=1).output)
        times = [math.inf, math.inf]
        # In turns, so that a busy spell does not fall on one side alone.
        for _ in range(3):
            two = json.loads(machine.rates("reference", op, "f32", name).output)
            times = [
                min(times[0], two["seconds"]),
                min(times[1], float(machine.run(*rival).output)),
            ]
        ratio, same = times[1] / times[0], two["bits"] == one["bits"]
        speeds = [f"{one['flops'] / seconds / 1e9:.0f}" for seconds in times]
        bits = "same" if same else "other"
        figure = f"{ratio:.2f}× ({' against '.join(speeds)} GFLOP/s); {bits} bits on one thread"
        yield Row(
            f"reference for `{op}` {shape}", "0.7× PyTorch's fp64", figure, ratio >= 0.7 and same
        )


def production(machine: Machine) -> Iterator[Row]:
    tokens = "1x32x8x32000x32000x128"
    cases = [("matmul", "8192x8192x8192"), ("attention", tokens)]
    cases.append(("attention", f"{tokens}-causal-heads_inside-lse"))
    for op, name in cases:
        ran = machine.rates("sampled", op, "bf16", name)
        facts = json.loads(ran.output)
        figure = (
            f"{facts['seconds']:.1f} s, {ran.mebibytes / 1024:.1f} GiB, "
            f"{facts['rows']:,} of {facts['of']:,} rows"
        )
        yield Row(
            f"inputs and reference for `{op}` {name}", "under 5 s", figure, facts["seconds"] < 5
        )


def rates(machine: Machine) -> Iterator[Row]:
    for what, name in [("inputs", "making inputs"), ("compare", "comparing outputs")]:
        for dtype in ["f32", "f16", "bf16"]:
            facts = json.loads(machine.rates(what, "rms_norm", dtype, "512x4096", cores=1).output)
            rate = facts["bytes"] / facts["seconds"] / 1e9
            yield Row(f"{name} in {dtype}, one core", "over 1 GB/s", f"{rate:.2f} GB/s", rate > 1)


def harness(machine: Machine) -> Iterator[Row]:
    google = machine.compile(HERE / "empty.cc", "google", "-DGOOGLE", "-lbenchmark", "-pthread")
    report = json.loads(machine.run(google, "--benchmark_format=json").output)
    theirs = report["benchmarks"][0]["real_time"]
    plugin = machine.compile(HERE / "empty.cc", "empty.so", *PLUGIN)
    # The second shape is there because a kernel that computes nothing at all fails.
    only = ["-k", "relu/empty/*", "--shape", "0x8", "--shape", "1x1"]
    machine.assay("--performance", "--plugin", plugin, *only, "--json", "empty.json")
    timed = {result["id"]: result for result in machine.read("empty.json")["results"]}
    ours = timed["relu/empty/f32/0x8"]["timing"]["median_ns"]
    figure = f"{ours:.1f} ns against {theirs:.1f} ns"
    yield Row("time of an empty kernel", "Google Benchmark's + 5 ns", figure, ours <= theirs + 5)


ROWS: dict[str, Callable[[Machine], Iterator[Row]]] = {
    "default": default,
    "pytest": against_pytest,
    "checks": checks,
    "scaling": scaling,
    "kernel": one_kernel,
    "start": start,
    "reference": reference,
    "production": production,
    "rates": rates,
    "harness": harness,
    "growth": growth,
    "results": results,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/runner-benchmark", description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="only these rows")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--python", default="python3", help="an interpreter with PyTorch and pytest"
    )
    arguments = parser.parse_args()
    names = arguments.row or list(ROWS)
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        parser.error("expected two cores, found one")
    os.sched_setaffinity(0, cores)

    met = True
    with tempfile.TemporaryDirectory() as folder:
        python = os.path.abspath(arguments.python) if "/" in arguments.python else arguments.python
        machine = Machine(arguments.build.resolve(), Path(folder), python)
        probe = [python, "-c", "import pytest, torch"]
        if {"pytest", "checks", "reference"} & set(names) and subprocess.run(
            ["env", *probe]
        ).returncode != 0:
            parser.error(f"{python} lacks PyTorch or pytest; name another with --python")
        print("| Measure | Target | Measured | Met |\n|---|---|---|---|")
        for name in names:
            for row in ROWS[name](machine):
                cells = [row.measure, row.target, row.figure, "yes" if row.met else "**no**"]
                print(f"| {' | '.join(cells)} |", flush=True)
                met = met and row.met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
