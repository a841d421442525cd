"""Reductions and pools."""

import math

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import backend
from assay._torch.elementwise import add_unary, add_writing
from assay.ops import PoolOp

add_unary(assay.GlobalAveragePool, lambda x: functional.adaptive_avg_pool2d(x, 1))
add_unary(assay.GlobalMaxPool, lambda x: torch.amax(x, (2, 3), keepdim=True))
add_writing(assay.ReduceSum, torch.sum, dim=-1, keepdim=True)
add_writing(assay.ReduceMean, torch.mean, dim=-1, keepdim=True)
add_writing(assay.ReduceMax, torch.amax, dim=-1, keepdim=True)
add_writing(assay.ReduceMin, torch.amin, dim=-1, keepdim=True)


def has_plain_padding(op: PoolOp) -> bool:
    """PyTorch's pools pad both sides alike, by at most half a window."""
    small = all(2 * pad <= side for pad, side in zip(op.pads[:2], op.window, strict=True))
    return small and op.pads[:2] == op.pads[2:]


def windows(op: PoolOp, x: Tensor, shape: assay.Shape, padding: float, overhang: float) -> Tensor:
    """The taps of each element of an output of `shape`, along two more axes."""
    top, left, bottom, right = op.pads
    x = functional.pad(x, (left, right, top, bottom), value=padding)
    x = functional.pad(x, (0, op.strides[1], 0, op.strides[0]), value=overhang)
    for axis in (0, 1):
        span = (op.window[axis] - 1) * op.dilations[axis] + 1
        x = x.unfold(2 + axis, span, op.strides[axis])
    return x[:, :, : shape[2], : shape[3], :: op.dilations[0], :: op.dilations[1]]


@backend(assay.MaxPool)
def max_pool(op: assay.MaxPool, x: Tensor, context: assay.Context) -> Tensor:
    if not has_plain_padding(op):
        return windows(op, x, context.shapes["y"], -math.inf, -math.inf).amax((4, 5))
    pooled: Tensor = functional.max_pool2d(
        x, op.window, op.strides, op.pads[:2], op.dilations, op.ceil_mode
    )
    return pooled


@backend(assay.AveragePool)
def average_pool(op: assay.AveragePool, x: Tensor, context: assay.Context) -> Tensor:
    if has_plain_padding(op) and op.dilations == (1, 1):
        return functional.avg_pool2d(
            x, op.window, op.strides, op.pads[:2], op.ceil_mode, op.count_include_pad
        )
    shape = context.shapes["y"]
    ones = torch.ones(1, 1, *x.shape[2:], device=x.device)
    counts = windows(op, ones, shape, float(op.count_include_pad), 0).sum((4, 5))
    return (windows(op, x.float(), shape, 0, 0).sum((4, 5)) / counts).to(x.dtype)
