"""Turns the spread of noisy runs into what each element of an output may be off by."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from assay._kernel import Traits
from assay._trace.noise import NoisyRun, Trial
from assay._trace.replay import Replay, parts
from assay._trace.survey import DOUBLE, Arithmetic, Survey
from assay._trace.tape import Tape, Untraceable

# The first look is quick, and settles most outputs. Only the closer one can fail a kernel.
_FIRST = [Trial(seed) for seed in range(8)]
_CLOSER = [
    *(Trial(seed, rounds_constants=seed % 2 == 1) for seed in range(8, 24)),
    *(Trial(seed, by_value=True) for seed in range(24, 30)),
    Trial(30, lean=1),
    Trial(31, lean=-1),
]
# Runs in pairs with opposite errors of this many times the size. What does not cancel within a pair
# comes from a kink or a jump nearby, such as that of a ReLU, which plain runs seldom reach.
_PAIRS = 8
_PAIR_GAIN = 8

_ELEMENT_DEVIATIONS = 5  # For a single element. Among n, it is ln(n)/4 more.
# Other formulas have other errors. Where faults lie far beyond those, elements get this much more.
_FORMULA_MARGIN = 3
_MOST_DEVIATIONS = 40  # For an element that is far smaller than its row's usual one.
_RMS_DEVIATIONS = 2.5  # Where errors are independent.
_BIAS_MARGIN = 2.5  # Over the largest bias of any run.
RUNNERS_RMS_LIMIT = 2  # See AssayAllowance.
# The relative RMS errors from which runs no longer show all that may be, for a result's gradients
# and for the result itself.
_SENSITIVE = 0.05
_ILL_CONDITIONED = 0.15
_LEAST_CHANCE_ERROR = 0.1  # Two values that are both only rounding errors differ by more.
_LEAST_ROW = 16
_SAMPLE = 1 << 14  # The elements on which each run's statistics are taken.
_ANY_FINITE = 1e150
_DOUBLE_SCALE = 2.0**-51 / DOUBLE  # Four roundoffs, as the exact run has errors of that size too.


class Allowance(NamedTuple):
    """See AssayAllowance."""

    limit: Any
    deviation: Any
    bias: Any


def _row_mean(values: Any) -> Any:
    by_row = values.dim() > 0 and values.shape[-1] >= _LEAST_ROW
    return values.mean(-1, keepdim=True) if by_row else values.mean()


class _Spread:
    """How one output has moved in the runs so far."""

    def __init__(self, exact: Any, dtype: Any) -> None:
        self.exact = parts(exact).double().contiguous()
        self.dtype = dtype.to_real()
        self.size = self.exact.abs().nan_to_num_(0, 0)
        self._squares = torch.zeros_like(self.exact)
        self._largest = torch.zeros_like(self.exact)
        self._uneven = torch.zeros_like(self.exact)
        self._lost = torch.zeros_like(self.exact, dtype=torch.bool)
        self._finite = self.exact.isfinite()
        count = self.exact.numel()
        self._places: Any = slice(None)
        if count > _SAMPLE:
            generator = torch.Generator().manual_seed(0)
            drawn = torch.randint(count, (_SAMPLE,), generator=generator, device="cpu")
            self._places = drawn.to(exact.device)
        self._samples: list[Any] = []

    def _change(self, values: Any) -> Any:
        return (parts(values).double() - self.exact).nan_to_num_(0, 0, 0)

    def _sample(self, values: Any) -> Any:
        return values.reshape(-1)[self._places]

    def _note_lost(self, values: Any) -> None:
        self._lost |= parts(values).isfinite() != self._finite

    def add(self, values: Any, closer: bool) -> None:
        change = self._change(values)
        self._squares.addcmul_(change, change)
        self._samples.append(self._sample(change))
        if closer or not self.dtype.is_floating_point:
            torch.maximum(self._largest, change.abs(), out=self._largest)
            self._note_lost(values)

    def add_pair(self, up: Any, down: Any) -> None:
        changes = self._change(up), self._change(down)
        torch.maximum(self._uneven, (changes[0] + changes[1]).abs(), out=self._uneven)
        if not self._finite.all():  # A tie may decide which elements are masked.
            self._note_lost(up)
            self._note_lost(down)
        if not self.dtype.is_floating_point:
            self._uneven = torch.maximum(self._uneven, torch.maximum(*map(torch.abs, changes)))

    def deviation(self) -> Any:
        return (self._squares / max(len(self._samples), 1)).sqrt_()

    def settled(self, share: float, native: Any) -> Any:
        """The exact values, with zeros where they are under this share of their deviation.

        What is left of a difference that cancels wholly is only float64's own error. But a value
        that the reference's own arithmetic gives too is real, and its limits are then weak.
        """
        cancelled = self.size < share * self.deviation()
        if native is not None:
            cancelled &= self._change(native).abs() >= _LEAST_CHANCE_ERROR * self.size
        return self.exact.masked_fill(cancelled, 0)

    def of_integers(self, native: Any) -> Allowance:
        """An integer must be exact, unless a tie or a rounding can change it."""
        limit = torch.maximum(self._largest, self._uneven)
        if native is not None:
            limit = torch.maximum(limit, self._change(native).abs())
        return Allowance(limit, limit, limit)

    def of_floats(self, native: Any, survey: Survey, unjudged: Any, harsh: bool) -> Allowance:
        """`unjudged` masks the elements that need at most be finite."""
        closer = survey.arithmetic.closer
        deviation = self.deviation()
        rms, bias = self._statistics(deviation, native)
        usual = _row_mean(self.size)
        if closer and survey.errors:
            # A kernel's formula may cancel where the reference's does not.
            deviation = torch.hypot(deviation, survey.unit * usual)
        reach = _ELEMENT_DEVIATIONS + math.log(max(deviation.numel(), 1)) / 4
        limit = reach * deviation
        rms *= _FORMULA_MARGIN if harsh else 1
        allowed = Allowance(limit, deviation * (rms / RUNNERS_RMS_LIMIT), deviation * bias)
        if closer:
            small = torch.minimum(
                _MOST_DEVIATIONS * deviation, torch.finfo(self.dtype).eps / 2 * usual
            )
            limit = limit * (_FORMULA_MARGIN if harsh or self.dtype.itemsize > 2 else 1)
            limit = torch.maximum(limit, small).maximum(1.5 * self._largest) + 1.25 * self._uneven
            jumps = self._uneven > 2 * reach * deviation
            allowed = Allowance(limit, *(limit.where(jumps, each) for each in allowed[1:]))
        if survey.unit == DOUBLE:
            # A jump is no rounding error, and keeps its size.
            smooth = limit < 2.0**-16 * (self.size + self.size.mean())
            allowed = Allowance(*((each * _DOUBLE_SCALE).where(smooth, each) for each in allowed))
        if native is not None:
            # The reference as it is written is right by definition.
            own = self._change(native).abs_()
            allowed = allowed._replace(
                limit=allowed.limit.maximum(1.5 * own), deviation=allowed.deviation.maximum(own)
            )
        if harsh:
            allowed = allowed._replace(bias=allowed.limit)
        allowed = Allowance(
            *(each.masked_fill(unjudged | self._lost, _ANY_FINITE) for each in allowed)
        )
        allowed.limit.masked_fill_(self._lost, math.inf)
        return allowed

    def ill_conditioned(self, share: float) -> Any:
        """A mask of the rows whose deviation is over this share of their usual size.

        One that is zero but for noise is not among them.
        """
        spread, usual = _row_mean(self.deviation()), _row_mean(self.size)
        return (spread > share * usual) & (usual > 2.0**-20 * spread)

    def _statistics(self, deviation: Any, native: Any) -> tuple[float, float]:
        """The RMS and the bias that are allowed, in deviations. Both grow where many elements share
        one error, as a whole row does that of its sum."""
        unit = self._sample(deviation)
        moving = int(unit.count_nonzero())
        if not moving:
            return _RMS_DEVIATIONS, 0
        weights = unit.reciprocal().nan_to_num_(0, 0).copysign_(self._sample(self.exact))
        scaled = torch.stack(self._samples) * weights
        rms = float(scaled.square().sum(1).max() / moving) ** 0.5
        bias = _BIAS_MARGIN * float(scaled.sum(1).abs().max()) / moving
        if native is not None:
            bias += abs(float((self._sample(self._change(native)) * weights).sum())) / moving
        return _RMS_DEVIATIONS + 3 * max(rms - 1, 0), bias


class Tracer:
    def __init__(
        self,
        tape: Tape,
        dtypes: Sequence[Any],
        *,
        movable: Collection[int],
        native: Sequence[Any] | None = None,
        allows_native: bool = True,
        recipe: str = "",
        stands_for: Any = None,
        judged_as: Sequence[Callable[[Any], Any]] | None = None,
    ) -> None:
        """
        dtypes: Those that a kernel gives the outputs in.
        movable: See NoisyRun.
        native: The outputs of the reference in its own arithmetic.
        allows_native: Whether the limits admit the errors of those.
        recipe: If set, nobody chose these inputs, and rows that are ill conditioned are not judged.
        stands_for: See Arithmetic.
        judged_as: For each output, what gives the values that are compared, if not its own.
        """
        self._tape = tape
        self._dtypes = dtypes
        self._movable = movable
        self._seen = native or [None] * len(dtypes)
        self._native = self._seen if allows_native else [None] * len(dtypes)
        self._hard = bool(recipe)
        self._harsh = recipe not in ("", "signs", "positive")
        self._stands_for = stands_for
        self._judged_as = judged_as or [lambda values: values] * len(dtypes)
        self._allowances: dict[Arithmetic, list[Allowance]] = {}
        #: These two are set by the first call of `allowances`.
        self.exact: list[Any] = []
        self.longest_sum = 1

    def allowances(self, traits: Traits, closer: bool) -> list[Allowance]:
        """Raises Untraceable."""
        found = []
        for index, dtype in enumerate(self._dtypes):
            staging = self._staging(dtype, traits) if closer else None
            arithmetic = Arithmetic(traits, closer, staging, self._stands_for)
            if arithmetic not in self._allowances:
                self._allowances[arithmetic] = self._measure(arithmetic)
            found.append(self._allowances[arithmetic][index])
        return found

    def _staging(self, output: Any, traits: Traits) -> Any:
        """A 16-bit output of 16-bit data may have intermediates of that type."""
        given = [s.dtype for s in self._tape.storages if s.data and s.start is not None]
        narrow = [d for d in (self._stands_for, *given) if d in (torch.bfloat16, torch.float16)]
        wide = output.is_complex or (output.is_floating_point and output.itemsize > 2)
        if not narrow or (wide and not traits.rounded_intermediates):
            return None
        return max(narrow, key=lambda dtype: torch.finfo(dtype).eps)

    def _outputs(self, run: Replay) -> list[Any]:
        return [judged(values) for judged, values in zip(self._judged_as, run.run(), strict=True)]

    def _runs(self, survey: Survey, *trials: Trial) -> Iterator[Any]:
        """Each output's values in all of `trials`, or nothing if noise has changed a shape."""
        with contextlib.suppress(Untraceable):
            runs = [self._outputs(NoisyRun(survey, trial, self._movable)) for trial in trials]
            yield from zip(*runs, strict=True)

    def _measure(self, arithmetic: Arithmetic) -> list[Allowance]:
        survey = Survey(self._tape, arithmetic)
        spreads = [_Spread(*pair) for pair in zip(self._outputs(survey), self._dtypes, strict=True)]
        closer = arithmetic.closer
        for trial in _CLOSER if closer else _FIRST if survey.errors or arithmetic.loose else ():
            for spread, (values,) in zip(spreads, self._runs(survey, trial), strict=False):
                spread.add(values, closer)
        for seed in range(100, 100 + _PAIRS * closer):
            pair = self._runs(survey, Trial(seed, _PAIR_GAIN), Trial(seed, -_PAIR_GAIN))
            for spread, (up, down) in zip(spreads, pair, strict=False):
                spread.add_pair(up, down)
        if not self.exact:
            share = _DOUBLE_SCALE if survey.unit == DOUBLE else 2.0**-24
            seen = [None] * len(spreads) if survey.unit == DOUBLE else self._seen
            self.exact = [s.settled(share, own) for s, own in zip(spreads, seen, strict=True)]
            self.longest_sum = survey.longest_sum
        allowances = []
        # Gradients may hardly move where the result is ill conditioned, and yet depend on how.
        first = closer and self._hard and bool(spreads[0].ill_conditioned(_SENSITIVE).any())
        for spread, native in zip(spreads, self._native, strict=True):
            if not spread.dtype.is_floating_point:
                allowances.append(spread.of_integers(native))
                continue
            unjudged = spread.ill_conditioned(_ILL_CONDITIONED) & self._hard | (
                first and spread is not spreads[0]
            )
            allowances.append(spread.of_floats(native, survey, unjudged, self._harsh))
        return allowances
