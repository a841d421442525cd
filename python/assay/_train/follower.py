"""Finds the right answer to each part of a candidate's training steps, from what came before it.

Two right runs of several steps drift far apart: a gradient that is only noise gives Adam a step of
full size, with either sign. So each step's passes start from the candidate's own weights and
buffers, and the reference's optimiser gets the candidate's own gradients. No fault escapes by that,
since each of those has been judged in its turn.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay._check import operands
from assay._check.sides import Sides
from assay._errors import Misuse, Unsupported
from assay._trace import anchors, cuts, tape
from assay._trace.limits import Allowance, Tracer
from assay._trace.ratios import is_sharp, worst_ratio
from assay._trace.replay import Replay
from assay._train.history import History, Step
from assay._train.outputs import Output, Outputs
from assay._train.trainer import Trainer, copy_of_optimizer

_NEAR = 0.8  # An output that has used this much of its first limits gets a closer look.
# Among a million elements, eight runs give a few far too small a deviation. The closer look would
# allow them more than this, and takes four times as long.
_FIRST_MARGIN = 2
_CLEARLY_WRONG = 2
_NEIGHBOURS = 2


@dataclass
class Answer:
    exact: Any
    allowed: Allowance
    ratio: float = 0  #: Of the candidate's error to its limits.
    may_be_noise: bool = False


def accepted(found: Any) -> Answer:
    """For values that are the reference's own, bit for bit."""
    zeros = torch.zeros_like(found, dtype=torch.float64)
    return Answer(found.double(), Allowance(zeros, zeros, zeros))


def _identical(a: Any, b: Any) -> bool:
    return bool(torch.equal(a, b))


def _excuse_cancelled(gradients: list[Answer]) -> None:
    """Some gradients are zero but for rounding, as that of a bias before a batch norm is. Limits
    that have grown too wide on the way back show in whole runs of layers instead."""
    sharp = [is_sharp(answer.exact, answer.allowed) for answer in gradients]
    for index, answer in enumerate(gradients):
        answer.may_be_noise = any(sharp[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1])


