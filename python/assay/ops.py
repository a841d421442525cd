# Generated from include/assay/ops/ by tools/generate-python-ops. Do not edit.
"""The built-in ops, as docs/ops.md defines them. Fields are attributes."""

import math
from collections.abc import Sequence
from typing import ClassVar

from assay._op import Input, Op, Output

_Operands = Sequence[Input | Output]

__all__ = [
    "AdamW",
    "Add",
    "AddRmsNorm",
    "Attention",
    "AttentionBackward",
    "AveragePool",
    "BatchNorm",
    "CacheWrite",
    "Conv",
    "ConvBackward",
    "CrossEntropy",
    "CrossEntropyBackward",
    "Div",
    "Embedding",
    "EmbeddingBackward",
    "ExtendedAttention",
    "ExtendedRope",
    "Gelu",
    "Gemm",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GroupedMatMul",
    "HardSigmoid",
    "HardSwish",
    "LayerNorm",
    "LayerNormBackward",
    "LogSoftmax",
    "MatMul",
    "MaxPool",
    "MergeAttention",
    "MoeRoute",
    "Mul",
    "PagedAttention",
    "Quantize",
    "QuantizedMatMul",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceSum",
    "Relu",
    "RmsNorm",
    "RmsNormBackward",
    "Rope",
    "ScaledMatMul",
    "SelectiveScan",
    "Sigmoid",
    "Silu",
    "Softmax",
    "SoftmaxBackward",
    "Sub",
    "SwiGlu",
    "SwiGluBackward",
    "Tanh",
    "TopK",
]


class UnaryOp(Op):
    operands: ClassVar[_Operands] = (Input("x"), Output("y"))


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
    operands: ClassVar[_Operands] = (Input("gate"), Input("up"), Output("y"))


class SwiGluBackward(Op):
    """The gradients of swiglu. All five have one shape."""

    id = "swiglu_backward"
    operands: ClassVar[_Operands] = (
        Input("gate"),
        Input("up"),
        Input("dy"),
        Output("dgate"),
        Output("dup"),
    )


class BinaryOp(Op):
    operands: ClassVar[_Operands] = (Input("a"), Input("b"), Output("y"))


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
    operands: ClassVar[_Operands] = (Input("a"), Input("b", fill="gain"), Output("y"))


class Attention(Op):
    """y[B,H,L,E] = softmax(scale · q[B,H,L,D] · k[B,G,S,D]ᵀ + bias) · v[B,G,S,E]. Head h uses
    key head h / (H/G). The bias has rank 4, broadcasts to [B,H,L,S], and masks with -inf.
    lse[B,H,L] is the log of each softmax's denominator.
    """

    id = "attention"
    operands: ClassVar[_Operands] = (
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


class ExtendedAttention(Attention):
    """The same op with windows, soft caps, sinks and a base-2 lse. Only a kernel that takes this
    struct gets those cases. sinks[H] joins each softmax as one more score, unscaled and
    without a value.
    """

    id = "attention"
    _extended = True
    operands: ClassVar[_Operands] = (
        Input("q"),
        Input("k"),
        Input("v"),
        Input("bias", optional=True),
        Input("sinks", constant=True, optional=True, dtype="f32"),
        Output("y"),
        Output("lse", optional=True, dtype="f32"),
    )
    #: A query sees at most this many keys before its own position,
    window_left: int = -1
    #: and this many after it. -1 is for any number.
    window_right: int = -1
    #: Unless it is zero, a scaled score s becomes softcap · tanh(s / softcap).
    softcap: float = 0.0
    #: lse is a logarithm to base 2.
    base2_lse: bool = False


class AttentionBackward(ExtendedAttention):
    """The gradients of attention without a bias or sinks. y and lse are what the forward pass
    gave.
    """

    id = "attention_backward"
    _extended = True
    operands: ClassVar[_Operands] = (
        Input("q", made=True),
        Input("k", made=True),
        Input("v", made=True),
        Input("y", made=True),
        Input("lse", made=True, dtype="f32"),
        Input("dy"),
        Output("dq"),
        Output("dk"),
        Output("dv"),
    )


class WindowOp(Op):
    strides: tuple[int, ...] = (1, 1)
    #: Top, left, bottom, right.
    pads: tuple[int, ...] = (0, 0, 0, 0)
    dilations: tuple[int, ...] = (1, 1)


class Conv(WindowOp):
    """y[N,K,P,Q] is the cross-correlation of x[N,C,H,W] with w[K,C/groups,R,S], plus bias[K]."""

    id = "conv"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("w", constant=True),
        Input("bias", constant=True, optional=True),
        Output("y"),
    )
    groups: int = 1


