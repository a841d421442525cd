"""Norms and softmax, and their gradients."""

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import backend
from assay._torch.tensors import gradients, wide, wide_on_cpus


@backend(assay.RmsNorm)
def rms_norm(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain, epsilon)


@backend(assay.AddRmsNorm)
def add_rms_norm(x: Tensor, residual: Tensor, gain: Tensor, sum: Tensor, epsilon: float) -> Tensor:
    return functional.rms_norm(torch.add(x, residual, out=sum), gain.shape, gain, epsilon)


@backend(assay.LayerNorm)
def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias, epsilon)


@backend(assay.BatchNorm)
def batch_norm(
    x: Tensor, gain: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float
) -> Tensor:
    return functional.batch_norm(x, mean, variance, gain, bias, eps=epsilon)


@backend(assay.Softmax)
def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


# On a CPU it stores each row's sum, and then that sum's logarithm, in the tensor's own dtype.
# docs/python.md has a reproduction.
@backend(assay.LogSoftmax, cpu_16=assay.Traits(rounded_intermediates=True))
def log_softmax(x: Tensor) -> Tensor:
    return torch.log_softmax(x, -1)


@backend(assay.RmsNormBackward)
def rms_norm_backward(
    op: assay.RmsNormBackward, x: Tensor, gain: Tensor, dy: Tensor
) -> tuple[Tensor, ...]:
    def forward(x: Tensor, gain: Tensor) -> Tensor:
        if op.gain_offset:  # Gemma adds it in f32.
            x, gain = wide(x), wide(gain) + op.gain_offset
        return rms_norm(x, gain, op.epsilon)

    return gradients(forward, dy, x, gain)


@backend(assay.LayerNormBackward)
def layer_norm_backward(
    x: Tensor, gain: Tensor, mean: Tensor, rstd: Tensor, dy: Tensor
) -> list[Tensor]:
    dtype = x.dtype
    x, gain, dy = map(wide_on_cpus, (x, gain, dy))
    bias = gain  # Only its shape and type matter.
    results = torch.ops.aten.native_layer_norm_backward(
        dy, x, gain.shape, mean[..., None], rstd[..., None], gain, bias, [True] * 3
    )
    return [result.to(dtype) for result in results]


@backend(assay.SoftmaxBackward)
def softmax_backward(y: Tensor, dy: Tensor) -> Tensor:
    return torch._softmax_backward_data(dy, y, -1, y.dtype)
