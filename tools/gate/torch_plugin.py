"""The benchmark's work in PyTorch, whose processes are slow to start.

The file `settings` beside it holds the share of time to add, and then `eager` or `compiled`.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found,unused-ignore]

import assay

SHARE, MODE = Path(__file__).with_name("settings").read_text().split()


def slowed(function: Callable[..., Any], *tensors: Any) -> Any:
    start = time.perf_counter()
    result = function(*tensors)
    end = time.perf_counter()
    # A wait for a core, or for a compiler, earns little delay.
    end += float(SHARE) * min(end - start, 0.005)
    while time.perf_counter() < end:
        pass
    return result


def layers(x: Any, w: Any) -> Any:
    for _ in range(4):
        x = x + torch.nn.functional.gelu(torch.nn.functional.layer_norm(x, x.shape[-1:]) @ w) / 16
    return x


@assay.op
class Layers(assay.Op):
    """A small model, for torch.compile."""

    id = "layers"
    arrays = "torch"
    default_cases = False

    def input_shapes(self, dims: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [dims, (dims[-1], dims[-1])]

    def reference(self, x: Any, w: Any) -> Any:
        return layers(x, w)


if MODE == "compiled":
    model = torch.compile(layers)

    @assay.kernel(Layers, "bench", arrays="torch")
    def _model(x: Any, w: Any) -> Any:
        return slowed(model, x, w)

else:

    @assay.kernel(assay.Relu, "bench", arrays="torch")
    def _relu(x: Any) -> Any:
        return slowed(torch.relu, x)

    @assay.kernel(assay.MatMul, "bench", arrays="torch")
    def _matmul(a: Any, b: Any) -> Any:
        return slowed(torch.matmul, a, b)
