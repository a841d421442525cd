"""Puts back what calls have done to the modules and tensors that a function holds."""

from typing import Any

import torch

from assay._check import operands, weights


def start_training(held: Any) -> None:
    """A module that is in training mode already may have layers that are frozen on purpose."""
    for module in weights.modules_of(held):
        if not module.training:
            module.train()


class Snapshot:
    def __init__(self, held: Any) -> None:
        tensors = weights.state_of(held).values()
        self._values = {id(t): (t, t.detach().clone()) for t in tensors}
        layers = [layer for module in weights.modules_of(held) for layer in module.modules()]
        self._modes = [(layer, layer.training) for layer in layers]
        # A layer may assign a new tensor to a buffer's name.
        self._homes = {
            id(tensor): (layer._buffers, name)
            for layer in layers
            for name, tensor in layer._buffers.items()
            if id(tensor) in self._values
        }

    def now(self, tensor: Any) -> Any:
        """What has the name that `tensor` had."""
        buffers, name = self._homes.get(id(tensor), ({"": tensor}, ""))
        return buffers[name]

    def set(self, tensor: Any, values: Any) -> None:
        if id(tensor) in self._homes:
            buffers, name = self._homes[id(tensor)]
            buffers[name] = tensor
        if not operands.overlaps(tensor):
            with torch.no_grad():
                tensor.copy_(values)

    def restore_tensors(self) -> None:
        for tensor, values in self._values.values():
            self.set(tensor, values)
            if tensor.is_leaf:
                tensor.grad = None

    def restore(self) -> None:
        self.restore_tensors()
        for layer, training in self._modes:
            layer.training = training
