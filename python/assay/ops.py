# Generated from include/assay/ops/ by tools/generate-python-ops. Do not edit.
"""The built-in ops, as docs/ops.md defines them. Fields are attributes."""

import math

from assay._op import Input, Op, Output

__all__ = [
    "Add",
    "AddRmsNorm",
    "Attention",
    "AveragePool",
    "BatchNorm",
    "Conv",
    "Div",
    "Embedding",
    "Gelu",
    "Gemm",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "HardSigmoid",
    "HardSwish",
    "LayerNorm",
    "LogSoftmax",
    "MatMul",
    "MaxPool",
    "Mul",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceSum",
    "Relu",
    "RmsNorm",
    "Rope",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Sub",
    "SwiGlu",
    "Tanh",
]


class UnaryOp(Op):
    operands = (Input("x"), Output("y"))


class Gelu(UnaryOp):
    """y = x/2 · (1 + erf(x/√2)), or with tanh(√(2/π) · (x + 0.044715x³)) in place of the erf."""

    id = "gelu"
    tanh_form: bool = False


class Relu(UnaryOp):
    """y = max(x, 0)."""

    id = "relu"


class Sigmoid(UnaryOp):
    """y = 1 / (1 + exp(-x))."""

    id = "sigmoid"


class Silu(UnaryOp):
    """y = x · sigmoid(x)."""

    id = "silu"


class Tanh(UnaryOp):
    """y = tanh(x)."""

    id = "tanh"


class HardSwish(UnaryOp):
    """y = x · clamp(x/6 + 1/2, 0, 1)."""

    id = "hard_swish"


class HardSigmoid(UnaryOp):
    """y = clamp(alpha · x + beta, 0, 1)."""

    id = "hard_sigmoid"
    alpha: float = 0.2
    beta: float = 0.5


class SwiGlu(Op):
    """y = silu(gate) · up. All three have one shape."""

    id = "swiglu"
    operands = (Input("gate"), Input("up"), Output("y"))


class BinaryOp(Op):
    operands = (Input("a"), Input("b"), Output("y"))


class Add(BinaryOp):
    """y = a + b."""

    id = "add"


class Sub(BinaryOp):
    """y = a - b."""

    id = "sub"


class Mul(BinaryOp):
    """y = a · b."""

    id = "mul"


class Div(BinaryOp):
    """y = a / b."""

    id = "div"
    operands = (Input("a"), Input("b", fill="gain"), Output("y"))


class Attention(Op):
    """y[B,H,L,E] = softmax(scale · q[B,H,L,D] · k[B,G,S,D]ᵀ + bias) · v[B,G,S,E]. Head h uses
    key head h / (H/G). The bias has rank 4, broadcasts to [B,H,L,S], and masks with -inf.
    lse[B,H,L] is the log of each softmax's denominator.
    """

    id = "attention"
    operands = (
        Input("q"),
        Input("k"),
        Input("v"),
        Input("bias", optional=True),
        Output("y"),
        Output("lse", optional=True, dtype="f32"),
    )
    #: Zero means 1/√D; use Scale.
    scale: float = 0.0
    #: Query i sees the keys up to i,
    causal: bool = False
    #: or, with this, up to i + S - L.
    align_end: bool = False
    #: q, k, v and y are [B,sequence,heads,·]. bias and lse do not change.
    heads_inside: bool = False

    def scale_for(self, depth: int) -> float:
        """The scale to apply to heads of this depth, as `Scale` gives it in C++."""
        return self.scale or 1 / math.sqrt(depth)


class WindowOp(Op):
    strides: tuple[int, ...] = (1, 1)
    #: Top, left, bottom, right.
    pads: tuple[int, ...] = (0, 0, 0, 0)
    dilations: tuple[int, ...] = (1, 1)


class Conv(WindowOp):
    """y[N,K,P,Q] is the cross-correlation of x[N,C,H,W] with w[K,C/groups,R,S], plus bias[K]."""

    id = "conv"
    operands = (
        Input("x"),
        Input("w", constant=True),
        Input("bias", constant=True, optional=True),
        Output("y"),
    )
    groups: int = 1


