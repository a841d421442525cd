"""Presents a training step to the runner, as an op whose answers follow its kernel."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from assay import _abi
from assay._check import gpu_math, kernels, operands
from assay._check.request import Request
from assay._check.results import Notes
from assay._check.sides import Sides
from assay._errors import Unsupported
from assay._kernel import Context, Traits
from assay._op import Case, InputMaker, Op, Shape, TracedAnswer
from assay._plan import Deferred
from assay._train import history
from assay._train.candidates import Alone, OnRanks
from assay._train.follower import Answer, Follower, accepted
from assay._train.rehearsal import Rehearsal, sides_of
from assay._train.trainer import trained

_SHELF = history.Shelf()  # A worker runs one test at a time.


def _bytes_of(key: str) -> Any:
    return torch.tensor(list(bytes.fromhex(key)), dtype=torch.uint8)


def _make_op(rehearsal: Rehearsal, declared: Sequence[Any]) -> type[Op]:
    sides = rehearsal.sides
    follower = Follower(sides, rehearsal.outputs, rehearsal.habits)
    examples = sides.examples.first.arrays
    likes = list(rehearsal.operands.values())

    latest: dict[str, list[Answer]] = {}  # By the key of the history that was last followed.

    def enter(op: Any) -> None:
        kernels.turn_to(sides, op)
        # A trace has many small steps, whose threads would spin for a core that another test has.
        torch.set_num_threads(max(len(os.sched_getaffinity(0)) // 2, 1))

    class Step(Op):
        id = sides.request.op_name
        version = sides.version()
        shape = sides.examples.shape_format()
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
            known = (
                [] if rehearsal.habits.random else follower.first_results(rehearsal.arrays(values))
            )
            return [TracedAnswer(exact.double().cpu()) for exact in known] + [
                TracedAnswer(torch.zeros(like.shape, dtype=torch.float64), flags=_abi.FOLLOWS)
                for like in likes[len(known) :]
            ]

        def _assay_follow(self, record: str, *values: Any) -> list[Any]:
            enter(self)
            key = history.key_of(record)
            if key not in latest:
                latest.clear()
                answers = follower.answers(rehearsal.arrays(values), history.read(record))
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


def _checked(rehearsal: Rehearsal, side: Any, context: Context, values: list[Any]) -> Deferred:
    done: history.History = side.run(rehearsal.arrays(values))
    context.counters |= side.counts
    return Deferred(_as_operands, rehearsal, done, context, values[0].device)


def _as_operands(
    rehearsal: Rehearsal, done: history.History, context: Context, device: Any
) -> list[Any]:
    before = [weight.reference for weight in trained(rehearsal.sides)]
    found: list[Any] = []
    sums: list[int] = []
    for step in done.steps:
        found += rehearsal.outputs.as_operands(step, before)
        sums += map(history.checksum, rehearsal.outputs.values(step, rehearsal.outputs.all))
        before = step.parameters
    key = hash(tuple(sums)).to_bytes(8, "little", signed=True).hex()
    context._record = _SHELF.put(key, dataclasses.replace(done, traits=context.traits))
    return [output.to(device) for output in (*found, _bytes_of(key))]


def _set_up(rehearsal: Rehearsal, side: Any, op: Any, context: Context) -> Callable[..., Any]:
    _SHELF.begin_plan((side, op))
    side.start(context.threads)
    if not getattr(op, "timed", False):
        return lambda **given: _checked(rehearsal, side, context, list(given.values()))
    bound: dict[int, Callable[[], Any]] = {}

    def timed(**given: Any) -> Deferred:
        values = list(given.values())
        if id(values[0]) not in bound:
            bound[id(values[0])] = side.bare_step(rehearsal.arrays(values))
        bound[id(values[0])]()
        # What is checked is one more run, from the first weights.
        return Deferred(lambda: _checked(rehearsal, side, context, values)())

    return timed


def register(request: Request) -> Notes:
    sides = sides_of(request)
    if sides.on_gpu:
        gpu_math.set_up(torch, request.traits)
    rehearsal = Rehearsal(sides)
    inputs = dict(zip(sides.input_names, sides.examples.first.arrays, strict=True))
    declared, dtypes = kernels.operands_for(sides, inputs, rehearsal.operands)

    def set_up(own: Sides) -> kernels.SetUp:
        side = (Alone if request.ranks == 1 else OnRanks)(own, rehearsal.habits)
        return functools.partial(_set_up, rehearsal, side)

    op = _make_op(rehearsal, declared)
    kernels.add(
        sides,
        op,
        dtypes,
        rehearsal.tape,
        rehearsal.bytes,
        set_up(sides),
        lambda r: set_up(sides_of(r)),
    )
    return Notes(doubts=kernels.doubts_about(sides))
