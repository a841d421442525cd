#!/usr/bin/env python3
"""Measures assay.check on KernelBench's problems, beside torch.allclose. See docs/tracing.md.

Each problem is checked at its reduced sizes, against right candidates and against itself with a
planted fault. A fault counts only if it changes the result's bits on some input.
"""

import argparse
import collections
import copy
import itertools
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import assay
from assay._check import problem

DTYPES = ("f32", "bf16")
TOLERANCES = {"f32": 1e-4, "bf16": 1e-2}  # KernelBench's own, for both atol and rtol.
SCALE_ERRORS = {"f32": 1 + 1e-4, "bf16": 1 + 2**-6}
Forward = Callable[..., Any]


def changing_input(change: Callable[[Any], Any]) -> Forward:
    return lambda model, x, *rest: model(change(x), *rest)


def without_last_column(x: Any) -> Any:
    x = x.clone()
    x[..., -1] = 0
    return x


def in_single(model: Any, *inputs: Any) -> Any:
    """As a fused kernel does: all steps in f32, and one rounding at the end."""
    wide = [x.float() if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs]
    single = copy.deepcopy(model).float()
    result = single(*wide)
    model.load_state_dict(single.state_dict())  # For the running statistics.
    return result.to(inputs[0].dtype) if result.is_floating_point() else result


def candidates(dtype: str) -> dict[str, Forward]:
    def scaled(model: Any, *inputs: Any) -> Any:
        result = model(*inputs)
        return (result.double() * SCALE_ERRORS[dtype]).to(result.dtype)

    common = {
        "right: eager": lambda model, *inputs: model(*inputs),
        "right: compiled": lambda model, *inputs: torch.compile(model)(*inputs),
        "fault: scale": scaled,
        "fault: last column": changing_input(without_last_column),
    }
    if dtype == "f32":
        return common | {"fault: f16 inputs": changing_input(lambda x: x.half().float())}
    return common | {"right: fused": in_single}


class Candidate(torch.nn.Module):
    def __init__(self, model: Any, forward: Forward) -> None:
        super().__init__()
        self.model, self.call = copy.deepcopy(model), forward

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.model, *inputs)


def measure(file: Path, dtype: str, wanted: Callable[[str], bool]) -> list[dict[str, Any]]:
    _, (_, variables) = itertools.islice(problem.read_problem(file, whole=False), 2)
    model, inputs = problem.instance(variables, variables["Model"], problem.Settings(dtype=dtype))
    signed = [
        torch.randn_like(x) if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs
    ]
    try:
        copy.deepcopy(model)(*inputs)
    except NotImplementedError as error:
        print(f"{file.stem} cannot run in {dtype} here: {error}")
        return []
    rows = []
    for kind, forward in candidates(dtype).items():
        if not wanted(kind):
            continue
        candidate = Candidate(model, forward)
        pairs = [(copy.deepcopy(model)(*each), candidate(*each)) for each in (inputs, signed)]
        if kind.startswith("fault") and all(a.nan_to_num().equal(b.nan_to_num()) for a, b in pairs):
            continue
        tolerance = TOLERANCES[dtype]
        row = {"problem": file.stem, "dtype": dtype, "kind": kind, "assay": "pass"}
        row["allclose"] = "pass" if torch.allclose(*pairs[0], tolerance, tolerance) else "fail"
        start = time.monotonic()
        try:
            assay.check(Candidate(model, forward), model, inputs, flags="--max-failures 1")
        except assay.CheckFailed as error:
            row["assay"] = "unchecked" if isinstance(error, assay.Unchecked) else "fail"
            row["message"] = str(error)
        rows.append(row | {"seconds": time.monotonic() - start})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", type=Path, help="KernelBench's files")
    parser.add_argument("--kinds", default="", help="only the candidates whose name has this")
    parser.add_argument("--compile-every", type=int, default=10, metavar="N")
    parser.add_argument("--log", type=Path, default=Path("kernelbench.jsonl"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    counts: dict[tuple[str, str], collections.Counter[str]] = {}
    with options.log.open("w") as log:
        for number, file in enumerate(options.problems):
            compiles = options.compile_every > 0 and number % options.compile_every == 0

            def wanted(kind: str, compiles: bool = compiles) -> bool:
                return options.kinds in kind and (compiles or "compiled" not in kind)

            torch.compiler.reset()
            for row in (row for dtype in DTYPES for row in measure(file, dtype, wanted)):
                print(json.dumps(row), file=log, flush=True)
                count = counts.setdefault((row["kind"], row["dtype"]), collections.Counter())
                count.update(["all", f"assay {row['assay']}", f"allclose {row['allclose']}"])
    print(f"{'':26}tried  assay fails  unchecked  allclose fails")
    for (kind, dtype), count in sorted(counts.items()):
        columns = (
            count["all"],
            count["assay fail"],
            count["assay unchecked"],
            count["allclose fail"],
        )
        print(f"{kind:20}{dtype:6}{{:5}}{{:13}}{{:11}}{{:16}}".format(*columns))


if __name__ == "__main__":
    main()
