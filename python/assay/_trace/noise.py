"""The errors that a right kernel may make in each step of a tape, and runs that make them."""

import math
import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from assay._kernel import Traits
from assay._trace import kinds
from assay._trace.kinds import Kind
from assay._trace.replay import Replay, parts
from assay._trace.tape import Step, Tape, View, is_real, mapped

SINGLE = 2.0**-24
# Noise of float64's own size would be lost, so it is made this large and scaled down afterwards.
DOUBLE = 2.0**-36
# A step's RMS error in roundoffs. One rounding has 0.43, and a kernel may take a few for one step.
_STEP_ERRORS = {Kind.STEP: 1, Kind.FUNCTION: 2, Kind.OPAQUE: 8}
_ROUNDING = 0.43
_SUM_MARGIN = 1.5  # Over the error of a sum that is added up in order.
_TRANSFORM_GAIN = 16
_TERMS_BETWEEN_ROUNDINGS = 32  # Under `rounded_intermediates`.
_EXPONENT_BITS = 0x7FF << 52
_OFFSETS = 1 << 16


@dataclass(frozen=True)
class Arithmetic:
    traits: Traits
    closer: bool = False
    staging: Any = None  #: A 16-bit dtype that any step on data may be rounded to.
    stands_for: Any = None  #: The dtype that float64 stands for, where a reference is given that.

    @property
    def loose(self) -> float:
        """What the traits add to the relative error of each step."""
        bits = (self.traits.input_bits - 1, self.traits.accumulator_bits)
        return sum(_ROUNDING * 2.0**-each for each in bits if each < 23)

    def dtype(self, recorded: Any, data: bool) -> Any:
        dtype = recorded.to_real()
        if dtype == torch.float64 and self.stands_for is not None:
            dtype = self.stands_for if data else torch.float32
        stages = self.staging is not None and data and dtype.itemsize > 2
        return self.staging if stages else dtype


class _Error(NamedTuple):
    """The RMS errors of one result's elements."""

    view: View
    own: Any  # Each element's is independent.
    shared: Any  # All elements' go one way. May be None.


class _Terms(NamedTuple):
    squares: Any  # The sum of the squares of each element's terms.
    count: Any


def _holds(dtype: Any, values: Any) -> bool:
    # A few elements usually say no.
    first = values[(slice(2),) * (values.dim() - 1) + (slice(8),)] if values.dim() else values
    return all(bool((part.to(dtype) == part).all()) for part in (first, values))


def _rounding(dtype: Any, size: Any) -> Any:
    """The RMS error of rounding values of this size. Subnormal results may be flushed."""
    info = torch.finfo(dtype)
    spacing = (size.view(torch.int64) & _EXPONENT_BITS).view(torch.float64) * info.eps
    return torch.maximum(spacing, size.clamp(max=info.tiny * info.eps)) / math.sqrt(12)


