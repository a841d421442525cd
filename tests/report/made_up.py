"""Result files of any size, for checks and measurements that need more tests than a run has."""

import json
import random
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def result(number: int, chance: random.Random) -> Json:
    """A timed test that passed. There are ten kernels for a case, and a hundred cases for an op."""
    op, kernel, case = f"op{number // 1000}", f"k{number % 10}", f"{number // 10 % 100 + 1}x768"
    name = f"{op}/{kernel}/f32/{case}"
    median = 1000.0 + number
    return {
        "id": name,
        "op": op,
        "kernel": kernel,
        "dtype": "f32",
        "case_name": case,
        "device": "cpu",
        "verdict": "PASS",
        "repro": f"assay --performance -k {name}",
        "accuracy": {
            "verdict": "PASS",
            "outputs": [{"name": "y", "elements": 768, "error": 0.2, "error_level": 0.4}],
        },
        "timing": {
            "verdict": "PASS",
            "median_ns": median,
            "samples_ns": [round(median * chance.gauss(1, 0.01), 1) for _ in range(30)],
        },
    }


def break_test(test: Json) -> None:
    """Makes it wrong in its last columns."""
    failure = {"verdict": "FAIL", "cause": "MISMATCH"}
    test.update(failure, fails_run=True, message="y: 96 of 768 elements are wrong", timing={})
    test["accuracy"].update(failure)
    lines = ["0" * 60 + "5555"] * 32
    test["accuracy"]["outputs"][0]["error_map"] = {"rows": 64, "columns": 768, "lines": lines}


def run(size: int, model: str = "Acme 1") -> Json:
    chance = random.Random(size)
    return {
        "schema_version": 1,
        "environments": [{"device": "cpu", "model": model}],
        "results": [result(number, chance) for number in range(size)],
    }


def write(path: Path, results: Json) -> str:
    path.write_text(json.dumps(results))
    return str(path)
