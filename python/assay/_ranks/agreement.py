"""Says which rank is to blame when ranks that should have the same bits do not."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from assay import _abi
from assay._check import operands
from assay._errors import Failure

_CLEARLY_FURTHER = 16


def names_of(ranks: Sequence[int]) -> str:
    *first, last = map(str, ranks)
    return f"ranks {', '.join(first)} and {last}" if first else f"rank {last}"


def same_bits(a: Any, b: Any) -> bool:
    """Unlike ==, it tells -0 from +0, and one dtype from another. None stands for no gradient."""
    if a is None or b is None:
        return a is b
    return (a.dtype, a.shape) == (b.dtype, b.shape) and torch.equal(_bytes(a), _bytes(b))


def _bytes(tensor: Any) -> Any:
    dense = tensor.to_dense().clone(memory_format=torch.contiguous_format)
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def _distance(own: Any, right: Any) -> float:
    if own is None or right is None or own.shape != right.shape:
        return 0 if own is right else math.inf
    own, right = (operands.widened(each.to_dense()) for each in (own, right))
    error = (own - right).where(~operands.same_elements(own, right), 0)
    return float((error.norm() / (right.nan_to_num(0, 0, 0).norm() or 1)).nan_to_num(math.inf))


def disagreement(what: str, by_rank: Sequence[Any], right: Any) -> Failure:
    """`right` is the reference's tensor, in its own arithmetic."""
    distances = [_distance(own, right) for own in by_rank]
    least, most = min(distances), max(distances)
    message = f"{what} is not the same on all ranks: "
    rounding = (
        torch.finfo(right.dtype).eps if right is not None and right.is_floating_point() else 0
    )
    far = _CLEARLY_FURTHER * max(least, rounding)
    if wrong := [rank for rank, each in enumerate(distances) if each > far]:
        message += (
            f"on {names_of(wrong)} its relative error is {'up to ' * (len(wrong) > 1)}{most:.2g}, "
            f"and on rank {distances.index(least)} it is {least:.2g}"
        )
    else:
        others = [rank for rank, own in enumerate(by_rank) if not same_bits(own, by_rank[0])]
        message += (
            f"rank 0 has other bits than {names_of(others) if others else 'another'}, and their "
            f"relative errors are up to {most:.2g}"
        )
    return Failure(_abi.MISMATCH, message)
