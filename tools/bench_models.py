#!/usr/bin/env python3
"""Times the built-in models in assay and in ONNX Runtime, on the same cores and threads.

ONNX Runtime runs just before and just after assay, with all of its optimisations, and the faster
of its two medians counts. The exit status is 1 if a model misses its target.

Needs: pip install numpy onnx onnxruntime
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
# Each model's shape, and the most that assay's time may be over ONNX Runtime's.
TARGETS = {
    "bert_base": ("1x128", 1.5),
    "t5_small": ("1x128", 1.5),
    "resnet50": ("1", 2.0),
    "mobilenet_v3_large": ("1", 3.0),
}


def with_weights(name: str, random: np.random.Generator) -> onnx.ModelProto:
    """The graph, with initializers in place of the nodes that assay fills from its seed."""
    model = onnx.load(ROOT / "models" / f"{name}.onnx")
    for node in [node for node in model.graph.node if node.op_type == "RandomNormal"]:
        given = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        values = random.standard_normal(given["shape"], dtype=np.float32)
        values = values * given.get("scale", 1.0) + given.get("mean", 0.0)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, node.output[0]))
        model.graph.node.remove(node)
    return model


def make_inputs(session: Any, shape: str, random: np.random.Generator) -> dict[str, Any]:
    sizes = dict(zip(("batch", "sequence"), map(int, shape.split("x")), strict=False))
    inputs: dict[str, Any] = {}
    for item in session.get_inputs():
        dims = [sizes.get(dim, dim) for dim in item.shape]
        if item.type == "tensor(float)":
            inputs[item.name] = random.standard_normal(dims, dtype=np.float32)
        elif item.name.endswith("input_ids"):
            inputs[item.name] = random.integers(0, 30000, dims)
        else:
            inputs[item.name] = np.ones(dims, dtype=np.int64)
    return inputs


def time_runtime(model: bytes, shape: str, threads: int, seconds: float) -> float:
    """The median, in milliseconds. Its threads end with the session."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = make_inputs(session, shape, np.random.default_rng(0))
    session.run(None, inputs)
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) < seconds:
        start = time.perf_counter()
        session.run(None, inputs)
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def time_assay(program: Path, name: str, shape: str, threads: int) -> float:
    command = [str(program), "--performance", "--model", name, "--shape", shape, "--json", "-"]
    command += ["--backend", "fused+onednn", "--dtype", "f32", "--device", "cpu"]
    command += ["--time-budget", "6"]
    run = subprocess.run([*command, "--threads", str(threads)], stdout=subprocess.PIPE, check=False)
    if run.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {run.returncode}")
    return float(json.loads(run.stdout)["results"][0]["timing"]["median_ns"]) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=TARGETS, help="by default all")
    parser.add_argument("--assay", type=Path, default=ROOT / "build/bin/assay")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.5, help="for each ONNX Runtime median")
    flags = parser.parse_args()

    lines = [f"ONNX Runtime {onnxruntime.__version__}, {flags.threads} threads, f32"]
    missed = False
    for name in flags.model or TARGETS:
        shape, target = TARGETS[name]
        model = with_weights(name, np.random.default_rng(0)).SerializeToString()
        before = time_runtime(model, shape, flags.threads, flags.seconds)
        ours = time_assay(flags.assay, name, shape, flags.threads)
        theirs = min(before, time_runtime(model, shape, flags.threads, flags.seconds))
        missed |= ours > target * theirs
        lines.append(
            f"{name:20} {shape:6} assay {ours:7.1f} ms   ONNX Runtime {theirs:7.1f} ms"
            f"   ratio {ours / theirs:.2f}, at most {target}"
        )
    print("\n".join(lines))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
