"""The examples pass all their cases, and fail with one piece of their text replaced."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("example", "right", "wrong"),
    [
        ("rms_norm.py", "axis=-1, keepdims=True) + epsilon)", "axis=-1, keepdims=True) + 1e-6)"),
        ("new_op.py", "np.float32(1 / cap)", "np.float16(1 / cap)"),
    ],
)
def test_example_passes_and_its_faulty_twin_fails(project, example, right, wrong):
    text = (project.source / "examples" / example).read_text()
    project.write("right.py", text)
    outcome = project.run("--accuracy --plugin right.py")
    assert outcome.status == 0, outcome.text
    assert outcome.verdicts() == {"PASS"}
    assert len(outcome.results) > 100

    assert right in text
    project.write("wrong.py", text.replace(right, wrong))
    outcome = project.run("--accuracy --plugin wrong.py --dtype f32 -k '*/acme*/9x37*'")
    assert outcome.status == 1, outcome.text
    assert outcome.only("*/9x37-tiny")["cause"] == "MISMATCH"


COMPILE_TRITON = """
import runpy, sys, triton
from triton.backends.compiler import GPUTarget
from assay import _registry

with _registry.collecting():
    kernel = runpy.run_path(sys.argv[1])["normalise_row"]
types = ["*bf16", "*bf16", "*bf16", "i32", "fp32", "constexpr"]
source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types)), {"block": 1024})
print(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"])
"""


def test_triton_example_compiles_for_a_gpu(project, tmp_path, monkeypatch):
    """The compiler refuses some code that the interpreter takes."""
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    example = project.source / "examples/rms_norm_triton.py"
    ptx = subprocess.check_output([sys.executable, "-c", COMPILE_TRITON, example], text=True)
    assert ".entry normalise_row" in ptx
