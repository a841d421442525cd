"""Presents a training step to the runner, as an op whose answers follow its kernel."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from assay import _abi
from assay._check import dropout, gpu_math, kernels, operands
from assay._check.examples import seed_libraries
from assay._check.request import Request
from assay._check.results import Notes
from assay._check.sides import Sides
from assay._errors import Misuse, Unsupported, describe, is_out_of_memory
from assay._kernel import Context, Traits
from assay._op import Case, InputMaker, Op, Shape, TracedAnswer
from assay._plan import Deferred
from assay._trace import tape
from assay._train import history
from assay._train.candidates import Alone, OnRanks
from assay._train.follower import Answer, Follower, accepted
from assay._train.outputs import Outputs
from assay._train.trainer import Trainer, seed_of, trained

_BYTES_PER_ACTIVATION = 100  # Of those that autograd saves.
_BYTES_PER_PARAMETER = 80
_BYTES_PER_PARAMETER_AND_STEP = 24
_SHELF = history.Shelf()  # A worker runs one test at a time.


def _sides_of(request: Request) -> Sides:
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


class _Training:
    """What one pass of the reference on the examples shows."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        trainer, arrays = Trainer(sides, "reference"), sides.examples.first.arrays
        order: dict[int, None] = {}
        hooks = [
            parameter.register_post_accumulate_grad_hook(lambda _, i=index: order.setdefault(i))
            for index, parameter in enumerate(trainer.parameters)
        ]
        with trainer.training():
            copies = list(map(operands.fresh, arrays))
            try:
                trainer.new_optimizer()
                first = trainer.gradients_of_all_ranks(copies, 0, watched=True)
            except Exception as error:
                if isinstance(error, Misuse) or is_out_of_memory(error):
                    raise
                raise Misuse(f"on the examples, the reference raised {describe(error)}") from None
            for hook in hooks:
                hook.remove()
            self.tape = None
            if sides.on_gpu:
                self.tape = tape.record(lambda: [trainer.one_pass(copies, 0, 0).loss], [], True)
        if not all(map(operands.same, copies, arrays)):
            raise Misuse("the reference changes its inputs; give it copies in a lambda")
        if not first.passes[0].loss.isfinite():
            raise Misuse("the reference's loss on the examples is not finite")
        seed_libraries(seed_of(0, 0))
        self.random = first.passes[0].drawn != dropout.mark()
        sides.expect(first.passes[0].results)
        activations = sum(tensor.numel() for own in first.passes for tensor in own.saved)
        parameters = sum(parameter.numel() for parameter in trainer.parameters)
        #: What the workers need together.
        self.bytes = _BYTES_PER_ACTIVATION * activations + parameters * (
            _BYTES_PER_PARAMETER + _BYTES_PER_PARAMETER_AND_STEP * sides.request.steps
        )
        order |= dict.fromkeys(range(len(trainer.parameters)))
        self.outputs = Outputs(sides, first, list(order))
        likes = [
            output.as_operand(output.like, output.like if output.kind == "change" else None)
            for output in self.outputs.all
        ]
        #: The last operand holds a checksum, so that a bit that changes shows despite the sums.
        names = [*self.outputs.names(), sides.names.add("checksum")]
        likes = [*likes * sides.request.steps, torch.empty(8, dtype=torch.uint8)]
        self.operands = dict(zip(names, likes, strict=True))

    def arrays(self, values: Sequence[Any]) -> list[Any]:
        examples = self.sides.examples.first.arrays
        return [operands.like(*pair) for pair in zip(values, examples, strict=False)]


def _bytes_of(key: str) -> Any:
    return torch.tensor(list(bytes.fromhex(key)), dtype=torch.uint8)


