"""Activations and arithmetic."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import backend


@backend(assay.Gelu)
def gelu(x: Tensor, tanh_form: bool) -> Tensor:
    return functional.gelu(x, approximate="tanh" if tanh_form else "none")


def add_unary(op: type[assay.Op], function: Callable[[Tensor], Tensor]) -> None:
    @backend(op)
    def unary(x: Tensor) -> Tensor:
        return function(x)


add_unary(assay.Relu, torch.relu)
add_unary(assay.Silu, functional.silu)
add_unary(assay.HardSwish, functional.hardswish)


def add_writing(op: type[assay.Op], function: Callable[..., Tensor], **options: object) -> None:
    @backend(op)
    def unary(x: Tensor, y: Tensor) -> None:
        function(x, out=y, **options)


add_writing(assay.Sigmoid, torch.sigmoid)
add_writing(assay.Tanh, torch.tanh)


def add_binary(op: type[assay.Op], function: Callable[..., Tensor]) -> None:
    @backend(op)
    def binary(a: Tensor, b: Tensor, y: Tensor) -> None:
        function(a, b, out=y)


add_binary(assay.Add, torch.add)
add_binary(assay.Sub, torch.sub)
add_binary(assay.Mul, torch.mul)
add_binary(assay.Div, torch.div)


@backend(assay.HardSigmoid)
def hard_sigmoid(x: Tensor, alpha: float, beta: float) -> Tensor:
    if beta == 0.5 and math.isclose(alpha, 1 / 6, rel_tol=2**-23):
        return functional.hardsigmoid(x)
    return (alpha * x.float()).add_(beta).clamp_(0, 1).to(x.dtype)


@backend(assay.SwiGlu)
def swiglu(gate: Tensor, up: Tensor, y: Tensor) -> None:
    torch.mul(functional.silu(gate), up, out=y)


@backend(assay.SwiGluBackward)
def swiglu_backward(gate: Tensor, up: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    return torch.ops.aten.silu_backward(dy * up, gate), dy * functional.silu(gate)