class ConvBackward(Conv):
    """The gradients of conv, from dy[N,K,P,Q]."""

    id = "conv_backward"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("w", constant=True),
        Input("dy"),
        Output("dx"),
        Output("dw"),
        Output("dbias", optional=True),
    )
    #: Or "dx" or "dw". The other one is then empty.
    only: str = "both"


class Embedding(Op):
    """y[…,D] holds the rows of table[V,D] that indices[…] name. Indices lie in [0, V)."""

    id = "embedding"
    operands: ClassVar[_Operands] = (
        Input("table", constant=True),
        Input("indices", dtype="i64"),
        Output("y"),
    )


class EmbeddingBackward(Op):
    """Row i of dtable[V,D] is the sum of the rows of dy[…,D] whose index is i, or zeros if there
    are none. Only the shape of `table` matters.
    """

    id = "embedding_backward"
    operands: ClassVar[_Operands] = (
        Input("table", constant=True, fill="gain"),
        Input("indices", made=True, dtype="i64"),
        Input("dy"),
        Output("dtable"),
    )
    #: This row's gradient is zeros. -1 is for none.
    padding_index: int = -1


class Quantize(Op):
    """Turns x into codes q of the same shape, so that x · global_scale ≈ (q - zero_point) ·
    scale. The scale of each block is its largest size over the largest code, or with a zero
    point its range over that of the codes. With given_scale that is used instead, and `scale`
    is empty.
    """

    id = "quantize"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("given_scale", optional=True, made=True, dtype="f32"),
        Input("global_scale", optional=True, made=True, dtype="f32"),
        Output("q", validated=True, dtype="f8e4m3"),
        Output("scale", validated=True, dtype="f32"),
        Output("zero_point", optional=True, validated=True, dtype="i32"),
    )
    #: How many neighbours in a row share a scale. Zero is for the whole row.
    block: int = 0
    #: All of x shares one scale.
    per_tensor: bool = False
    #: Or a power of two: "up", "down" or "ocp".
    scale_rule: str = "ratio"
    #: Scales lie in tiles of 128 by 4, as Blackwell's tensor cores read them.
    swizzled: bool = False
    #: An exact tie goes to the even code. Without this, it may go to either.
    even_ties: bool = True


class ScaledMatMul(Op):
    """y[M,N] = alpha · ((a[M,K] - a_zero) ∘ a_scale) · (b[N,K] ∘ b_scale)ᵀ + bias[N]. Each scale
    and zero point is a matrix with one element for each block of its operand.
    """

    id = "scaled_matmul"
    operands: ClassVar[_Operands] = (
        Input("a", dtype="f8e4m3"),
        Input("b", constant=True, dtype="f8e4m3"),
        Input("a_scale", fill="positive", dtype="f32"),
        Input("b_scale", constant=True, fill="positive", dtype="f32"),
        Input("bias", constant=True, optional=True),
        Input("a_zero", optional=True, dtype="i32"),
        Output("y"),
    )
    #: The rows and columns of a block. Zero is for all.
    a_block: tuple[int, ...] = (0, 0)
    b_block: tuple[int, ...] = (0, 0)
    alpha: float = 1.0


class QuantizedMatMul(Op):
    """y[M,N] = a[M,K] · ((w[N,K] - zero) ∘ scale)ᵀ + bias[N], where scale and zero are
    [N,groups]. Column k is in group k / group, or group_index[k]. Without `zero`, unsigned
    codes have half their range for it, such as 8, and others have 0.
    """

    id = "quantized_matmul"
    operands: ClassVar[_Operands] = (
        Input("a"),
        Input("w", constant=True, dtype="u4"),
        Input("scale", constant=True, fill="gain"),
        Input("zero", constant=True, optional=True, dtype="u8"),
        Input("bias", constant=True, optional=True),
        Input("group_index", constant=True, optional=True, made=True, dtype="i32"),
        Output("y"),
    )
    #: Zero is for the whole row.
    group: int = 128


