"""Gives both sides of a check the same random numbers."""

import contextlib
import sys
import zlib
from collections.abc import Iterator

import torch

from assay._check.examples import seed_libraries


def eager_generator() -> contextlib.AbstractContextManager[object]:
    """What is compiled in it draws as eager PyTorch does. Inductor has a generator of its own."""
    if "torch._dynamo" not in sys.modules:
        return contextlib.nullcontext()
    from torch._inductor import config

    return config.patch(fallback_random=True)


@contextlib.contextmanager
def same_masks(seed: int) -> Iterator[None]:
    seed_libraries(seed)
    with eager_generator():
        yield


def mark() -> int:
    """Two sides that have drawn the same numbers since one seed have the same mark."""
    states = [torch.get_rng_state()]
    states += [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
    return zlib.crc32(b"".join(bytes(state.tolist()) for state in states))
