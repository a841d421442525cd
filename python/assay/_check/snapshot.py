"""Puts back what calls have done to the modules and tensors that a function holds."""

from collections.abc import Iterable
from typing import Any

import torch

from assay._check import operands, weights


def start_training(held: Any) -> None:
    """A module that is in training mode already may have layers that are frozen on purpose."""
    for module in weights.modules_of(held):
        if not module.training:
            module.train()


class Modes:
    """Which layers are in training mode."""

    def __init__(self, held: Any) -> None:
        self._modes = [(layer, layer.training) for layer in weights.layers_of(held)]

    def restore(self) -> None:
        for layer, training in self._modes:
            if layer.training != training:
                layer.training = training


class Homes:
    """Where the buffers are, since a layer may assign a new tensor to a buffer's name."""

    def __init__(self, held: Any) -> None:
        self._homes = {
            id(tensor): (layer._buffers, name)
            for layer in weights.layers_of(held)
            for name, tensor in layer._buffers.items()
            if tensor is not None
        }

    def now(self, tensor: Any) -> Any:
        """What has the name that `tensor` had. One of another shape is a cache that has grown."""
        buffers, name = self._homes.get(id(tensor), ({"": tensor}, ""))
        return buffers[name] if getattr(buffers[name], "shape", None) == tensor.shape else tensor

    def put_back(self, tensor: Any) -> None:
        if self.now(tensor) is not tensor:
            buffers, name = self._homes[id(tensor)]
            buffers[name] = tensor


class Snapshot:
    def __init__(self, held: Any, tensors: Iterable[Any] | None = None) -> None:
        """It keeps the values of `tensors`, which by default are all that `held` has."""
        if tensors is None:
            tensors = (*weights.state_of(held).values(), *weights.unsaved_buffers(held).values())
        self._values = [(tensor, tensor.detach().clone()) for tensor in tensors]
        self._modes = Modes(held)
        self.homes = Homes(held)

    def set(self, tensor: Any, values: Any) -> None:
        self.homes.put_back(tensor)
        if not operands.overlaps(tensor) and not tensor.is_inference():
            with torch.no_grad():
                tensor.copy_(values)

    def changed(self) -> list[Any]:
        return [t for t, values in self._values if not operands.same(self.homes.now(t), values)]

    def is_updated(self, tensor: Any) -> bool:
        """Whether it has other values now. A cast to another type is no update."""
        now = self.homes.now(tensor)
        return any(t is tensor and not operands.same(now, v.to(now.dtype)) for t, v in self._values)

    def restore_unseen(self) -> None:
        """Puts back the values alone, and leaves each tensor's version as it is."""
        for tensor, values in self._values:
            self.homes.put_back(tensor)
            if tensor.shape != values.shape:
                continue
            # Comparing would wait for the GPU, and so end the runner's hold on its stream.
            needless = (
                operands.overlaps(tensor) if tensor.is_cuda else operands.same(tensor, values)
            )
            if not needless:
                tensor.data.copy_(values)

    def restore_tensors(self) -> None:
        """Also drops their gradients."""
        for tensor, values in self._values:
            if tensor.shape == values.shape:
                self.set(tensor, values)
            if tensor.is_leaf:
                tensor.grad = None

    def restore(self) -> None:
        self.restore_tensors()
        self._modes.restore()