class MatMul(Op):
    """c[…,M,N] = a[…,M,K] · b[…,K,N]. The leading dimensions of all three are equal."""

    id = "matmul"
    operands: ClassVar[_Operands] = (Input("a"), Input("b", constant=True), Output("c"))


class Gemm(Op):
    """y[M,N] = alpha · a[M,K] · b[K,N] + beta · bias. A transposed operand is stored as a[K,M]
    or b[N,K]. The bias broadcasts to [M,N].
    """

    id = "gemm"
    operands: ClassVar[_Operands] = (
        Input("a"),
        Input("b", constant=True),
        Input("bias", constant=True, optional=True),
        Output("y"),
    )
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0


class GroupedMatMul(Op):
    """y[M,N] = a[M,K] · b[e] + bias[e] for the rows from offsets[e] up to offsets[e + 1], with
    b[E,K,N] and bias[E,N]. Offsets run from 0 to M, and a group may be empty.
    """

    id = "grouped_matmul"
    operands: ClassVar[_Operands] = (
        Input("a"),
        Input("b", constant=True),
        Input("offsets", made=True, dtype="i32"),
        Input("bias", constant=True, optional=True),
        Output("y"),
    )
    #: b is [E,N,K].
    transpose_b: bool = False


class RmsNorm(Op):
    """y = x / sqrt(mean(x²) + epsilon) · gain, over the last axis."""

    id = "rms_norm"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("gain", constant=True, fill="gain"),
        Output("y"),
    )
    epsilon: float = 1e-05


class AddRmsNorm(Op):
    """sum = x + residual, and y is the RMS norm of sum."""

    id = "add_rms_norm"
    operands: ClassVar[_Operands] = (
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
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("gain", constant=True, fill="gain"),
        Input("bias", constant=True),
        Output("y"),
    )
    epsilon: float = 1e-05


class BatchNorm(Op):
    """The same formula for inference on x[N,C,…], with the four others given per channel."""

    id = "batch_norm"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("gain", constant=True, fill="gain"),
        Input("bias", constant=True),
        Input("mean", constant=True),
        Input("variance", constant=True, fill="positive"),
        Output("y"),
    )
    epsilon: float = 1e-05


class RmsNormBackward(Op):
    """The gradients of rms_norm, whose gain is gain + gain_offset. rstd, which has the shape of
    x without its last axis, is each row's 1 / sqrt(mean(x²) + epsilon).
    """

    id = "rms_norm_backward"
    operands: ClassVar[_Operands] = (
        Input("x", made=True),
        Input("gain", constant=True, fill="gain"),
        Input("rstd", made=True, dtype="f32"),
        Input("dy"),
        Output("dx"),
        Output("dgain"),
    )
    epsilon: float = 1e-05
    gain_offset: float = 0.0


class LayerNormBackward(Op):
    """The gradients of layer_norm. mean and rstd are each row's mean and 1 / sqrt(variance +
    epsilon).
    """

    id = "layer_norm_backward"
    operands: ClassVar[_Operands] = (
        Input("x", made=True),
        Input("gain", constant=True, fill="gain"),
        Input("mean", made=True, dtype="f32"),
        Input("rstd", made=True, dtype="f32"),
        Input("dy"),
        Output("dx"),
        Output("dgain"),
        Output("dbias"),
    )
    epsilon: float = 1e-05


