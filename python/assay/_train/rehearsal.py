"""What one step of the reference on the examples shows: its outputs, habits and needs."""

from collections.abc import Sequence
from typing import Any

import torch

from assay._check import dropout, operands, weights
from assay._check.examples import seed_libraries
from assay._check.request import Request
from assay._check.sides import Sides
from assay._errors import Misuse, describe, is_out_of_memory
from assay._trace import tape
from assay._train.history import Step
from assay._train.outputs import Outputs
from assay._train.trainer import Habits, Trainer, seed_of, trained

# About what the workers need together.
_BYTES_PER_ACTIVATION = 100  # Of those that autograd saves.
_BYTES_PER_PARAMETER = 80
_BYTES_PER_PARAMETER_AND_STEP = 24


def sides_of(request: Request) -> Sides:
    sides = Sides(request)
    if not trained(sides):
        raise Misuse("train=True needs a reference with parameters that have gradients")
    for weight in trained(sides):
        if weight.candidate is None:
            raise Misuse(
                f"the candidate has nothing for the reference's parameter `{weight.name}`, so its "
                "steps cannot be followed; freeze that, or use backward=True"
            )
    return sides


def _buffers_of(reference: Any) -> dict[str, Any]:
    held = weights.state_of(reference) | weights.unsaved_buffers(reference)
    return {name: t for name, t in held.items() if not isinstance(t, torch.nn.Parameter)}


class Rehearsal:
    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.tape: Any = None  #: Of one pass, if the check is on a GPU.
        trainer = Trainer(sides, "reference", Habits())
        try:
            with trainer.training():
                first, order, changed = self._step(trainer)
        except Exception as error:
            if isinstance(error, Misuse) or is_out_of_memory(error):
                raise
            raise Misuse(
                f"on the examples, the reference's step raised {describe(error)}"
            ) from None
        if not first.passes[0].loss.isfinite():
            raise Misuse("the reference's loss on the examples is not finite")
        seed_libraries(seed_of(0, 0))
        unsaved = weights.unsaved_buffers(sides.request.reference)
        self.habits = Habits(
            random=first.passes[0].drawn != dropout.mark(),
            unsaved=tuple(name for name in changed if name in unsaved),
        )
        for weight in sides.weights:
            if (
                weight.name in changed
                and weight.candidate is None
                and weight.reference.is_floating_point()
            ):
                raise Misuse(
                    f"the reference updates its buffer `{weight.name}`, and the candidate "
                    "has none like it"
                )
        sides.expect(first.passes[0].results)
        self.outputs = Outputs(sides, self.habits, first, order)
        likes = [
            output.as_operand(output.like, output.like if output.kind == "change" else None)
            for output in self.outputs.all
        ]
        names = [*self.outputs.names(), sides.names.add("checksum")]
        likes = [*likes * sides.request.steps, torch.empty(8, dtype=torch.uint8)]
        #: The last holds a checksum, so that a bit that changes shows despite the sums.
        self.operands = dict(zip(names, likes, strict=True))
        activations = sum(tensor.numel() for own in first.passes for tensor in own.saved)
        parameters = sum(parameter.numel() for parameter in trainer.parameters)
        self.bytes = _BYTES_PER_ACTIVATION * activations + parameters * (
            _BYTES_PER_PARAMETER + _BYTES_PER_PARAMETER_AND_STEP * sides.request.steps
        )

    def _step(self, trainer: Trainer) -> tuple[Step, list[int], list[str]]:
        """Also gives the order in which the gradients come, and the buffers that change."""
        arrays, reference = self.sides.examples.first.arrays, self.sides.request.reference
        copies = list(map(operands.fresh, arrays))
        before = {name: t.detach().clone() for name, t in _buffers_of(reference).items()}
        optimizer = trainer.new_optimizer()
        order: dict[int, None] = {}
        hooks = [
            parameter.register_post_accumulate_grad_hook(lambda _, i=index: order.setdefault(i))
            for index, parameter in enumerate(trainer.parameters)
            if parameter.requires_grad
        ]
        first = trainer.gradients_of_all_ranks(copies, 0, watched=True)
        for hook in hooks:
            hook.remove()
        if not all(map(operands.same, copies, arrays)):
            raise Misuse("the reference changes its inputs; give it copies in a lambda")
        changed = [
            name
            for name, now in _buffers_of(reference).items()
            if name in before
            and now.shape == before[name].shape
            and not operands.same(now, before[name])
        ]
        if self.sides.on_gpu:
            self.tape = tape.record(lambda: [trainer.one_pass(copies, 0, 0).loss], [], True)
        for parameter, gradient in zip(trainer.parameters, first.gradients, strict=True):
            parameter.grad = gradient
        trainer.step_with(optimizer)
        return first, list(order | dict.fromkeys(range(len(trainer.parameters)))), changed

    def arrays(self, values: Sequence[Any]) -> list[Any]:
        return self.sides.examples.first.arrays_from(values)
