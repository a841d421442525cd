"""Kernels and ops in Python, for `assay --plugin kernels.py`. See docs/python.md."""

from assay._buffer import Buffer
from assay._errors import Unavailable, Unsupported
from assay._kernel import Context, Traits, kernel
from assay._op import Answer, Case, Input, InputMaker, Op, Output, Shape, op
from assay.ops import (
    Add,
    AddRmsNorm,
    Attention,
    AveragePool,
    BatchNorm,
    Conv,
    Div,
    Embedding,
    Gelu,
    Gemm,
    GlobalAveragePool,
    GlobalMaxPool,
    HardSigmoid,
    HardSwish,
    LayerNorm,
    LogSoftmax,
    MatMul,
    MaxPool,
    Mul,
    ReduceMax,
    ReduceMean,
    ReduceMin,
    ReduceSum,
    Relu,
    RmsNorm,
    Rope,
    Sigmoid,
    Silu,
    Softmax,
    Sub,
    SwiGlu,
    Tanh,
)

__all__ = [
    "Add", "AddRmsNorm", "Answer", "Attention", "AveragePool", "BatchNorm", "Buffer", "Case",
    "Context", "Conv", "Div", "Embedding", "Gelu", "Gemm", "GlobalAveragePool", "GlobalMaxPool",
    "HardSigmoid", "HardSwish", "Input", "InputMaker", "LayerNorm", "LogSoftmax", "MatMul",
    "MaxPool", "Mul", "Op", "Output", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu",
    "RmsNorm", "Rope", "Shape", "Sigmoid", "Silu", "Softmax", "Sub", "SwiGlu", "Tanh", "Traits",
    "Unavailable", "Unsupported", "kernel", "op",
]  # fmt: skip
