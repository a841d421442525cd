"""Finds the right answer to each part of a candidate's training steps, from what came before it.

Two right runs of several steps drift far apart: a gradient that is only noise gives Adam a step of
full size, with either sign. So each step's passes start from the candidate's own weights and
buffers, and the reference's optimiser gets the candidate's own gradients. No fault escapes by that,
since each of those has been judged in its turn.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay._check import operands, trees
from assay._check.compilations import holds_compiled
from assay._check.sides import Sides
from assay._errors import Misuse, Unsupported
from assay._kernel import Traits
from assay._trace import anchors, cuts, tape
from assay._trace.limits import Allowance, Tracer
from assay._trace.ratios import is_sharp, worst_ratio
from assay._trace.replay import Replay
from assay._train.history import History, Step
from assay._train.outputs import Output, Outputs
from assay._train.trainer import Habits, Trainer, copy_of_optimizer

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


class _Compared:
    """One output, as the candidate and the reference's own arithmetic give it."""

    def __init__(self, output: Output, values: Any, native: Any, before: Any = None) -> None:
        """`before` is the parameter of a change."""
        self.output, self.native = output, native
        self.judged = functools.partial(output.judged, before=before)
        self.found = output.as_operand(values, before)
        self.same = torch.equal(values, native)

    def answer(self, exact: Any, allowed: Allowance, scaling: float) -> Answer:
        if exact.isnan().any() and self.native.isfinite().all():
            raise Misuse(
                f"its trace gives NaN in `{self.output.name}`, as when an operator fills a "
                "tensor's memory by itself"
            )
        if is_change := self.output.kind == "change":
            # One that is too small for its parameter is lost, and not at random.
            allowed = allowed._replace(bias=allowed.limit)
        if scaling:
            factor = ((self.found * exact).sum() / exact.square().sum()).nan_to_num(1, 1, 1)
            exact = exact * factor.clamp(1 - scaling, 1 + scaling)
        return Answer(exact, allowed, worst_ratio(self.found, exact, allowed), is_change)


def _step_size_error(optimizer: Any) -> float:
    """A kernel computes 1 - beta in f32, where that cancels. The reference does so in Python."""
    rates = [
        float(rate)
        for group in optimizer.param_groups
        for _, rate in trees.leaves({key: each for key, each in group.items() if key != "params"})
        if isinstance(rate, float) and 0 <= rate < 1
    ]
    return torch.finfo(torch.float32).eps / (1 - max(rates, default=0))


def _excuse_cancelled(gradients: list[Answer]) -> None:
    """Some gradients are zero but for rounding, as that of a bias before a batch norm is. Limits
    that have grown too wide on the way back show in whole runs of layers instead."""
    sharp = [is_sharp(answer.exact, answer.allowed) for answer in gradients]
    for index, answer in enumerate(gradients):
        answer.may_be_noise = any(sharp[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1])