class PagedAttention(Op):
    """Attention for B sequences. The queries of sequence b are rows q_offsets[b] up to
    q_offsets[b + 1] of q[T,H,D], and are the last of its kv_lengths[b] tokens. Its key j lies
    in slot j % PAGE of page page_table[b, j / PAGE] of k_cache[pages,PAGE,G,D], and its value
    likewise in v_cache. Keys and values are multiplied by k_scale and v_scale, which are [1]
    or [G]. y is [T,H,E] and lse [T,H].
    """

    id = "paged_attention"
    operands: ClassVar[_Operands] = (
        Input("q"),
        Input("k_cache", made=True),
        Input("v_cache", made=True),
        Input("page_table", made=True, dtype="i32"),
        Input("kv_lengths", made=True, dtype="i32"),
        Input("q_offsets", made=True, dtype="i32"),
        Input("k_scale", optional=True, fill="positive", dtype="f32"),
        Input("v_scale", optional=True, fill="positive", dtype="f32"),
        Input("sinks", constant=True, optional=True, dtype="f32"),
        Output("y"),
        Output("lse", optional=True, dtype="f32"),
    )
    #: Zero means 1/√D; use Scale.
    scale: float = 0.0
    #: A query sees the keys up to its own position.
    causal: bool = True
    #: The caches are [pages,G,PAGE,·].
    heads_outside: bool = False
    #: Unless it is zero, a value is the first `latent` elements of its key, and
    latent: int = 0
    #: A query sees at most this many keys before its own position,
    window_left: int = -1
    #: and this many after it. -1 is for any number.
    window_right: int = -1
    #: Unless it is zero, a scaled score s becomes softcap · tanh(s / softcap).
    softcap: float = 0.0
    #: lse is a logarithm to base 2.
    base2_lse: bool = False

    def scale_for(self, depth: int) -> float:
        """The scale to apply to heads of this depth, as `Scale` gives it in C++."""
        return self.scale or 1 / math.sqrt(depth)


class MergeAttention(Op):
    """Joins attention over several parts of the keys. y[T,H,D] is the mean of
    y_parts[PARTS,T,H,D] with the weights exp(lse_parts[PARTS,T,H]), and lse[T,H] is the
    logarithm of their sum. A part without keys has a y of zeros and an lse of -inf.
    """

    id = "merge_attention"
    operands: ClassVar[_Operands] = (
        Input("y_parts", made=True),
        Input("lse_parts", made=True, dtype="f32"),
        Output("y"),
        Output("lse", optional=True, dtype="f32"),
    )
    #: Every lse is a logarithm to base 2.
    base2_lse: bool = False
    #: A part without keys has an lse of +inf.
    plus_inf_empty: bool = False


class CacheWrite(Op):
    """Writes k[T,G,D] / k_scale and v[T,G,E] / v_scale to caches as paged_attention reads them.
    Token t goes to slot slots[t] % PAGE of page slots[t] / PAGE, or nowhere if that is
    negative. All other slots keep their values.
    """

    id = "cache_write"
    operands: ClassVar[_Operands] = (
        Input("k"),
        Input("v"),
        Input("slots", made=True, dtype="i64"),
        Input("k_cache"),
        Input("v_cache"),
        Input("k_scale", optional=True, fill="positive", dtype="f32"),
        Input("v_scale", optional=True, fill="positive", dtype="f32"),
        Output("new_k_cache", over="k_cache"),
        Output("new_v_cache", over="v_cache"),
    )
    #: The caches are [pages,G,PAGE,·], not [pages,PAGE,G,·].
    heads_outside: bool = False


class PoolOp(WindowOp):
    operands: ClassVar[_Operands] = (Input("x"), Output("y"))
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
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("cos", constant=True),
        Input("sin", constant=True),
        Output("y"),
    )
    #: Pair i is (2i, 2i + 1), not (i, i + R/2).
    interleaved: bool = False


class ExtendedRope(Rope):
    """The same op with positions[B,S], which name each token's row of cos and sin. The tables
    may then have any number of rows. Only a kernel that takes this struct gets those cases.
    """

    id = "rope"
    _extended = True
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("cos", constant=True),
        Input("sin", constant=True),
        Input("positions", optional=True, made=True, dtype="i64"),
        Output("y"),
    )


class SelectiveScan(Op):
    """Mamba's scan over x[B,L,H,P]. With Δ = softplus(dt[B,L,H] + dt_bias[H]), each step turns
    the state h[B,H,P,N] into exp(Δ · a) · h + Δ · b · x, and gives y = (Σ c · h + d[H] · x) ·
    silu(z). a is [H,N] or [H,1], and head i reads group i / (H/G) of b and c[B,L,G,N]. The
    state starts as `state` or as zeros, and becomes zeros wherever sequence[B,L] changes.
    """

    id = "selective_scan"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Input("dt"),
        Input("a", constant=True, dtype="f32"),
        Input("b"),
        Input("c"),
        Input("d", constant=True, optional=True, dtype="f32"),
        Input("dt_bias", constant=True, optional=True, dtype="f32"),
        Input("z", optional=True),
        Input("state", optional=True, dtype="f32"),
        Input("sequence", optional=True, made=True, dtype="i32"),
        Output("y"),
        Output("new_state", optional=True, dtype="f32"),
    )
    #: Without it, Δ is dt + dt_bias.
    softplus: bool = True


