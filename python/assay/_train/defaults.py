"""The loss and the optimiser of a step for which the user names none."""

import functools
from typing import Any

import torch

from assay._check import trees
from assay._errors import Misuse

_LEARNING_RATE = 1e-3
_MOMENTUM = 0.9


def optimizer(parameters: list[Any]) -> Any:
    return torch.optim.SGD(parameters, _LEARNING_RATE, _MOMENTUM)


@functools.cache
def _aim(shape: tuple[int, ...], device: Any, seed: int) -> Any:
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").to(device)


def loss(result: Any) -> Any:
    """The result's own, or else its squared distance from fixed random numbers."""
    graded = {
        path: leaf
        for path, leaf in trees.leaves(result)
        if isinstance(leaf, torch.Tensor) and leaf.requires_grad and not trees.is_in_cache(path)
    }
    if not graded:
        raise Misuse("no part of the result has a gradient, so there is nothing to train")
    for path in (("loss",), ()):
        if path in graded and graded[path].numel() == 1:
            return graded[path]
    return sum(
        (leaf - _aim(tuple(leaf.shape), leaf.device, seed)).abs().square().mean()
        for seed, (_, leaf) in enumerate(sorted(graded.items()))
        if leaf.numel() > 0
    )
