"""Runs of a tape that make the errors which a survey has found possible."""

import math
import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch

from assay._trace import kinds
from assay._trace.kinds import Kind
from assay._trace.replay import Replay, parts
from assay._trace.survey import Survey
from assay._trace.tape import Step, is_real, mapped

_OFFSETS = 1 << 16
_NORMWISE_ROUNDOFFS = 4


class _Pool:
    """Drawing new numbers for each step would take most of a run's time."""

    def __init__(self) -> None:
        self._numbers: dict[Any, Any] = {}  # For each device.

    def like(self, tensor: Any, offset: int) -> Any:
        """Uniform numbers with an RMS of one."""
        count = tensor.numel()
        if len(self._numbers.get(tensor.device, ())) < count + _OFFSETS:
            generator = torch.Generator().manual_seed(0)
            drawn = torch.rand(
                2 * count + _OFFSETS, dtype=torch.float64, generator=generator, device="cpu"
            )
            self._numbers[tensor.device] = drawn.sub_(0.5).mul_(math.sqrt(12)).to(tensor.device)
        return self._numbers[tensor.device][offset : offset + count].view(tensor.shape)


_POOL = _Pool()


@dataclass(frozen=True)
class Trial:
    seed: int
    gain: float = 1
    by_value: bool = False  #: Equal values get equal errors, as they do from real rounding.
    lean: int = 0  #: Ties go to the last element, or to the first if this is negative.
    rounds_constants: bool = False


class NoisyRun(Replay):
    def __init__(self, survey: Survey, trial: Trial, movable: Collection[int]) -> None:
        """`movable` numbers the inputs whose last bits mean nothing, unlike those of a mask."""
        super().__init__(survey.tape)
        self._survey = survey
        self._trial = trial
        self._movable = {self.tape.inputs[index].storage for index in movable}
        self._random = random.Random(trial.seed)

    def _noise(self, values: Any) -> Any:
        if not self._trial.by_value:
            return _POOL.like(values, self._random.randrange(_OFFSETS))
        hashed = values.view(torch.int64) * (self._random.getrandbits(62) | 1)
        hashed = (hashed ^ (hashed >> 29)) * 0x5851F42D4C957F2D
        return hashed.double() * (math.sqrt(3) / 2.0**63)

    def _tilt(self, values: Any) -> Any:
        if not self._trial.lean:
            return _POOL.like(values, self._random.randrange(_OFFSETS))
        ramp = torch.arange(1, values.numel() + 1, dtype=torch.float64, device=values.device)
        return ramp.view(values.shape) * (self._trial.lean / max(values.numel(), 1))

    def start(self, number: int, values: Any) -> None:
        arithmetic, trial = self._survey.arithmetic, self._trial
        if arithmetic.loose and self.tape.storages[number].data and values.is_floating_point():
            values.mul_(1 + trial.gain * arithmetic.loose * self._noise(values))
        # A sound algorithm gives the exact answer for inputs that are off by a rounding.
        if arithmetic.closer and number in self._movable and not trial.by_value:
            tilt = trial.gain * self._tilt(values)
            values.mul_(1 + self._survey.unit * tilt).add_(tilt, alpha=abs(trial.lean) * 2.0**-200)

    def step(self, index: int, step: Step, arguments: Any, options: dict[str, Any]) -> None:
        errors = self._survey.errors.get(index, ())
        if errors and self._trial.rounds_constants and step.kind in (Kind.STEP, Kind.FUNCTION):
            dtype = self._survey.arithmetic.dtype(errors[0].view.dtype, step.data)
            arguments = mapped(arguments, float, lambda value: _rounded(value, dtype))
        closer = self._survey.arithmetic.closer
        if closer and errors and step.kind == Kind.OPAQUE and not step.changes:
            arguments = mapped(arguments, torch.Tensor, self._moved_as_a_whole)
        results = self.call(step, arguments, options)
        if closer and kinds.chooses(step.operator):
            results = self._with_ties_broken(step, arguments, options, results)
        self.store(step, results)
        self.add_errors(index)

    def add_errors(self, index: int) -> None:
        """Moves the results of the step that has just been taken."""
        for view, own, shared in self._survey.errors.get(index, ()):
            values = parts(self.load(view))
            values.addcmul_(own, self._noise(values), value=self._trial.gain)
            if shared is not None:
                lean = math.sqrt(3) * self._random.uniform(-1, 1)
                values.add_(shared, alpha=self._trial.gain * lean)

    def _moved_as_a_whole(self, tensor: Any) -> Any:
        """A factorisation or a transform is exact for an input that is off in its norm."""
        if tensor.dtype != torch.float64 or tensor.numel() == 0:
            return tensor
        norm = tensor.nan_to_num(0, 0, 0).square().mean().sqrt()
        size = _NORMWISE_ROUNDOFFS * self._survey.unit * self._trial.gain * norm
        return tensor + size * self._noise(tensor.contiguous()) * (tensor != 0)

    def _with_ties_broken(
        self, step: Step, arguments: Any, options: dict[str, Any], results: list[Any]
    ) -> list[Any]:
        x, *rest = arguments
        if options.get("stable") or step.changes or all(is_real(r.dtype) for r in results):
            return results
        x = x.double()
        tilted = x + self._tilt(x) * (x.abs().nan_to_num(0, 0) * 2.0**-26 + 2.0**-200)
        others = self.call(step, (tilted, *rest), options)
        places = len(results) - 1
        return (
            [*results[:places], others[places]]
            if places or "arg" in str(step.operator)
            else results
        )


def _rounded(value: float, dtype: Any) -> float:
    if not math.isfinite(value):
        return value
    fraction, exponent = math.frexp(value)
    steps = 2 / torch.finfo(dtype).eps
    return math.ldexp(round(fraction * steps) / steps, exponent)