def _make_op(training: _Training, declared: Sequence[Any]) -> type[Op]:
    sides = training.sides
    follower = Follower(sides, training.outputs, training.random)
    examples = sides.examples.first.arrays
    likes = list(training.operands.values())

    latest: dict[str, list[Answer]] = {}  # By the key of the history that was last followed.

    def enter(op: Any) -> None:
        kernels.require_same_weights(op)
        torch.set_num_threads(len(os.sched_getaffinity(0)))

    class Step(Op):
        id = sides.request.op_name
        version = sides.version()
        shape = "x".join(name.upper() for name in sides.examples.sizes) or "SHAPE"
        arrays = "torch"
        default_cases = False
        operands = declared

        @classmethod
        def cases(cls) -> Iterator[Case]:
            yield Case(sides.examples.dims)

        def input_shapes(self, dims: Shape) -> list[Shape]:
            if dims != sides.examples.dims:
                raise Unsupported("a training step runs on its examples alone")
            return [*(tuple(operands.stored(array).shape) for array in examples), (0,)]

        def output_shapes(self, *shapes: Shape) -> list[Shape]:
            return [tuple(like.shape) for like in likes]

        def make_inputs(self, maker: InputMaker, *values: Any) -> None:
            for own, example in zip(values, examples, strict=False):
                own[...] = operands.widened(example)

        def reference(self, *values: Any) -> list[Any]:
            """Only a golden reads these. Masks depend on the machine's generator."""
            enter(self)
            latest.clear()
            known = [] if training.random else follower.first_results(training.arrays(values))
            return [TracedAnswer(exact.double().cpu()) for exact in known] + [
                TracedAnswer(torch.zeros(like.shape, dtype=torch.float64), flags=_abi.FOLLOWS)
                for like in likes[len(known) :]
            ]

        def _assay_follow(self, record: str, *values: Any) -> list[Any]:
            enter(self)
            key = history.key_of(record)
            if key not in latest:
                latest.clear()
                answers = follower.answers(training.arrays(values), history.read(record))
                latest[key] = [*answers, accepted(_bytes_of(key))]
            return [
                TracedAnswer(
                    answer.exact.cpu(),
                    terms=1,
                    flags=_abi.FOLLOWS | _abi.MAY_BE_NOISE * answer.may_be_noise,
                )
                for answer in latest[key]
            ]

        def _assay_limits(self, values: list[Any], traits: Traits, closer: bool) -> list[Any]:
            """The follower has had the traits, and has looked closer where it had to."""
            return [answer.allowed for answers in latest.values() for answer in answers]

    return kernels.completed(Step, sides)


def _checked(training: _Training, side: Any, context: Context, values: list[Any]) -> Deferred:
    done: history.History = side.run(training.arrays(values))
    context.counters |= side.counts
    return Deferred(_as_operands, training, done, context, values[0].device)


def _as_operands(
    training: _Training, done: history.History, context: Context, device: Any
) -> list[Any]:
    before = [weight.reference for weight in trained(training.sides)]
    found, sums = [], []
    for step in done.steps:
        found += training.outputs.as_operands(step, before)
        sums += map(history.checksum, training.outputs.values(step, training.outputs.all))
        before = step.parameters
    key = hash(tuple(sums)).to_bytes(8, "little", signed=True).hex()
    context._record = _SHELF.put(key, dataclasses.replace(done, traits=context.traits))
    return [output.to(device) for output in (*found, _bytes_of(key))]


def _set_up(training: _Training, side: Any, op: Any, context: Context) -> Callable[..., Any]:
    _SHELF.turn_to((side, op))
    side.start(context.threads)
    if not getattr(op, "timed", False):
        return lambda **given: _checked(training, side, context, list(given.values()))
    bound: dict[int, Callable[[], Any]] = {}

    def timed(**given: Any) -> Deferred:
        values = list(given.values())
        if id(values[0]) not in bound:
            bound[id(values[0])] = side.bare_step(training.arrays(values))
        bound[id(values[0])]()
        # What is checked is one more run, from the first weights.
        return Deferred(lambda: _checked(training, side, context, values)())

    return timed


def register(request: Request) -> Notes:
    sides = _sides_of(request)
    if sides.on_gpu:
        gpu_math.set_up(torch, request.traits)
    training = _Training(sides)
    inputs = dict(zip(sides.input_names, sides.examples.first.arrays, strict=True))
    declared, dtypes = kernels.operands_for(sides, inputs, training.operands)

    def set_up(own: Sides) -> kernels.SetUp:
        side = (Alone if request.ranks == 1 else OnRanks)(own, training.random)
        return functools.partial(_set_up, training, side)

    op = _make_op(training, declared)
    kernels.add(sides, op, dtypes, training.tape, training.bytes, set_up(sides), lambda r: set_up(_sides_of(r)))
    notes = Notes(doubts=kernels.doubts_about(sides))
    if training.random:
        notes.doubts.append(
            "It has dropout. If the candidate lays its masks out in another order, set that to 0."
        )
    return notes
