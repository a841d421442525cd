"""Reads the tensors that autograd holds for a backward pass, without disturbing it."""

from collections.abc import Collection
from typing import Any

import torch


def activations(loss: Any, weights: Collection[Any]) -> list[Any]:
    """Copies of the masks and the floating-point ones that are no views of `weights`."""
    skipped = {tensor.untyped_storage().data_ptr() for tensor in weights}
    found: dict[Any, Any] = {}
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [child for child, _ in node.next_functions]
        for name in (name for name in dir(node) if name.startswith("_raw_saved_")):
            held = getattr(node, name)
            # Unpacking would run a checkpointed layer again, and move its statistics.
            for each in held if type(held) is tuple else [held]:
                tensor: Any = getattr(each, "data", None)
                if _is_plain(tensor) and tensor.untyped_storage().data_ptr() not in skipped:
                    found[tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype] = tensor
    return [tensor.detach().clone() for tensor in found.values()]


def _is_plain(tensor: Any) -> bool:
    return bool(
        type(tensor) is torch.Tensor
        and tensor.layout == torch.strided
        and (tensor.dtype == torch.bool or (tensor.is_floating_point() and tensor.itemsize > 1))
        and tensor.numel() > 0
    )