class Follower:
    def __init__(self, sides: Sides, outputs: Outputs, habits: Habits) -> None:
        self._outputs, self._random = outputs, habits.random
        self._trainer = Trainer(sides, "reference", habits)
        self._of_passes = [output for output in outputs.all if output.kind != "change"]
        self._changes = [output for output in outputs.all if output.kind == "change"]
        self._compiled = holds_compiled(sides.request.candidate)
        self._has_failed = False
        self._has_gradient: list[bool] = []  # Of each parameter, in the reference's latest step.

    def first_results(self, arrays: Sequence[Any]) -> list[Any]:
        """The first outputs, which depend on no candidate, in float64."""
        which = [output for output in self._of_passes if output.kind in ("result", "loss")]
        with self._trainer.training():
            recorded, _ = self._record(arrays, 0, which)
        forward = cuts.needed_for_outputs(recorded)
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
        buffers = own.current_buffers()
        threads = torch.get_num_threads()
        torch.set_num_threads(history.threads)
        native = own.gradients_of_all_ranks(list(map(operands.fresh, arrays)), index)
        torch.set_num_threads(threads)
        self._has_gradient = [gradient is not None for gradient in native.gradients]
        both = (self._outputs.values(each, which) for each in (step, native))
        compared = list(map(_Compared, which, *both))
        finite = all(each.loss.isfinite() for each in native.passes)
        if not finite and not self._has_failed:
            raise Misuse(f"its loss is not finite in step {index + 1}; lower the learning rate")
        if not finite or all(each.same for each in compared):  # Wrong weights may leave no answer.
            return [accepted(each.found) for each in compared]

        own.load(own.buffers, buffers)
        recorded, traced = self._record(arrays, index, which)
        anchors.place(recorded, [t for each in step.passes for t in each.saved], history.traits)
        marks = [[each.drawn for each in run.passes] for run in (native, traced, step)]
        other_masks = self._random and marks[0] != marks[2]
        if marks[0] != marks[1]:
            raise Unsupported(
                "a fused attention draws dropout masks that cannot be traced; set its dropout to 0"
            )
        answers = self._measure(recorded, compared, history.traits)
        if other_masks and any(answer.ratio > 1 for answer in answers):
            raise Unsupported(
                "the candidate draws other random numbers than the reference, so their dropout "
                "masks differ; either it lacks some dropout, or it has a generator of its own and "
                "can be checked only with a dropout of 0"
            )
        pairs = zip(which, answers, strict=True)
        _excuse_cancelled([answer for output, answer in pairs if "gradient" in output.kind])
        return answers

    def _judge_changes(
        self, optimizer: Any, step: Step, before: Sequence[Any], history: History
    ) -> list[Answer]:
        own, which = self._trainer, self._changes
        spare = copy_of_optimizer(optimizer, {}) if hasattr(optimizer, "param_groups") else None

        def give_gradients() -> list[Any]:
            for parameter, gradient, has_one in zip(
                own.parameters, step.gradients, self._has_gradient, strict=True
            ):
                # A compiled graph gives zeros for none, and its optimiser then decays that weight.
                if not has_one and not (self._compiled and parameter.requires_grad):
                    parameter.grad = None
                elif gradient is None:
                    parameter.grad = torch.zeros_like(parameter) if has_one else None
                else:
                    parameter.grad = (
                        gradient
                        if gradient.is_sparse
                        else torch.empty_like(parameter).copy_(gradient)
                    )
            return [parameter.grad for parameter in own.parameters if parameter.grad is not None]

        give_gradients()
        own.step_with(optimizer)
        compared = list(map(_Compared, which, step.parameters, own.current_parameters(), before))
        answers = [accepted(each.found) for each in compared]
        if all(each.same for each in compared):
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
            chosen = [compared[number] for number in numbers]
            if all(each.same for each in chosen):
                continue
            measured = self._measure(part, chosen, history.traits, _step_size_error(spare))
            for number, answer in zip(numbers, measured, strict=True):
                answers[number] = answer
        return answers

    def _measure(
        self, recorded: Any, compared: Sequence[_Compared], traits: Traits, scaling: float = 0
    ) -> list[Answer]:
        """Each whole output may be too large or too small by the share `scaling`."""
        dtypes = [operands.stored(each.output.like).dtype for each in compared]
        tracer = Tracer(
            recorded,
            dtypes,
            movable=(),
            native=[each.judged(each.native) for each in compared],
            allows_native=False,  # It has not followed the candidate.
            judged_as=[each.judged for each in compared],
        )
        answers = [accepted(each.found) for each in compared]
        doubtful = [index for index, each in enumerate(compared) if not each.same]
        # Once a test has failed, no closer look can save it.
        for closer in (False,) if self._has_failed else (False, True):
            if not doubtful:
                break
            allowances = tracer.allowances(traits, closer)
            for index in doubtful:
                allowed = Allowance(*(each.nan_to_num(0, math.inf) for each in allowances[index]))
                if not closer and dtypes[index].itemsize > 2 and dtypes[index].is_floating_point:
                    allowed = allowed._replace(limit=_FIRST_MARGIN * allowed.limit)
                answers[index] = compared[index].answer(tracer.exact[index], allowed, scaling)
            doubtful = [index for index in doubtful if answers[index].ratio > _NEAR]
        self._has_failed |= any(answer.ratio > _CLEARLY_WRONG for answer in answers)
        return answers
