"""Registers a function for each device and dtype, with the traits of PyTorch's libraries."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

import assay
from assay import _dtypes, _tf32

Target = TypeVar("Target", bound=Callable[..., Any])

ORDINARY = assay.Traits()
TENSOR_CORES = assay.Traits(truncated_sums=True, rounded_intermediates=True)
FLASH = assay.Traits(truncated_sums=True, approximate_math=True)
CUBLAS_32 = _tf32.for_cublas(torch, ORDINARY)
# cuDNN may choose Winograd, whose transformed tiles it stores in the tensor's own dtype.
CUDNN_16 = dataclasses.replace(TENSOR_CORES, transform=True, uses_cudnn=True)
CUDNN_32 = _tf32.for_cudnn(torch, assay.Traits(transform=True, uses_cudnn=True))


def _exists(dtypes: Mapping[str, str]) -> bool:
    """Older releases of PyTorch lack f8e8m0. Four-bit types arrive as bytes."""
    named = map(_dtypes.named, dtypes.values())
    return all(dtype.bits < 8 or hasattr(torch, dtype.long_name) for dtype in named)


def backend(
    op: type[assay.Op],
    *,
    cpu_16: assay.Traits = ORDINARY,
    cuda_16: assay.Traits = ORDINARY,
    cuda_32: assay.Traits = ORDINARY,
    mixed: Sequence[Mapping[str, str]] = (),
) -> Callable[[Target], Target]:
    """Takes the traits for each device and width of dtype. `mixed` has more 16-bit kernels."""

    def register(target: Target) -> Target:
        narrow: list[str | Mapping[str, str]] = ["f16", "bf16", *filter(_exists, mixed)]
        assay.kernel(op, "torch")(target)
        assay.kernel(op, "torch", dtypes=narrow, traits=cpu_16)(target)
        if torch.version.cuda:
            assay.kernel(op, "torch", device="cuda", traits=cuda_32)(target)
            assay.kernel(op, "torch", device="cuda", dtypes=narrow, traits=cuda_16)(target)
        return target

    return register
