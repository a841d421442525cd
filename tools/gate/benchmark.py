"""Measures how often the speed gate is wrong, beside the rules that are in common use.

It runs for about half an hour, and the machine must be otherwise idle. Finished trials are kept
in the folder, so it can be stopped and started again.
"""

import argparse
import dataclasses
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scipy.stats import mannwhitneyu  # type: ignore[import-not-found,import-untyped,unused-ignore]
from trials import METHODS, ROOT, Bench, Trial

Test = dict[str, Any]
Rule = Callable[[Test], str]


def own_verdict(test: Test) -> str:
    return str(test["verdict"])


def fixed_rule(percent: float) -> Rule:
    def rule(test: Test) -> str:
        ratio = statistics.mean(test["new"]) / statistics.mean(test["old"])
        return "REGRESSION" if ratio > 1 + percent / 100 else "PASS"

    return rule


def u_test(test: Test) -> str:
    differs = mannwhitneyu(test["old"], test["new"], alternative="two-sided").pvalue < 0.05
    slower = statistics.median(test["new"]) > statistics.median(test["old"])
    return "REGRESSION" if differs and slower else "PASS"


RULES: list[tuple[str, str, Rule]] = [
    ("`--baseline old.so`", "paired", own_verdict),
    ("shorter kernels", "light", own_verdict),
    ("2 threads", "threaded", own_verdict),
    ("stalls", "stalls", own_verdict),
    ("`--threshold 1`", "fine", own_verdict),
    ("slow starters", "starter", own_verdict),
    ("PyTorch", "python", own_verdict),
    ("`torch.compile`", "compiled", own_verdict),
    ("`assay bisect`", "bisect", own_verdict),
    ("`--baseline old.json`", "stored", own_verdict),
    ("the peer", "peer", own_verdict),
    ("means differ by 5%", "google", fixed_rule(5)),
    ("means differ by 15%", "google", fixed_rule(15)),
    ("U test at 0.05", "google", u_test),
]


def row(name: str, rule: Rule, runs: list[dict[str, Any]]) -> str:
    cells = []
    for change in ("same", "edit", "slower"):
        verdicts = [rule(test) for run in runs if run["change"] == change for test in run["tests"]]
        cells.append(f"{verdicts.count('REGRESSION')} / {len(verdicts)}" if verdicts else "")
    verdicts = [rule(test) for run in runs for test in run["tests"]]
    cells.append(f"{verdicts.count('INCONCLUSIVE')} / {len(verdicts)}")
    seconds = statistics.median(run["seconds"] / len(run["tests"]) for run in runs)
    cells.append(f"{seconds:.2g} s")
    return f"| {name} | {'hogs' if runs[0]['hogs'] else 'quiet'} | {' | '.join(cells)} |"


def report(done: list[dict[str, Any]]) -> None:
    print(
        "| Rule | Machine | Same code: alarms | Unrelated edit: alarms | Slower: caught "
        "| Inconclusive | Time a verdict |\n|---|---|---|---|---|---|---|"
    )
    for name, method, rule in RULES:
        for hogs in (False, True):
            if runs := [run for run in done if run["method"] == method and run["hogs"] == hogs]:
                print(row(name, rule, runs))
    paired = [run for run in done if run["method"] == "paired"]
    if times := [test["ns"] for run in paired for test in run["tests"]]:
        print(f"\nKernels took {min(times) / 1e3:.1f} µs to {max(times) / 1e6:.1f} ms.")
    for method in ("paired", "threaded", "stalls", "fine", "starter", "python", "compiled"):
        runs = [run for run in done if run["method"] == method and run["change"] == "slower"]
        key = "mean_ratio" if method == "stalls" else "ratio"
        if ratios := [test[key] for run in runs for test in run["tests"]]:
            print(f"{method}: the slowdown measured {100 * (statistics.median(ratios) - 1):.1f}%.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/gate-benchmark", description=__doc__)
    parser.add_argument("--assay", type=Path, default=ROOT / "build/bin/assay")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/gate-benchmark")
    parser.add_argument("--method", choices=METHODS, action="append", help="only these trials")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no trial after this")
    parser.add_argument("--python", help="an interpreter with PyTorch, for the rows that need it")
    parser.add_argument(
        "--peer",
        help="another tool's program. It gets the old and the new library, which export GateCall "
        "of tools/gate/plugin.cc, and the tests' names. It prints PASS or REGRESSION for each.",
    )
    arguments = parser.parse_args()
    needs = {"python": arguments.python, "compiled": arguments.python, "peer": arguments.peer}

    bench = Bench(
        arguments.assay.resolve(), arguments.folder.resolve(), arguments.python, arguments.peer
    )
    log = bench.folder / "trials.jsonl"
    done = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    finished = {Trial(run["method"], run["change"], run["hogs"], run["number"]) for run in done}
    trials = [
        Trial(method, change, hogs, number)
        for method in arguments.method or METHODS
        if needs.get(method, True)
        for change, count in METHODS[method].runs.items()
        for number in range(count)
        for hogs in METHODS[method].hogs
    ]
    deadline = time.monotonic() + arguments.seconds
    for trial in sorted(trials, key=lambda trial: trial.number):
        if trial not in finished and time.monotonic() < deadline:
            print(trial, file=sys.stderr)
            done.append(dataclasses.asdict(trial) | bench.run(trial))
            with log.open("a") as file:
                file.write(json.dumps(done[-1]) + "\n")
    report(done)


if __name__ == "__main__":
    main()
