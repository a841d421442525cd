"""Matrix products and convolution."""

import dataclasses
import itertools

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import CUBLAS_32, CUDNN_16, CUDNN_32, TENSOR_CORES, backend
from assay._torch.tensors import wide_on_cpus


@backend(assay.MatMul, cuda_16=TENSOR_CORES, cuda_32=CUBLAS_32)
def matmul(a: Tensor, b: Tensor, c: Tensor) -> None:
    torch.matmul(a, b, out=c)


@backend(assay.Gemm, cuda_16=TENSOR_CORES, cuda_32=CUBLAS_32)
def gemm(op: assay.Gemm, a: Tensor, b: Tensor, y: Tensor, bias: Tensor | None = None) -> None:
    added, beta = (y, 0.0) if bias is None else (bias, op.beta)
    a, b = a.T if op.transpose_a else a, b.T if op.transpose_b else b
    torch.addmm(added, a, b, beta=beta, alpha=op.alpha, out=y)


@backend(assay.GroupedMatMul, cuda_16=TENSOR_CORES, cuda_32=CUBLAS_32)
def grouped_matmul(
    a: Tensor, b: Tensor, offsets: Tensor, transpose_b: bool, bias: Tensor | None = None
) -> Tensor:
    b = b.mT if transpose_b else b
    y = a.new_empty(a.size(0), b.size(2))
    for expert, (first, end) in enumerate(itertools.pairwise(offsets.tolist())):
        if first == end:
            continue
        if bias is None:
            torch.mm(a[first:end], b[expert], out=y[first:end])
        else:
            torch.addmm(bias[expert], a[first:end], b[expert], out=y[first:end])
    return y


def pad_unevenly(op: assay.Conv, x: Tensor) -> tuple[Tensor, tuple[int, int]]:
    """PyTorch's convolutions pad both sides alike. Returns their input and their padding."""
    top, left, bottom, right = op.pads
    if (top, left) == (bottom, right):
        return x, (top, left)
    return functional.pad(x, (left, right, top, bottom)), (0, 0)


@backend(assay.Conv, cuda_16=CUDNN_16, cuda_32=CUDNN_32)
def conv(op: assay.Conv, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    x, padding = pad_unevenly(op, x)
    return functional.conv2d(x, w, bias, op.strides, padding, op.dilations, op.groups)


# Some of cuDNN's algorithms for both gradients add with atomics.
@backend(
    assay.ConvBackward,
    cuda_16=dataclasses.replace(CUDNN_16, nondeterministic_outputs="dx,dw"),
    cuda_32=dataclasses.replace(CUDNN_32, nondeterministic_outputs="dx,dw"),
)
def conv_backward(
    op: assay.ConvBackward, x: Tensor, w: Tensor, dy: Tensor, dbias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    padded, padding = pad_unevenly(op, wide_on_cpus(x))
    wanted = [op.only != "dw", op.only != "dx", dbias is not None]
    geometry = op.strides, padding, op.dilations, False, (0, 0), op.groups
    dx, dw, summed = torch.ops.aten.convolution_backward(
        wide_on_cpus(dy), padded, wide_on_cpus(w), w.shape[:1], *geometry, wanted
    )
    if dbias is not None:
        dbias.copy_(summed)
    if wanted[0] and padded.shape != x.shape:
        dx = dx.narrow(2, op.pads[0], x.size(2)).narrow(3, op.pads[1], x.size(3))
    nothing = x.new_empty(0)
    return dx.to(x.dtype) if wanted[0] else nothing, dw.to(w.dtype) if wanted[1] else nothing