class Embedding(Op):
    """y[…,D] holds the rows of table[V,D] that indices[…] name. Indices lie in [0, V)."""

    id = "embedding"
    operands = (Input("table", constant=True), Input("indices", dtype="i64"), Output("y"))


class MatMul(Op):
    """c[…,M,N] = a[…,M,K] · b[…,K,N]. The leading dimensions of all three are equal."""

    id = "matmul"
    operands = (Input("a"), Input("b", constant=True), Output("c"))


class Gemm(Op):
    """y[M,N] = alpha · a[M,K] · b[K,N] + beta · bias. A transposed operand is stored as a[K,M]
    or b[N,K]. The bias broadcasts to [M,N].
    """

    id = "gemm"
    operands = (
        Input("a"),
        Input("b", constant=True),
        Input("bias", constant=True, optional=True),
        Output("y"),
    )
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0


class RmsNorm(Op):
    """y = x / sqrt(mean(x²) + epsilon) · gain, over the last axis."""

    id = "rms_norm"
    operands = (Input("x"), Input("gain", constant=True, fill="gain"), Output("y"))
    epsilon: float = 1e-05


class AddRmsNorm(Op):
    """sum = x + residual, and y is the RMS norm of sum."""

    id = "add_rms_norm"
    operands = (
        Input("x"),
        Input("residual"),
        Input("gain", constant=True, fill="gain"),
        Output("y"),
        Output("sum"),
    )
    epsilon: float = 1e-05


class LayerNorm(Op):
    """y = (x - mean) / sqrt(variance + epsilon) · gain + bias, over the last axis."""

    id = "layer_norm"
    operands = (
        Input("x"),
        Input("gain", constant=True, fill="gain"),
        Input("bias", constant=True),
        Output("y"),
    )
    epsilon: float = 1e-05


class BatchNorm(Op):
    """The same formula for inference on x[N,C,…], with the four others given per channel."""

    id = "batch_norm"
    operands = (
        Input("x"),
        Input("gain", constant=True, fill="gain"),
        Input("bias", constant=True),
        Input("mean", constant=True),
        Input("variance", constant=True, fill="positive"),
        Output("y"),
    )
    epsilon: float = 1e-05


class PoolOp(WindowOp):
    operands = (Input("x"), Output("y"))
    window: tuple[int, ...] = (2, 2)
    #: Keeps a last window that overhangs the padding.
    ceil_mode: bool = False


class MaxPool(PoolOp):
    """The largest element of each window. Padding never wins."""

    id = "max_pool"


class AveragePool(PoolOp):
    """The mean of each window."""

    id = "average_pool"
    count_include_pad: bool = False


class GlobalAveragePool(UnaryOp):
    """The mean of each plane, as y[N,C,1,1]."""

    id = "global_average_pool"


class GlobalMaxPool(UnaryOp):
    """The largest element of each plane, as y[N,C,1,1]."""

    id = "global_max_pool"


class ReduceSum(UnaryOp):
    """The sum of each row."""

    id = "reduce_sum"


class ReduceMean(UnaryOp):
    """The mean of each row."""

    id = "reduce_mean"


class ReduceMax(UnaryOp):
    """The largest element of each row."""

    id = "reduce_max"


class ReduceMin(UnaryOp):
    """The smallest element of each row."""

    id = "reduce_min"


class Rope(Op):
    """Turns pair i of the first R elements of each head of x[B,S,H,D] by the angle whose cosine
    and sine are cos[S,R/2] and sin[S,R/2]: (a, b) becomes (a·cos - b·sin, a·sin + b·cos). The
    other D - R elements are copied.
    """

    id = "rope"
    operands = (Input("x"), Input("cos", constant=True), Input("sin", constant=True), Output("y"))
    #: Pair i is (2i, 2i + 1), not (i, i + R/2).
    interleaved: bool = False


class Softmax(UnaryOp):
    """y = exp(x) / sum(exp(x))."""

    id = "softmax"


class LogSoftmax(UnaryOp):
    """y = x - log(sum(exp(x)))."""

    id = "log_softmax"
