"""The errors that a right kernel may make in each step of a tape."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from assay._kernel import Traits
from assay._trace import kinds
from assay._trace.kinds import Kind
from assay._trace.replay import Replay, parts
from assay._trace.softmax import Softmaxes
from assay._trace.tape import Step, Tape, View, is_real, mapped

SINGLE = 2.0**-24
# Noise of float64's own size would be lost, so it is made this large and scaled down afterwards.
DOUBLE = 2.0**-36
# A step's RMS error in roundoffs. One rounding has 0.43, and a kernel may take a few for one step.
_STEP_ERRORS = {Kind.STEP: 1, Kind.FUNCTION: 2, Kind.OPAQUE: 8}
_ROUNDING = 0.43
_SUM_MARGIN = 1.5  # Over the error of a sum that is added up in order.
_TRANSFORM_GAIN = 16
_FFT_ROUNDOFFS = 4
_TERMS_BETWEEN_ROUNDINGS = 32  # Under `rounded_intermediates`.
_EXPONENT_BITS = 0x7FF << 52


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
        self._softmaxes = Softmaxes()

    @property
    def unit(self) -> float:
        return DOUBLE if self.dtypes == {torch.float64} else SINGLE

    def step(self, index: int, step: Step, arguments: Any, options: dict[str, Any]) -> None:
        views = step.changes or step.results
        rounds = [v is not None and is_real(v.dtype) and 0 not in v.shape for v in views]
        if self.arithmetic.closer:
            self._softmaxes.follow(step, arguments)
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
            rounding = _ROUNDING * torch.finfo(dtype).eps / 2 if narrow else 2 * unit
            given = [self.load(each).nan_to_num(0, 0) for each in step.reads[1:]]
            return _Error(view, self._softmaxes.of_gradient(step, given, rounding, unit), None)
        absolute = arithmetic.closer and kinds.has_absolute_error(step.operator)
        can_be_exact = terms is None and step.kind != Kind.OPAQUE and not absolute
        can_be_exact = can_be_exact and view not in step.anchors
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
            own = own + summed + self._softmaxes.of_sum(step, size, unit)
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
        elif arithmetic.closer and not kinds.is_product(step.operator):
            # PyTorch's own CPU kernels add a few rows up in the tensors' type.
            share = 1 / 4 if kinds.name_of(step.operator) in ("sum", "mean") else 1 / 2
            few = count <= _TERMS_BETWEEN_ROUNDINGS
            roundings = roundings + coarse * share * count.sqrt() * few
        own = _SUM_MARGIN / 2 * roundings * partial
        if traits.transform:
            own = _TRANSFORM_GAIN * (own + own.mean() + coarse * partial.mean() / 4)
        elif arithmetic.closer and kinds.name_of(step.operator).startswith("convolution"):
            # An FFT spreads its errors evenly, and col2im adds a window's parts up one by one.
            own = own + _FFT_ROUNDOFFS * unit * squares.mean().sqrt()
            own = own + coarse / 2 * squares.sqrt() * ("backward" in str(step.operator))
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
