"""Sorts PyTorch's operators by the errors that they can make."""

import enum
import functools
import re
from typing import Any

import torch


class Kind(enum.Enum):
    COPY = enum.auto()  # It moves, selects or counts elements.
    STEP = enum.auto()  # One rounding for each element.
    FUNCTION = enum.auto()  # A library function, which is off by a few.
    SUM = enum.auto()
    MEAN = enum.auto()
    PRODUCT = enum.auto()  # Of many factors.
    SOFTMAX_GRADIENT = enum.auto()  # A copy of one, which stands for other formulas of it.
    OPAQUE = enum.auto()  # Nothing is known of it.


def _names(pattern: str) -> re.Pattern[str]:
    return re.compile("|".join(pattern.split()))


_PRODUCTS = "mm bmm addmm baddbmm addbmm mv addmv v?dot _trilinear convolution(_backward)?"
_KINDS = {
    Kind.COPY: _names(
        r"""clone cat stack where index index_select gather take embedding flip roll repeat
        repeat_interleave tril triu masked_fill masked_select masked_scatter index_fill index_copy
        \w+_scatter select_backward slice_backward diagonal_backward diag_embed \w+_pad(_nd|\dd)
        im2col pixel_(un)?shuffle upsample_nearest\dd abs neg relu clamp(_min|_max)? hardtanh
        threshold(_backward)? hardtanh_backward a?m(ax|in)(imum)? aminmax fm(ax|in) cumm(ax|in) sort
        topk kthvalue median mode (adaptive_)?max_pool\dd(_with_indices)? sign sgn floor ceil round
        trunc complex (new_)?(zeros|ones)(_like)? zero eye lift_fresh_copy histc floor_divide
        _?unique\w*"""
    ),
    Kind.STEP: _names(
        r"""add r?sub mul _to_copy copy convert_element_type copy_to fill (new_)?full(_like)?
        scalar_tensor arange"""
    ),
    Kind.SUM: _names(
        rf"""{_PRODUCTS} (nan)?sum
        cumsum trace index_add scatter_add embedding_dense_backward col2im unfold_backward
        (adaptive_)?max_pool\dd(_with_indices)?_backward \w+_pad\dd_backward
        upsample_nearest\dd_backward"""
    ),
    Kind.MEAN: _names(r"mean _?(adaptive_)?avg_pool\dd(_backward)?"),
    Kind.PRODUCT: _names("prod cumprod"),
}
# These are opened, so that the errors of their inner steps count.
_COMPOUND = re.compile(
    r"softmax|norm|gelu|silu|mish|softplus|elu|hardswish|hardsigmoid|log_sigmoid|glu|loss|entropy|"
    r"logsumexp|logaddexp|logit|xlog|dropout|^var|^std|lerp|addcmul|addcdiv|(sigmoid|tanh)_backward"
)
_RANDOM = _names(r"rand\w* normal uniform bernoulli exponential multinomial log_normal poisson")
_BOTH = _names("index_put _index_put_impl _unsafe_index_put put scatter")
# Near zero, kernels take these from a function that is near one, as tanh from a sigmoid.
_ABSOLUTE = _names("tanh erfc? expm1 log1p sin cos")
_CHOOSING = _names(
    r"""arg(max|min) max min cumm(ax|in) sort topk kthvalue median
    (adaptive_)?max_pool\dd(_with_indices)?"""
)


@functools.cache
def name_of(operator: Any) -> str:
    """Without the mark of a form that works in place."""
    return str(operator.overloadpacket.__name__).removesuffix("_")


def is_foreign(operator: Any) -> bool:
    """An extension's operator may misread float64, so it gets only the types that it had."""
    return operator.namespace not in ("aten", "prims")


def is_compound(operator: Any) -> bool:
    name = name_of(operator)
    return bool(_COMPOUND.search(name)) and not _KINDS[Kind.COPY].fullmatch(name)


def is_product(operator: Any) -> bool:
    return bool(_names(_PRODUCTS).fullmatch(name_of(operator)))


def draws(operator: Any) -> bool:
    return not is_foreign(operator) and bool(_RANDOM.fullmatch(name_of(operator)))


def has_absolute_error(operator: Any) -> bool:
    return bool(_ABSOLUTE.fullmatch(name_of(operator)))


def chooses(operator: Any) -> bool:
    """Whether it gives the places of some elements, and so must break ties."""
    return bool(_CHOOSING.fullmatch(name_of(operator)))


@functools.cache
def _kind(operator: Any) -> Kind:
    if is_foreign(operator):
        return Kind.OPAQUE
    name = name_of(operator)
    if known := [kind for kind, names in _KINDS.items() if names.fullmatch(name)]:
        return known[0]
    by_element = torch.Tag.pointwise in operator.tags or operator.namespace == "prims"
    return Kind.FUNCTION if by_element or name in ("linspace", "polar") else Kind.OPAQUE


def kind_of(operator: Any, arguments: Any, options: dict[str, Any]) -> Kind:
    if not _BOTH.fullmatch(name_of(operator)):
        return _kind(operator)
    adds = any(value is True or value == "add" for value in (*arguments[3:], *options.values()))
    return Kind.SUM if adds else Kind.COPY