class Follower:
    def __init__(self, sides: Sides, outputs: Outputs, random: bool) -> None:
        self._sides, self._outputs, self._random = sides, outputs, random
        self._trainer = Trainer(sides, "reference")
        self._of_passes = [output for output in outputs.all if output.kind != "change"]
        self._changes = [output for output in outputs.all if output.kind == "change"]
        self._has_failed = False

    def first_results(self, arrays: Sequence[Any]) -> list[Any]:
        """The first outputs, which depend on no candidate, in float64."""
        which = [output for output in self._of_passes if output.kind in ("result", "loss")]
        with self._trainer.training():
            recorded, _ = self._record(arrays, 0, which)
        forward = dataclasses.replace(cuts.forward_of(recorded), outputs=recorded.outputs)
        return [o.judged(exact) for o, exact in zip(which, Replay(forward).run(), strict=True)]

    def answers(self, arrays: Sequence[Any], history: History) -> list[Answer]:
        """For all outputs of all steps."""
        own = self._trainer
        answers: list[Answer] = []
        self._has_failed = False
        with own.training():
            optimizer = own.new_optimizer()
            before = own.current_parameters()
            for index, step in enumerate(history.steps):
                answers += self._judge_passes(arrays, index, step, history)
                answers += self._judge_changes(optimizer, step, before, history)
                before = step.parameters
                own.load(own.weights, step.parameters)
                own.load(own.buffers, step.buffers)
        return answers

    def _record(self, arrays: Sequence[Any], index: int, which: list[Output]) -> tuple[Any, Step]:
        made: list[Step] = []

        def passes(*given: Any) -> list[Any]:
            made.append(self._trainer.gradients_of_all_ranks(given, index))
            return self._outputs.values(made[0], which)

        try:
            return tape.record(passes, list(map(operands.fresh, arrays)), may_escape=True), made[0]
        except tape.Untraceable as error:
            raise Misuse(f"its training step cannot be traced, as {error}") from None

    def _judge_passes(
        self, arrays: Sequence[Any], index: int, step: Step, history: History
    ) -> list[Answer]:
        own, which = self._trainer, self._of_passes
        values = self._outputs.values(step, which)
        found = [output.as_operand(each) for output, each in zip(which, values, strict=True)]
        buffers = own.current_buffers()
        threads = torch.get_num_threads()
        torch.set_num_threads(history.threads)
        native = own.gradients_of_all_ranks(list(map(operands.fresh, arrays)), index)
        torch.set_num_threads(threads)
        if not all(each.loss.isfinite() for each in native.passes):
            if self._has_failed:  # Its wrong weights leave nothing to judge.
                return list(map(accepted, found))
            raise Misuse(f"its loss is not finite in step {index + 1}; lower the learning rate")
        same = list(map(_identical, values, self._outputs.values(native, which)))
        if all(same):
            return list(map(accepted, found))

        own.load(own.buffers, buffers)
        recorded, traced = self._record(arrays, index, which)
        anchors.place(recorded, [t for each in step.passes for t in each.saved], history.traits)
        marks = [[each.drawn for each in run.passes] for run in (native, traced, step)]
        other_masks = self._random and marks[0] != marks[2]
        if marks[0] != marks[1]:
            raise Unsupported(
                "a fused attention draws dropout masks that cannot be traced; set its dropout to 0"
            )
        answers = self._measure(recorded, which, [o.judged for o in which], found, history, same)
        if other_masks and any(answer.ratio > 1 for answer in answers):
            raise Unsupported(
                "the candidate draws other random numbers than the reference, or none, so their "
                "dropout masks differ; set the dropout of both to 0"
            )
        pairs = zip(which, answers, strict=True)
        _excuse_cancelled([answer for output, answer in pairs if "gradient" in output.kind])
        return answers

    def _judge_changes(
        self, optimizer: Any, step: Step, before: Sequence[Any], history: History
    ) -> list[Answer]:
        own, which = self._trainer, self._changes
        found = [
            o.as_operand(*pair) for o, *pair in zip(which, step.parameters, before, strict=True)
        ]
        spare = copy_of_optimizer(optimizer, {}) if hasattr(optimizer, "param_groups") else None

        def give_gradients() -> list[Any]:
            for parameter, gradient in zip(own.parameters, step.gradients, strict=True):
                dense = gradient is not None and not gradient.is_sparse
                parameter.grad = torch.empty_like(parameter).copy_(gradient) if dense else gradient
            return [parameter.grad for parameter in own.parameters if parameter.grad is not None]

        give_gradients()
        own.step_with(optimizer)
        same = list(map(_identical, own.parameters, step.parameters))
        answers = list(map(accepted, found))
        if all(same):
            return answers
        if spare is None:
            raise Misuse("its optimiser is no torch.optim.Optimizer, and so cannot be traced")

        def take_step(*_: Any) -> list[Any]:
            own.step_with(spare)
            return own.parameters

        own.load(own.weights, before)
        try:
            recorded = tape.record(take_step, [*own.parameters, *give_gradients()], may_escape=True)
        except tape.Untraceable as error:
            raise Misuse(f"its optimiser cannot be traced, as {error}") from None
        for numbers, part in cuts.independent_parts(recorded):
            if all(same[i] for i in numbers):
                continue
            judged = [functools.partial(which[i].judged, before=before[i]) for i in numbers]
            chosen = [[each[i] for i in numbers] for each in (which, found, same)]
            measured = self._measure(part, chosen[0], judged, chosen[1], history, chosen[2])
            for number, answer in zip(numbers, measured, strict=True):
                answers[number] = answer
        return answers

    def _measure(
        self,
        recorded: Any,
        which: Sequence[Output],
        judged: Sequence[Callable[[Any], Any]],
        found: Sequence[Any],
        history: History,
        same: Sequence[bool],
    ) -> list[Answer]:
        """`same` marks what the candidate has just as the reference's own arithmetic gives it."""
        dtypes = [operands.stored(output.like).dtype for output in which]
        tracer = Tracer(recorded, dtypes, movable=(), judged_as=judged)
        answers = list(map(accepted, found))
        doubtful = [index for index, equal in enumerate(same) if not equal]
        # Once a test has failed, no closer look can save it.
        for closer in (False,) if self._has_failed else (False, True):
            if not doubtful:
                break
            allowances = tracer.allowances(history.traits, closer)
            for index in doubtful:
                allowed = Allowance(*(each.nan_to_num(0, math.inf) for each in allowances[index]))
                if not closer and dtypes[index].itemsize > 2 and dtypes[index].is_floating_point:
                    allowed = allowed._replace(limit=_FIRST_MARGIN * allowed.limit)
                is_change = which[index].kind == "change"
                if is_change:  # One that is too small for its parameter is lost, and not at random.
                    allowed = allowed._replace(bias=allowed.limit)
                ratio = worst_ratio(found[index], tracer.exact[index], allowed)
                answers[index] = Answer(tracer.exact[index], allowed, ratio, is_change)
            doubtful = [index for index in doubtful if answers[index].ratio > _NEAR]
        self._has_failed |= any(answer.ratio > _CLEARLY_WRONG for answer in answers)
        return answers
