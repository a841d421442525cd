"""Runs a tape in float64. A subclass may move the inputs and each step's results."""

from collections.abc import Iterator
from typing import Any

import torch

from assay._trace import kinds
from assay._trace.tape import Step, Tape, Untraceable, View, as_list, is_real, mapped


def wide(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def parts(tensor: Any) -> Any:
    """A complex tensor as pairs of real numbers."""
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


class Replay:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self._memory: dict[int, Any] = {}

    def start(self, number: int, values: Any) -> None:
        """May change the flat `values` of a storage that no step makes."""

    def step(self, index: int, step: Step, arguments: Any, options: dict[str, Any]) -> None:
        self.store(step, self.call(step, arguments, options))

    def run(self) -> list[Any]:
        with torch.no_grad():
            for _ in self.advance():
                pass
            return [self.load(view).resolve_conj().resolve_neg() for view in self.tape.outputs]

    def advance(self) -> Iterator[int]:
        """Gives the index of each step once it is taken."""
        tape = self.tape
        last_use = {v.storage: i for i, step in enumerate(tape.steps) for v in step.reads}
        for view in tape.outputs:
            last_use.pop(view.storage, None)
        for index, step in enumerate(tape.steps):
            self.step(index, step, *mapped((step.arguments, step.options), View, self.load))
            yield index
            for view in step.reads:
                if last_use.get(view.storage) == index:
                    self._memory.pop(view.storage, None)

    def load(self, view: View) -> Any:
        storage = self.tape.storages[view.storage]
        if view.storage not in self._memory:
            self._memory[view.storage] = storage.start.to(wide(storage.dtype), copy=True)
            self.start(view.storage, self._memory[view.storage])
        flat = self._memory[view.storage]
        if view.dtype.is_complex:
            flat = torch.view_as_complex(flat.view(-1, 2))
        elif view.dtype != storage.dtype:  # Its bits are read as another type.
            flat = flat.to(storage.dtype).view(view.dtype).to(wide(view.dtype))
        tensor = flat.as_strided(view.shape, view.strides, view.offset)
        tensor = tensor.conj() if view.conjugate else tensor
        return torch._neg_view(tensor) if view.negative else tensor

    def call(self, step: Step, arguments: Any, options: dict[str, Any]) -> list[Any]:
        if not kinds.is_foreign(step.operator):
            try:
                if step.operator.namespace == "prims" or "dtype" in options:
                    arguments, options = mapped((arguments, options), torch.dtype, wide)
                results = as_list(step.operator(*arguments, **options))
            except NotImplementedError:
                pass  # It has no kernel for float64.
            except (RuntimeError, IndexError) as error:
                if step.kind != kinds.Kind.OPAQUE:
                    raise Untraceable(f"{step.operator} fails in float64: {error}") from None
            else:
                if "empty" in kinds.name_of(step.operator) and is_real(results[0].dtype):
                    results[0].fill_(torch.nan)
                if "embedding_bag" in kinds.name_of(step.operator) and len(results) > 1:
                    # Its lists for the backward pass have other lengths in float64.
                    results[1:] = self._call_narrowly(step)[1:]
                return results
        return self._call_narrowly(step)

    def _call_narrowly(self, step: Step) -> list[Any]:
        narrow = {view: self.load(view).to(view.dtype) for view in step.reads}
        arguments, options = mapped((step.arguments, step.options), View, narrow.__getitem__)
        results = as_list(step.operator(*arguments, **options))
        for view in step.changes:
            self.load(view).copy_(narrow[view])
        return results

    def store(self, step: Step, results: list[Any]) -> None:
        for view, result in zip(step.results, results, strict=True):
            if view is None:
                continue
            if result is None or result.shape != view.shape:
                raise Untraceable(f"the shape that {step.operator} gives depends on a rounding")
            storage = self.tape.storages[view.storage]
            dtype = wide(storage.dtype)
            if view.dtype.is_floating_point and view.dtype.itemsize == 1:
                result = result.to(view.dtype)  # A cast to fp8 is part of what is meant.
            fits = result.stride() == view.strides and result.numel() == storage.size
            if fits and result.dtype == dtype and step.operator.namespace != "prims":
                self._memory[view.storage] = result.as_strided((storage.size,), (1,))
            else:
                self._memory[view.storage] = result.new_zeros(storage.size, dtype=dtype)
                self.load(view).copy_(result)
        for view, values in step.anchors.items():
            self.load(view).copy_(values)
