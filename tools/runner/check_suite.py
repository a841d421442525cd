"""Fifty comparisons as a user would write them, with assay.check and with assert_close."""

from collections.abc import Callable

import pytest
import torch
from torch import Tensor
from torch.nn import functional

import assay

Function = Callable[..., Tensor]


def plain_softmax(x: Tensor) -> Tensor:
    exponentials = (x - x.amax(-1, keepdim=True)).exp()
    return exponentials / exponentials.sum(-1, keepdim=True)


def plain_rms(x: Tensor, gain: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain


# The candidate, the reference, and the shapes of their inputs for R rows of W.
PAIRS: dict[str, tuple[Function, Function, list[str]]] = {
    "softmax": (plain_softmax, lambda x: x.softmax(-1), ["RW"]),
    "rms": (plain_rms, lambda x, g: functional.rms_norm(x, g.shape, g, 1e-6), ["RW", "W"]),
    "swiglu": (lambda x, y: x * x.sigmoid() * y, lambda x, y: functional.silu(x) * y, ["RW", "RW"]),
    "linear": (lambda x, w: (w @ x.T).T, functional.linear, ["RW", "WW"]),
    "mean": (lambda x: x.sum(-1) / x.shape[-1], lambda x: x.mean(-1), ["RW"]),
}
SIZES = [(rows, width) for rows in (16, 33) for width in (32, 64, 100, 128, 256)]
every_pair = pytest.mark.parametrize(
    ("name", "rows", "width"), [(name, *size) for name in PAIRS for size in SIZES]
)


def inputs_of(name: str, rows: int, width: int) -> tuple[Tensor, ...]:
    torch.manual_seed(0)
    sizes = {"R": rows, "W": width}
    return tuple(torch.randn([sizes[axis] for axis in shape]) for shape in PAIRS[name][2])


@every_pair
def test_check(name: str, rows: int, width: int) -> None:
    candidate, reference, _ = PAIRS[name]
    assay.check(candidate, reference, inputs_of(name, rows, width))


@every_pair
def test_close(name: str, rows: int, width: int) -> None:
    candidate, reference, _ = PAIRS[name]
    inputs = inputs_of(name, rows, width)
    torch.testing.assert_close(candidate(*inputs), reference(*inputs), rtol=1e-4, atol=1e-4)
