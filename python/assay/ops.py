"""The built-in ops, as docs/ops.md defines them. Fields are attributes."""

import math

from assay._op import Input, Op, Output

_X = Input("x")
_Y = Output("y")
_GAIN = Input("gain", constant=True, fill="gain")
_BIAS = Input("bias", constant=True)
_OPTIONAL_BIAS = Input("bias", constant=True, optional=True)


class RmsNorm(Op):
    id = "rms_norm"
    operands = (_X, _GAIN, _Y)
    epsilon: float = 1e-5


class AddRmsNorm(Op):
    id = "add_rms_norm"
    operands = (_X, Input("residual"), _GAIN, _Y, Output("sum"))
    epsilon: float = 1e-5


class LayerNorm(Op):
    id = "layer_norm"
    operands = (_X, _GAIN, _BIAS, _Y)
    epsilon: float = 1e-5


class BatchNorm(Op):
    id = "batch_norm"
    operands = (
        _X,
        _GAIN,
        _BIAS,
        Input("mean", constant=True),
        Input("variance", constant=True, fill="positive"),
        _Y,
    )
    epsilon: float = 1e-5


class UnaryOp(Op):
    operands = (_X, _Y)


class Softmax(UnaryOp):
    id = "softmax"


class LogSoftmax(UnaryOp):
    id = "log_softmax"


class Gelu(UnaryOp):
    id = "gelu"
    tanh_form: bool = False


class Relu(UnaryOp):
    id = "relu"


class Sigmoid(UnaryOp):
    id = "sigmoid"


class Silu(UnaryOp):
    id = "silu"


class Tanh(UnaryOp):
    id = "tanh"


class HardSwish(UnaryOp):
    id = "hard_swish"


class HardSigmoid(UnaryOp):
    id = "hard_sigmoid"
    alpha: float = 0.2
    beta: float = 0.5


class SwiGlu(Op):
    id = "swiglu"
    operands = (Input("gate"), Input("up"), _Y)


class BinaryOp(Op):
    operands = (Input("a"), Input("b"), _Y)


class Add(BinaryOp):
    id = "add"


class Sub(BinaryOp):
    id = "sub"


class Mul(BinaryOp):
    id = "mul"


class Div(BinaryOp):
    id = "div"
    operands = (Input("a"), Input("b", fill="gain"), _Y)


class MatMul(Op):
    id = "matmul"
    operands = (Input("a"), Input("b", constant=True), Output("c"))


class Gemm(Op):
    id = "gemm"
    operands = (Input("a"), Input("b", constant=True), _OPTIONAL_BIAS, _Y)
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0


class WindowOp(Op):
    strides: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)  #: Top, left, bottom, right.
    dilations: tuple[int, ...] = (1, 1)


class Conv(WindowOp):
    id = "conv"
    operands = (_X, Input("w", constant=True), _OPTIONAL_BIAS, _Y)
    groups: int = 1


class PoolOp(WindowOp):
    operands = (_X, _Y)
    window: tuple[int, ...] = (2, 2)
    ceil_mode: bool = False


class MaxPool(PoolOp):
    id = "max_pool"


class AveragePool(PoolOp):
    id = "average_pool"
    count_include_pad: bool = False


class GlobalMaxPool(UnaryOp):
    id = "global_max_pool"


class GlobalAveragePool(UnaryOp):
    id = "global_average_pool"


class ReduceSum(UnaryOp):
    id = "reduce_sum"


class ReduceMean(UnaryOp):
    id = "reduce_mean"


class ReduceMax(UnaryOp):
    id = "reduce_max"


class ReduceMin(UnaryOp):
    id = "reduce_min"


class Attention(Op):
    id = "attention"
    operands = (
        Input("q"),
        Input("k"),
        Input("v"),
        Input("bias", optional=True),
        _Y,
        Output("lse", optional=True, dtype="f32"),
    )
    scale: float = 0.0  #: Zero stands for one over the root of the depth; use `scale_for`.
    causal: bool = False
    align_end: bool = False
    heads_inside: bool = False

    def scale_for(self, depth: int) -> float:
        return self.scale or 1 / math.sqrt(depth)


class Rope(Op):
    id = "rope"
    operands = (_X, Input("cos", constant=True), Input("sin", constant=True), _Y)
    interleaved: bool = False


class Embedding(Op):
    id = "embedding"
    operands = (Input("table", constant=True), Input("indices", dtype="i64"), _Y)
