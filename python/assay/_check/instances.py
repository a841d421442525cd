"""A pair of functions at each of its sizes: the examples there, and what the reference gives."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from assay._check import operands
from assay._check.answers import Solver
from assay._check.examples import Example
from assay._check.pair import Pair
from assay._errors import Misuse, Unsupported
from assay._op import Shape

# A softmax's input is masked only if nothing but these comes before it.
_KEEPS_MASKS = (
    *("_to_copy", "new_empty_strided", "copy", "clone", "convert_element_type"),
    *("mul", "div", "add", "amax", "masked_fill", "where"),
)


@dataclass
class Instance:
    example: Example
    outputs: list[Any]  # The reference's, for their shapes and types.
    cost: int
    tape: Any


class Instances:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.solver = Solver(pair)
        self._known: dict[Shape, Instance | Exception] = {}
        #: The outputs that the reference gives in float64 for narrower inputs. A kernel need not.
        self.widened: set[int] = set()
        self.first = self.at(pair.examples.dims)
        if all(0 in output.shape for output in self.first.outputs):
            raise Misuse("its results on the examples are empty, so nothing is checked")

    def at(self, dims: Shape) -> Instance:
        if dims not in self._known:
            try:
                self._known[dims] = self._measure(dims)
            except Exception as error:
                if dims == self.pair.examples.dims:
                    raise
                self._known[dims] = error
        known = self._known[dims]
        if isinstance(known, Exception):
            raise Unsupported(f"at these sizes, it raises {type(known).__name__}: {known}")
        return known

    def cost_at(self, dims: Shape) -> int | None:
        with contextlib.suppress(Unsupported):
            return self.at(dims).cost
        return None

    def _measure(self, dims: Shape) -> Instance:
        example = self.pair.examples.at(dims)
        outputs = self.solver.natively(example, example.arrays)
        tape = self.solver.record(example, example.arrays)
        if dims == self.pair.examples.dims:
            self.solver.learn(example, outputs, tape)
        if tape is None:
            cost = 4 * sum(math.prod(array.shape) for array in (*example.arrays, *outputs))
        else:
            cost = sum(storage.size for storage in tape.storages)
        main: Any = self.pair.main
        narrow = main is not None and operands.type_name(main) != "float64"
        for index, output in enumerate(outputs):
            outputs[index] = output.detach() if self.pair.is_torch else output
            if narrow and operands.type_name(output) == "float64":
                self.widened.add(index)
                outputs[index] = operands.cast(outputs[index], main.dtype)
        return Instance(example, outputs, cost, tape)

    def incoming(self, shapes: Instance) -> list[Any]:
        return [shapes.outputs[i] for i in self.pair.differentiable]

    def arrays(self, shapes: Instance, values: Sequence[Any], gradient: str) -> list[Any]:
        """The operands' `values` as the functions take them."""
        arrays = shapes.example.arrays_from(values)
        for own, output in zip(values[len(arrays) :], self.incoming(shapes), strict=True):
            arrays.append(_lay_out_gradient(operands.restored(own, output), gradient))
        return arrays

    def takes_masks(self) -> bool:
        tape = self.first.tape
        targets = self.pair.varying()
        if tape is None or not targets:
            return False
        from assay._trace.kinds import name_of

        reached = {tape.inputs[targets[0]].storage}
        for step in tape.steps:
            if not any(view.storage in reached for view in step.reads):
                continue
            if name_of(step.operator) not in _KEEPS_MASKS:
                return "softmax" in step.opened_from or "logsumexp" in step.opened_from
            reached |= {view.storage for view in (*step.results, *step.changes) if view is not None}
        return False


def _lay_out_gradient(values: Any, layout: str) -> Any:
    """As autograd gives it after a transpose, after a concatenation, or after a sum."""
    shape = tuple(values.shape)
    if layout == "dense" or not shape or 0 in shape:
        return values
    if layout == "broadcast":
        return values.reshape(-1)[0].clone().expand(shape)
    if layout == "transposed":
        gap = 2 if len(shape) == 1 else 1
        return operands.laid_out(values, [gap * math.prod(shape[:i]) for i in range(len(shape))])
    padded = (*shape[:-1], shape[-1] + 16)
    return operands.laid_out(values, [math.prod(padded[i + 1 :]) for i in range(len(shape))])
