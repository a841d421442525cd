"""The values of a training step that are compared, in the order in which they arise.

A large model's gradients would not fit in memory beside their limits. So a large tensor is compared
by sums: each row gives a few, in which every element has a random sign. A wrong element shows in
all the sums of its row, and they have the same relative error as the row.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch

from assay._check import operands
from assay._check.sides import Sides
from assay._errors import Misuse
from assay._train import trainer
from assay._train.history import Step

_MOST_WHOLE_PARAMETERS = 1 << 20  # In a model, up to which all are compared element by element.
_MOST_WHOLE_RESULT = 1 << 18
_SUMS = 4096  # That a tensor gets, unless it has more rows.
_MOST_SUMS_IN_A_ROW = 16
_MOST_BATCH = 63  # A longer first axis is taken for the rows of a weight.

Kind = Literal["result", "loss", "buffer", "gradient", "input gradient", "change"]


@functools.lru_cache(maxsize=256)
def _signs(width: int, count: int, device: Any) -> Any:
    generator = torch.Generator().manual_seed(0)
    bits = torch.randint(2, (width, count), generator=generator, device="cpu")
    return ((2 * bits - 1).double() / math.sqrt(width)).to(device)


def _sums(values: Any) -> Any:
    rows = values.reshape(len(values), -1) if values.dim() > 1 else values.reshape(-1, 1)
    if values.dim() > 2 and len(values) <= _MOST_BATCH:  # Its rows are along the last axis.
        rows = values.reshape(-1, values.shape[-1])
    count = max(min(_SUMS // len(rows), _MOST_SUMS_IN_A_ROW), 1)
    return rows.double() @ _signs(rows.shape[1], count, rows.device)


@dataclass(frozen=True)
class Output:
    name: str
    kind: Kind
    index: int  #: In the list of its kind.
    rank: int
    like: Any  #: A tensor without values, which has the shape and dtype of the reference's.
    summed: bool

    def judged(self, values: Any, before: Any = None) -> Any:
        """What is compared of it. A change is from the parameter's values `before`."""
        values = operands.stored(values)
        if before is not None:
            values = values.double() - operands.stored(before)
        return _sums(values) if self.summed else values

    def as_operand(self, values: Any, before: Any = None) -> Any:
        values = self.judged(values, before)
        derived = self.summed or self.kind == "change"
        return values.float() if derived and self.like.dtype.to_real() != torch.float64 else values


class Outputs:
    """Those of one step. Later steps have the same, with the step's number in their names."""

    def __init__(
        self, sides: Sides, habits: trainer.Habits, first: Step, backward_order: Sequence[int]
    ) -> None:
        """`first` is the reference's. Gradients come as the backward pass makes them."""
        self._sides = sides
        self.all: list[Output] = []
        weights, buffers = trainer.trained(sides), trainer.buffers(sides, habits)
        large = sum(weight.reference.numel() for weight in weights) > _MOST_WHOLE_PARAMETERS
        most = 2 * _SUMS if large else math.inf
        graded = [
            name
            for name, array in zip(sides.input_names, sides.examples.first.arrays, strict=True)
            if array.requires_grad
        ]
        for rank, own in enumerate(first.passes):
            for index, path in enumerate(sides.paths):
                self._add(
                    ("y", *path), "result", index, own.results[path], _MOST_WHOLE_RESULT, rank
                )
            self._add(("loss",), "loss", 0, own.loss, 1, rank)
        for index, weight in enumerate(buffers):
            self._add((weight.name, "after"), "buffer", index, weight.reference, most)
        for index in backward_order:
            self._add(
                ("grad", weights[index].name), "gradient", index, weights[index].reference, most
            )
        for rank, own in enumerate(first.passes):
            for index, (name, like) in enumerate(zip(graded, own.input_gradients, strict=True)):
                self._add(("grad", name), "input gradient", index, like, _MOST_WHOLE_RESULT, rank)
        for index, weight in enumerate(weights):
            self._add(("change", weight.name), "change", index, weight.reference, most)

    def _add(
        self,
        words: tuple[str, ...],
        kind: Kind,
        index: int,
        like: Any,
        most: float,
        rank: int | None = None,
    ) -> None:
        summed = like.numel() > most and like.dim() > 1 and like.is_floating_point()
        words += ("sums",) * summed
        if rank is not None and self._sides.request.ranks > 1:
            words += (f"rank{rank}",)
        like = torch.empty_like(like, device="meta")
        self.all.append(Output(self._sides.names.add(*words), kind, index, rank or 0, like, summed))

    def names(self) -> list[str]:
        """Call it once."""
        later = range(2, self._sides.request.steps + 1)
        return [output.name for output in self.all] + [
            self._sides.names.add(output.name, f"step{step}")
            for step in later
            for output in self.all
        ]

    def values(self, step: Step, which: Sequence[Output]) -> list[Any]:
        """Raises Misuse if one is not of the reference's shape and dtype."""
        results = [self._sides.in_order(own.results) for own in step.passes]
        sources: dict[Kind, Callable[[Output], Any]] = {
            "result": lambda o: results[o.rank][o.index],
            "loss": lambda o: step.passes[o.rank].loss,
            "buffer": lambda o: step.buffers[o.index],
            "gradient": lambda o: step.gradients[o.index],
            "input gradient": lambda o: step.passes[o.rank].input_gradients[o.index],
            "change": lambda o: step.parameters[o.index],
        }
        found = []
        for output in which:
            own, like = sources[output.kind](output), output.like
            if own is None:
                own = torch.zeros_like(like, device=step.passes[0].loss.device)
            if own.shape != like.shape or own.dtype != like.dtype:
                expected, got = (
                    f"{operands.type_name(t)} of shape {tuple(t.shape)}" for t in (like, own)
                )
                raise Misuse(
                    f"expected `{output.name}` in {expected}, like the reference's, found {got}"
                )
            found.append(own.to_dense())
        return found

    def as_operands(self, step: Step, before: Sequence[Any]) -> list[Any]:
        """`before` are the parameters that the step began with."""
        return [
            output.as_operand(values, before[output.index] if output.kind == "change" else None)
            for output, values in zip(self.all, self.values(step, self.all), strict=True)
        ]
