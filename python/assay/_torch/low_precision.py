"""Quantising, and products of quantised matrices."""

import math

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch import codes
from assay._torch.backend import CUBLAS_32, TENSOR_CORES, backend
from assay._torch.tensors import wide

# The rows and blocks in a tile of swizzled scales.
TILE_ROWS, TILE_BLOCKS = 128, 4


def swizzle(scales: Tensor) -> Tensor:
    """Pads scales[ROWS,blocks] to whole tiles, and puts them in the tiles' order."""
    rows, blocks = scales.shape
    padded = functional.pad(scales, (0, -blocks % TILE_BLOCKS, 0, -rows % TILE_ROWS))
    down, across = padded.size(0) // TILE_ROWS, padded.size(1) // TILE_BLOCKS
    return padded.view(down, 4, 32, across, TILE_BLOCKS).transpose(1, 3).reshape(padded.shape)


def unswizzle(scales: Tensor, rows: int, blocks: int) -> Tensor:
    down, across = scales.size(0) // TILE_ROWS, scales.size(1) // TILE_BLOCKS
    tiles = scales.reshape(down, across, 32, 4, TILE_BLOCKS)
    return tiles.transpose(1, 3).reshape(scales.shape)[:rows, :blocks]


def power_below(x: Tensor) -> Tensor:
    """The largest power of two that is at most x, which is positive."""
    return x / (2 * torch.frexp(x).mantissa)


def scales_for(rule: str, size: Tensor, largest_code: float, dtype: torch.dtype) -> Tensor:
    """Rounded to `dtype`, and at least its smallest normal number."""
    info = torch.finfo(dtype)
    size = size.clamp(min=torch.finfo(torch.float32).tiny)
    scale = size / largest_code
    if rule == "ocp":
        scale = power_below(size) / 2 ** math.floor(math.log2(largest_code))
    elif rule == "down":
        scale = power_below(scale)
    elif rule == "up" or info.eps == 1:
        below = power_below(scale)
        scale = below.where(below == scale, 2 * below)
    return scale.clamp(info.tiny, info.max).to(dtype)


@backend(
    assay.Quantize,
    mixed=[
        {"*": "bf16", "q": "i8"},
        {"*": "bf16", "q": "f4e2m1", "scale": "f8e8m0"},
        {"*": "bf16", "q": "f4e2m1", "scale": "f8e4m3"},
    ],
)
def quantize(
    op: assay.Quantize,
    x: Tensor,
    q: Tensor,
    scale: Tensor,
    given_scale: Tensor | None = None,
    global_scale: Tensor | None = None,
    zero_point: Tensor | None = None,
) -> None:
    if x.numel() == 0:
        return
    rows = wide(x).reshape(-1, x.numel() if op.per_tensor else x.size(-1))
    count, width = rows.shape
    block = min(op.block or width, width)
    # Copies of the last element fill the last block, and leave its range as it is.
    blocks = functional.pad(rows, (0, -width % block), "replicate").view(count, -1, block)
    factor = 1 if global_scale is None else global_scale
    lowest, highest = codes.code_range(q.dtype)

    def store(values: Tensor, output: Tensor) -> None:
        # The padding is zero bits, which in f8e8m0 are not the number zero.
        bits = values.view(torch.uint8) if values.element_size() == 1 else values
        output.view(bits.dtype).copy_((swizzle(bits) if op.swizzled else bits).view(output.shape))

    if given_scale is None:
        least, most = blocks.amin(-1), blocks.amax(-1)
        size = most.maximum(-least) if zero_point is None else most - least
        largest_code = highest if zero_point is None else highest - lowest
        steps = scales_for(op.scale_rule, factor * size, largest_code, scale.dtype)
        store(steps, scale)
    elif op.swizzled:
        steps = unswizzle(given_scale, count, blocks.size(1))
    else:
        steps = given_scale.reshape(count, -1)
    steps = steps.to(blocks.dtype)
    quotients = factor * blocks / steps[..., None]
    if zero_point is not None:
        # The largest i32 is no f32.
        zeros = codes.encode((lowest - factor * least / steps).double(), zero_point.dtype)
        store(zeros, zero_point)
        quotients += zeros[..., None]
    q.copy_(codes.encode(quotients.flatten(1)[:, :width], q.dtype).reshape(q.shape))


def spread(per_block: Tensor, block: assay.Shape, shape: assay.Shape) -> Tensor:
    """Repeats each element over its block of a matrix. An axis with one block broadcasts."""
    for axis in (0, 1):
        if block[axis] > 1 and per_block.size(axis) != 1:
            per_block = per_block.repeat_interleave(block[axis], axis).narrow(axis, 0, shape[axis])
    return per_block


@backend(
    assay.ScaledMatMul,
    cuda_16=CUBLAS_32,
    cuda_32=CUBLAS_32,
    mixed=[
        {"*": "bf16", "a": "i8", "b": "i8"},
        {"*": "bf16", "a": "f4e2m1", "b": "f4e2m1", "a_scale": "f8e8m0", "b_scale": "f8e8m0"},
    ],
)
def scaled_matmul(
    op: assay.ScaledMatMul,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    y: Tensor,
    context: assay.Context,
    bias: Tensor | None = None,
    a_zero: Tensor | None = None,
) -> None:
    """torch._scaled_mm takes only some blocks, sizes and GPUs, so this multiplies in f32."""
    a, b = (
        codes.from_f4(given, context.shapes[name]) if given.dtype == torch.uint8 else wide(given)
        for name, given in (("a", a), ("b", b))
    )
    if a_zero is not None:
        a = a - spread(a_zero, op.a_block, a.shape)
    a = a * spread(wide(a_scale), op.a_block, a.shape)
    b = b * spread(wide(b_scale), op.b_block, b.shape)
    product = op.alpha * functional.linear(a, b)
    y.copy_(product if bias is None else product + bias)


@backend(assay.QuantizedMatMul, cuda_16=TENSOR_CORES, cuda_32=CUBLAS_32)
def quantized_matmul(
    a: Tensor,
    w: Tensor,
    scale: Tensor,
    group: int,
    context: assay.Context,
    zero: Tensor | None = None,
    bias: Tensor | None = None,
    group_index: Tensor | None = None,
) -> Tensor:
    """Dequantises the u4 weights to the dtype in every call."""
    if group_index is None:
        group_index = torch.arange(a.size(1), device=a.device) // (group or a.size(1))
    weights = codes.unpack(w, context.shapes["w"]).to(a.dtype)
    weights -= 8 if zero is None else zero.index_select(1, group_index)
    return functional.linear(a, weights * scale.index_select(1, group_index), bias)
