"""A side that trains in the worker itself, and one that trains on several ranks."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from assay._check.compilations import Compilations
from assay._check.request import Request
from assay._check.sides import Sides
from assay._errors import Misuse
from assay._op import Shape
from assay._ranks import agreement
from assay._ranks.rank import Role
from assay._ranks.team import Team
from assay._train.history import History, Step, checksum
from assay._train.trainer import Habits, Trainer


class Alone:
    def __init__(self, sides: Sides, habits: Habits) -> None:
        self._trainer = Trainer(sides, "candidate", habits)
        self.counts: dict[str, int] = {}

    def start(self, threads: int) -> None:
        pass

    def run(self, arrays: Sequence[Any]) -> History:
        return History(self._trainer.run(arrays, 0), torch.get_num_threads())

    def bare_step(self, arrays: Sequence[Any]) -> Callable[[], Any]:
        return self._trainer.bare_step(arrays, 0)


class _TrainingRank(Role):
    def __init__(self, request: Request, rank: int, habits: Habits) -> None:
        self._rank = rank
        self._trainer = trainer = Trainer(Sides(request), "candidate", habits)
        trainer.model = (request.wrap or DistributedDataParallel)(request.candidate)
        if isinstance(trainer.model, torch.nn.Module):
            kept = set(map(id, trainer.model.parameters()))
            if not kept.issuperset(map(id, trainer.parameters)):
                raise Misuse("`wrap` has replaced the module's parameters, as sharding does")
        self._compilations = Compilations(request.candidate)
        self._compilations.begin(on_examples=True)
        self._steps: list[Step] = []

    def run(self, arrays: Sequence[Any]) -> tuple[History, list[int], dict[str, int]]:
        """Only the first rank sends what all must have alike."""
        self._steps = steps = self._trainer.run(arrays, self._rank)
        sums = [checksum(t) for step in steps for t in (*step.gradients, *step.parameters)]
        if self._rank > 0:
            steps = [Step(step.passes, [], []) for step in steps]
        return History(steps, torch.get_num_threads()), sums, self._compilations.counts()

    def tensor(self, place: int) -> Any:
        return [t for step in self._steps for t in (*step.gradients, *step.parameters)][place]

    def _bare_call(self, dims: Shape, arrays: Sequence[Any]) -> Callable[[], Any]:
        return self._trainer.bare_step(arrays, self._rank)


class OnRanks:
    def __init__(self, sides: Sides, habits: Habits) -> None:
        request = sides.request
        if request.wrap is None and not isinstance(request.candidate, torch.nn.Module):
            raise Misuse("on several ranks, expected a module as the candidate, or `wrap`")
        for layer in getattr(request.candidate, "modules", tuple)():
            if isinstance(layer, DistributedDataParallel):
                raise Misuse(
                    "the candidate belongs to another process group; pass the module inside it, "
                    "and make the DistributedDataParallel in `wrap`"
                )
            if isinstance(layer, torch.nn.SyncBatchNorm):
                raise Misuse("a module with SyncBatchNorm cannot be checked on several ranks")
        self._sides, self._habits = sides, habits
        self._team = Team(sides, _TrainingRank, habits)
        self.counts: dict[str, int] = {}

    def start(self, threads: int) -> None:
        self._team.start(threads)

    def run(self, arrays: Sequence[Any]) -> History:
        histories, sums, counts = zip(*self._team.ask("run", arrays), strict=True)
        if places := [i for i, own in enumerate(zip(*sums, strict=True)) if len(set(own)) > 1]:
            # The last layer's gradient shows best which rank is right, as no ReLU comes before it.
            count = len(histories[0].steps[0].gradients)
            place = max(each for each in places if each // count == places[0] // count)
            self._blame(arrays, place, histories[0].steps)
        self.counts = counts[0]
        steps = [
            dataclasses.replace(own[0], passes=[step.passes[0] for step in own])
            for own in zip(*(history.steps for history in histories), strict=True)
        ]
        return History(steps, histories[0].threads)

    def _blame(self, arrays: Sequence[Any], place: int, steps: list[Step]) -> None:
        """The ranks have agreed until that part of a step, so the reference can start there."""
        own = Trainer(self._sides, "reference", self._habits)
        stage, number = divmod(place, len(own.weights))
        index, is_parameter = divmod(stage, 2)
        with own.training():
            optimizer = own.new_optimizer()
            for step in steps[: index + is_parameter]:
                for parameter, gradient in zip(own.parameters, step.gradients, strict=True):
                    parameter.grad = None if gradient is None else gradient.clone()
                own.step_with(optimizer)
                own.load(own.buffers, step.buffers)
            if is_parameter:
                right = own.current_parameters()[number]
            else:
                right = own.gradients_of_all_ranks(arrays, index).gradients[number]
        name = own.weights[number].name
        what = f"`{name}` after" if is_parameter else f"the gradient of `{name}` in"
        raise agreement.disagreement(
            f"{what} step {index + 1}", self._team.ask("tensor", place), right
        )

    def bare_step(self, arrays: Sequence[Any]) -> Callable[[], Any]:
        return self._team.bare_call(self._sides.examples.dims, arrays)