class Survey(Replay):
    """The exact run, which finds how far off each step may be."""

    def __init__(self, tape: Tape, arithmetic: Arithmetic) -> None:
        super().__init__(tape)
        self.arithmetic = arithmetic
        self.errors: dict[int, list[_Error]] = {}
        self.dtypes: set[Any] = set()  # Of the steps that may round.
        self.longest_sum = 1
        # For a storage that follows from x - m, the size of m.
        self._shifts: dict[int, Any] = {}
        self._exponentials: set[int] = set()

    @property
    def unit(self) -> float:
        return DOUBLE if self.dtypes == {torch.float64} else SINGLE

    def step(self, index: int, step: Step, arguments: Any, options: dict[str, Any]) -> None:
        views = step.changes or step.results
        rounds = [v is not None and is_real(v.dtype) and 0 not in v.shape for v in views]
        if self.arithmetic.closer:
            self._follow_shift(step, arguments)
        plain = step.kind == Kind.SOFTMAX_GRADIENT and not self.arithmetic.closer
        if step.kind == Kind.COPY or plain or not any(rounds):
            return super().step(index, step, arguments, options)
        terms = self._terms(step, arguments, options) if step.kind in (Kind.SUM, Kind.MEAN) else []
        super().step(index, step, arguments, options)
        for place, view in enumerate(views):
            if view is None or not rounds[place] or view.dtype.itemsize == 1:
                continue
            if error := self._error(step, view, terms[place] if terms else None):
                self.errors.setdefault(index, []).append(error)

    def _follow_shift(self, step: Step, arguments: Any) -> None:
        name = kinds.name_of(step.operator)
        written = next(iter(step.changes or step.results), None)
        if written is None or not step.reads:
            return
        shift = self._shifts.get(step.reads[0].storage)
        if name == "sub" and len(step.reads) == 2 and 0 not in step.reads[1].shape:
            self._shifts[written.storage] = arguments[1].abs().nan_to_num(0, 0)
        elif shift is not None and name in ("exp", "exp2", "_to_copy", "convert_element_type"):
            self._shifts[written.storage] = shift
            if "exp" in name or step.reads[0].storage in self._exponentials:
                self._exponentials.add(written.storage)

    def _of_log_sum_exp(self, step: Step, size: Any, unit: float) -> Any:
        """A kernel may divide by the sum of exp(x - m) as exp(-lse), where lse is as large as m."""
        if kinds.name_of(step.operator) != "sum" or step.reads[0].storage not in self._exponentials:
            return 0
        shift = self._shifts[step.reads[0].storage]
        shift = shift.reshape(size.shape) if shift.numel() == size.numel() else shift.max()
        return size * (3 * unit * shift).clamp(max=0.1)

    def _of_softmax_gradient(self, step: Step, dtype: Any, unit: float) -> Any:
        """What other formulas add. Attention takes a row's sum from its stored output. And where
        the maximum is not detached, its place gets the whole row's sum, which should be zero."""
        axis, is_log = step.softmax
        incoming, weights = (self.load(view).nan_to_num(0, 0) for view in step.reads[1:])
        weights = weights.exp() if is_log else weights
        terms = incoming if is_log else incoming * weights
        top = weights == weights.amax(axis, keepdim=True)
        length = terms.square().sum(axis, keepdim=True).sqrt()
        errors = top * (6 * length + 2 * terms.sum(axis, keepdim=True).abs())
        if not is_log:
            errors += weights * incoming.square().mean(axis, keepdim=True).sqrt()
        errors *= _ROUNDING * torch.finfo(dtype).eps / 2 if dtype.itemsize == 2 else 2 * unit
        # The weights may be made again from the scores, with other roundings.
        scores = max((float(self._shifts[each].max()) for each in self._exponentials), default=0)
        return errors if is_log else errors + min(unit * scores, 0.1) * terms.abs()

    def _terms(self, step: Step, arguments: Any, options: dict[str, Any]) -> list[_Terms]:
        def on(change: Any) -> list[Any]:
            given = mapped(arguments, torch.Tensor, lambda t: change(t) if is_real(t.dtype) else t)
            plain = {k: v for k, v in options.items() if k != "out"}
            functional = step.operator.overloadpacket if "out" in options else step.operator
            results = functional(*given, **{k: v for k, v in plain.items() if k != "dtype"})
            return [
                r if r is None else r.abs()
                for r in (results if isinstance(results, tuple) else [results])
            ]

        squares = on(lambda t: t * t.conj())
        name = kinds.name_of(step.operator)
        counts: list[Any]
        if name in ("mm", "bmm", "addmm", "baddbmm"):
            counts = [arguments[-1].shape[-2]]
        elif name.startswith("avg_pool"):
            size = arguments[2 if "backward" in name else 1]
            counts = [math.prod(size) if len(size) > 1 else size[0] ** int(name[8])]
        elif name == "sum" or step.kind == Kind.MEAN:
            counts = [max(arguments[0].numel() / squares[0].numel(), 1)]
        else:
            counts = on(torch.ones_like)
        if step.kind == Kind.MEAN:
            squares = [squares[0] / counts[0]]
        return [_Terms(*pair) for pair in zip(squares, counts, strict=True)]

    def _error(self, step: Step, view: View, terms: _Terms | None) -> _Error | None:
        arithmetic = self.arithmetic
        dtype = arithmetic.dtype(view.dtype, step.data)
        values = self.load(view)
        narrow = dtype.itemsize == 2
        unit = DOUBLE if dtype == torch.float64 else SINGLE
        if step.kind == Kind.SOFTMAX_GRADIENT:
            return _Error(view, self._of_softmax_gradient(step, dtype, unit), None)
        absolute = arithmetic.closer and kinds.has_absolute_error(step.operator)
        can_be_exact = terms is None and step.kind != Kind.OPAQUE and not absolute
        if can_be_exact and _holds(dtype if narrow else torch.float32, parts(values)):
            return None
        self.dtypes.add(dtype)
        size = values.abs().nan_to_num_(0, 0)
        relative = (unit + arithmetic.loose) * _STEP_ERRORS.get(step.kind, 1)
        if step.kind == Kind.FUNCTION and arithmetic.traits.approximate_math:
            relative += 2.0**-12
        if step.kind == Kind.PRODUCT:
            relative *= math.sqrt(max(step.reads[0].shape, default=1))
        if step.kind == Kind.OPAQUE:
            size += size.square().mean().sqrt()
        own = size * relative
        if absolute:
            own += relative / 2
        shared = own if arithmetic.closer or relative > 8 * unit else None
        if terms is not None:
            summed, drift = self._sum_errors(step, terms, size, dtype, unit)
            own = own + summed + self._of_log_sum_exp(step, size, unit)
            shared = shared if drift is None else drift + size * relative
        if narrow:
            own = own + _rounding(dtype, size)
        elif arithmetic.closer and dtype == torch.float32:
            own = own + size.clamp(max=torch.finfo(dtype).tiny)
        if values.is_complex():
            own, shared = own.unsqueeze(-1), None
        return _Error(view, own, shared)

    def _sum_errors(
        self, step: Step, terms: _Terms, size: Any, dtype: Any, unit: float
    ) -> tuple[Any, Any]:
        """Each element's own error, and that which all may share."""
        arithmetic, traits = self.arithmetic, self.arithmetic.traits
        squares = terms.squares.nan_to_num(0, 0)
        count = torch.as_tensor(terms.count, dtype=torch.float64, device=size.device).clamp(min=1)
        self.longest_sum = max(self.longest_sum, int(count.max()))
        # The RMS size of the partial sums, and the relative error that all their roundings make.
        partial = (squares / 2 + size.square() / 3).sqrt()
        roundings = unit * count.sqrt()
        narrow_terms = count.clamp(max=traits.accumulator_terms or None, min=1)
        accumulator = 2.0**-traits.accumulator_bits if traits.accumulator_bits < 24 else 0
        roundings = roundings + accumulator * narrow_terms.sqrt()
        coarse = torch.finfo(dtype).eps / 2 if dtype.itemsize == 2 else 0
        if traits.rounded_intermediates:
            roundings = roundings + coarse * (count / _TERMS_BETWEEN_ROUNDINGS).sqrt()
        elif arithmetic.closer and kinds.name_of(step.operator) in ("sum", "mean"):
            # PyTorch's own CPU kernels add a few rows up in the tensors' type.
            roundings = roundings + coarse / 4 * count.sqrt() * (count <= _TERMS_BETWEEN_ROUNDINGS)
        own = _SUM_MARGIN / 2 * roundings * partial
        if traits.transform:
            own = _TRANSFORM_GAIN * (own + own.mean() + coarse * partial.mean() / 4)
        # Terms may be rounded before they are added, and so may a sum before its bias.
        term_error = arithmetic.loose + (_ROUNDING * coarse if arithmetic.closer else 0)
        if term_error:
            own = own + term_error * squares.sqrt()
        drift = (unit * count + accumulator * narrow_terms) * size
        if traits.truncated_sums:
            return own, drift / 2
        if not arithmetic.closer:
            return own, None
        # Equal terms round the same way each time.
        return own, drift / 8 * (size.square() > (1 - 1e-9) * count * squares)


class _Pool:
    """Drawing new numbers for each step would take most of a run's time."""

    def __init__(self) -> None:
        self._numbers = torch.empty(0)

    def like(self, tensor: Any, offset: int) -> Any:
        """Uniform numbers with an RMS of one."""
        count = tensor.numel()
        if len(self._numbers) < count + _OFFSETS or self._numbers.device != tensor.device:
            generator = torch.Generator().manual_seed(0)
            drawn = torch.rand(
                2 * count + _OFFSETS, dtype=torch.float64, generator=generator, device="cpu"
            )
            self._numbers = drawn.sub_(0.5).mul_(math.sqrt(12)).to(tensor.device)
        return self._numbers[offset : offset + count].view(tensor.shape)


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
        results = self.call(step, arguments, options)
        if self._survey.arithmetic.closer and kinds.chooses(step.operator):
            results = self._with_ties_broken(step, arguments, options, results)
        self.store(step, results)
        for view, own, shared in errors:
            values = parts(self.load(view))
            values.addcmul_(own, self._noise(values), value=self._trial.gain)
            if shared is not None:
                lean = math.sqrt(3) * self._random.uniform(-1, 1)
                values.add_(shared, alpha=self._trial.gain * lean)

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
