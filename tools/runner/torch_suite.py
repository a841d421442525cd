"""assay's default cases as a pytest suite with a PyTorch fp64 reference and assert_close.

It is written to be fast. The kernels of a case share its inputs and its reference, each process
has one thread and its own cases, and no test is run twice or with other strides or threads. Every
kernel is PyTorch's in f32 and a rounding, as most of the built-in ones are, because PyTorch's own
16-bit products are slow on many CPUs.
"""

import functools
import json
import os
from pathlib import Path
from typing import Any

import pytest
import torch

import assay
from assay import _registry
from assay._kernel import Kernel

with _registry.collecting() as registered:
    __import__("assay.torch_kernels")
KERNELS = {kernel.op.id: kernel for kernel in registered if isinstance(kernel, Kernel)}

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
TOLERANCES = {"f32": 1e-3, "f16": 1e-2, "bf16": 5e-2}
# The benchmark writes this: each case by "op/case", and the ids of this process's tests.
PLAN = json.loads(Path(os.environ["SUITE_PLAN"]).read_text())

torch.set_num_threads(1)
Tensors = dict[str, torch.Tensor]


class Problem:
    def __init__(self, op: str, name: str, dtype: str) -> None:
        case = PLAN["cases"][f"{op}/{name}"]
        self.kernel = KERNELS[op]
        self.attributes = case["attributes"]
        self.shapes = {name: tuple(dims) for name, dims in case["shapes"].items()}
        self.inputs: Tensors = {}
        self.outputs = []
        torch.manual_seed(0)
        for operand in self.kernel.op.operands:
            if (shape := self.shapes.get(operand.name)) is None:
                continue
            if isinstance(operand, assay.Output):
                self.outputs.append(operand.name)
            elif operand.name == "indices":
                self.inputs[operand.name] = torch.randint(self.shapes["table"][0], shape)
            else:
                values = torch.randn(shape) if operand.fill == "signed" else torch.rand(shape) + 0.5
                self.inputs[operand.name] = values.to(DTYPES[dtype])
        self.expected = self.compute(torch.float64)

    def compute(self, dtype: torch.dtype) -> Tensors:
        given: dict[str, Any] = {
            name: tensor.to(dtype) if tensor.is_floating_point() else tensor
            for name, tensor in self.inputs.items()
        }
        for name in self.outputs:
            if name not in self.kernel.returns:
                own = torch.float32 if name == "lse" else dtype
                given[name] = torch.empty(self.shapes[name], dtype=own)
        given |= self.attributes
        given["op"] = self.kernel.op(**self.attributes)
        given["context"] = assay.Context(1, 0, self.shapes, assay.Traits())
        returned = self.kernel.target(**{p: given[p] for p in self.kernel.parameters if p in given})
        given |= dict.fromkeys(self.kernel.returns, returned)
        return {name: given[name] for name in self.outputs}


problem = functools.lru_cache(maxsize=1)(Problem)


@pytest.mark.parametrize("test", PLAN["tests"])
def test_kernel(test: str) -> None:
    op, _, dtype, name = test.split("/")
    solved = problem(op, name, dtype)
    for output, got in solved.compute(torch.float32).items():
        torch.testing.assert_close(
            got.to(DTYPES[dtype]),
            solved.expected[output],
            rtol=TOLERANCES[dtype],
            atol=TOLERANCES[dtype],
            check_dtype=False,
            equal_nan=True,
        )
