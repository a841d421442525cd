"""Converts between numbers and codes of eight or four bits.

PyTorch has no arithmetic on four-bit types, which arrive as flat bytes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

import assay

F4_LARGEST = 6


def unpack(packed: Tensor, shape: assay.Shape) -> Tensor:
    nibbles = torch.stack([packed & 15, packed >> 4], -1)
    return nibbles.flatten()[: math.prod(shape)].view(shape)


def pack(nibbles: Tensor) -> Tensor:
    flat = functional.pad(nibbles.flatten().byte(), (0, nibbles.numel() % 2))
    return flat[0::2] | flat[1::2] << 4


def from_f4(packed: Tensor, shape: assay.Shape) -> Tensor:
    """The sizes of f4e2m1 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and its highest bit is the sign."""
    code = torch.arange(8, device=packed.device)
    sizes = (code / 2).maximum(code - 2).maximum(2 * code - 8)
    return torch.cat([sizes, -sizes])[unpack(packed, shape).int()]


def to_f4(x: Tensor) -> Tensor:
    """Saturates, and ties go to the even code. The spacing doubles at 2 and at 4."""
    size = x.abs().clamp(max=F4_LARGEST)
    coarse = torch.where(size < 4, size.round() + 2, (size / 2).round() + 4)
    code = torch.where(size < 2, (2 * size).round(), coarse)
    return pack(code + 8 * (x < 0))


def code_range(dtype: torch.dtype) -> tuple[float, float]:
    """Bytes stand for f4e2m1."""
    if dtype == torch.uint8:
        return -F4_LARGEST, F4_LARGEST
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min, info.max


def encode(x: Tensor, dtype: torch.dtype) -> Tensor:
    """The nearest codes, with saturation. Bytes stand for f4e2m1."""
    if dtype == torch.uint8:
        return to_f4(x)
    return (x if dtype.is_floating_point else x.round()).clamp(*code_range(dtype)).to(dtype)