class TopK(Op):
    """values[…,k] are the k largest elements of each row of x, and indices[…,k] their columns."""

    id = "top_k"
    operands: ClassVar[_Operands] = (
        Input("x"),
        Output("values", validated=True),
        Output("indices", validated=True, dtype="i32"),
    )
    k: int = 1
    #: The largest comes first.
    sorted: bool = True
    #: Of equal elements, any may win, or the "first" or the "last".
    tie_order: str = "any"


class MoeRoute(Op):
    """Chooses k experts for each token, in any order. Scores are the softmax of logits[T,E], and
    the choice goes by score + bias[E]. weights[T,k] are the scores of experts[T,k], times
    `scale`.
    """

    id = "moe_route"
    operands: ClassVar[_Operands] = (
        Input("logits"),
        Input("bias", constant=True, optional=True, dtype="f32"),
        Output("weights", validated=True, dtype="f32"),
        Output("experts", validated=True, dtype="i32"),
    )
    k: int = 1
    #: Scores are sigmoids instead.
    sigmoid: bool = False
    #: The chosen scores are first divided by their sum.
    normalize: bool = False
    scale: float = 1.0
    #: The experts form this many equal groups of neighbours,
    groups: int = 1
    #: and are chosen from this many: those with the best expert, or with a
    top_groups: int = 1


class Softmax(UnaryOp):
    """y = exp(x) / sum(exp(x))."""

    id = "softmax"


class LogSoftmax(UnaryOp):
    """y = x - log(sum(exp(x)))."""

    id = "log_softmax"


class SoftmaxBackward(Op):
    """dx = y · (dy - sum(y · dy)), where y is what softmax gave."""

    id = "softmax_backward"
    operands: ClassVar[_Operands] = (Input("y"), Input("dy"), Output("dx"))


class CrossEntropy(Op):
    """The loss of logits[ROWS,V] against targets[ROWS]. With ε for label_smoothing, a row's is
    lse - (1 - ε) · logits[target] - ε · mean(logits) + z_loss · lse². class_weights[V] weigh
    each class's term. The loss is [ROWS], or [1] with a reduction, and lse[ROWS] is each
    log-sum-exp.
    """

    id = "cross_entropy"
    operands: ClassVar[_Operands] = (
        Input("logits", made=True),
        Input("targets", made=True, dtype="i64"),
        Input("class_weights", constant=True, optional=True, fill="positive", dtype="f32"),
        Output("loss", dtype="f32"),
        Output("lse", optional=True, dtype="f32"),
    )
    reduction: str = "none"
    #: A row with this target has no loss and no gradient.
    ignore_index: int = -100
    label_smoothing: float = 0.0
    z_loss: float = 0.0
    #: Unless it is zero, a logit x first becomes softcap · tanh(x / softcap).
    softcap: float = 0.0


class CrossEntropyBackward(CrossEntropy):
    """Its gradient. lse is what the forward pass gave, and dloss has the shape of the loss."""

    id = "cross_entropy_backward"
    operands: ClassVar[_Operands] = (
        Input("logits", made=True),
        Input("targets", made=True, dtype="i64"),
        Input("lse", made=True, dtype="f32"),
        Input("dloss", fill="gain", dtype="f32"),
        Input("class_weights", constant=True, optional=True, fill="positive", dtype="f32"),
        Output("dlogits"),
    )


class AdamW(Op):
    """One step of AdamW, in place. With g = grad · grad_scale, m becomes beta1 · m + (1 - beta1)
    · g and v becomes beta2 · v + (1 - beta2) · g². Divided by 1 - beta^step they are m̂ and
    v̂, and p becomes p - lr · (m̂ / (√v̂ + epsilon) + weight_decay · p).
    """

    id = "adamw"
    operands: ClassVar[_Operands] = (
        Input("p"),
        Input("grad"),
        Input("m", dtype="f32"),
        Input("v", fill="positive", dtype="f32"),
        Output("new_p", over="p"),
        Output("new_m", over="m", dtype="f32"),
        Output("new_v", over="v", dtype="f32"),
    )
    lr: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-08
    weight_decay: float = 0.01
    step: int = 1
    grad_scale: float = 1.0
