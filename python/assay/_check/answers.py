"""Gets the right answer of a case from the reference, and its limits where PyTorch shows them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from assay._check import operands
from assay._check.examples import Example
from assay._check.pair import Pair
from assay._errors import Misuse, Unsupported, describe, is_out_of_memory
from assay._kernel import Traits
from assay._op import Answer, TracedAnswer

_REPEATS = 2
# Hints solve a few other inputs before the case's own limits are asked for again.
_EARLIER_TRACES = 8
_MOST_DRIFT = 0.02  # Of an output's largest element. Atomic sums on a GPU differ by less.


def differ(a: Any, b: Any, drift: float) -> bool:
    if a.shape != b.shape or 0 in a.shape:
        return bool(a.shape != b.shape)
    a, b = (operands.module_of(each).nan_to_num(each, posinf=0, neginf=0) for each in (a, b))
    return bool(abs(a - b).max() > drift * abs(a).max())


@functools.cache
def _wide_array_type(numpy: Any) -> Any:
    class WideArray(numpy.ndarray):
        """It stays in float64 when a reference casts it to float32."""

        def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
            stays = self.dtype == numpy.float64 and numpy.dtype(dtype) == numpy.float32
            return super().astype(self.dtype if stays else dtype, *args, **kwargs)

    return WideArray


class Solver:
    def __init__(self, pair: Pair, traced: Callable[..., list[Any]] | None = None) -> None:
        """`traced` takes an example and its arrays, and is traced in place of the reference."""
        self._pair = pair
        self._call = traced or functools.partial(pair.call, "reference")
        self._infinite: set[int] = set()  # The outputs that hold infinities on the examples.
        self._traced: list[tuple[Sequence[Any], Any]] = []

    def natively(self, example: Example, arrays: Sequence[Any]) -> list[Any]:
        """The reference's outputs in its own arithmetic."""
        return self._pair.call_afresh("reference", example, arrays)

    def is_sound(self, outputs: Sequence[Any]) -> bool:
        """Whether they are finite, but for those that mask with an infinity on the examples too."""
        module = self._pair.module
        return not any(
            (module.isnan(values) if i in self._infinite else ~module.isfinite(values)).any()
            for i, values in enumerate(map(operands.widened, outputs))
        )

    def learn(self, example: Example, outputs: list[Any], tape: Any) -> None:
        """Takes what the reference has given on the examples, and refuses one that is random."""
        widened = enumerate(map(operands.widened, outputs))
        self._infinite = {i for i, values in widened if self._pair.module.isinf(values).any()}
        for _ in range(_REPEATS):
            pairs = zip(outputs, self.natively(example, example.arrays), strict=True)
            drift = 0 if tape and tape.random else _MOST_DRIFT
            if any(differ(operands.widened(a), operands.widened(b), drift) for a, b in pairs):
                why = "or keeps state, as two calls disagree"
                if tape and tape.random:
                    why = f"as it calls {tape.random}"
                raise Misuse(
                    f"it is random, {why}, so no answer is the right one; call .eval() on a "
                    "module with dropout, or pass the random numbers in as an input"
                )

    def record(self, example: Example, arrays: Sequence[Any]) -> Any:
        """The reference's tape, or None if it cannot be traced."""
        if not self._pair.is_torch:
            return None
        from assay._trace import tape

        def outputs(*given: Any) -> list[Any]:
            return self._call(example, given)

        self._pair.reset()
        try:
            return tape.record(outputs, [operands.fresh(array) for array in arrays])
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return None  # It has run without the recorder, so that is the cause.

    def solve(
        self,
        values: Sequence[Any],
        example: Example,
        arrays: Sequence[Any],
        dtypes: Sequence[Any],
        recipe: str,
    ) -> list[Any]:
        """`arrays` are `values` as the reference takes them. `dtypes` are those of the outputs."""
        try:
            native = self.natively(example, arrays)
        except Exception as error:
            if not recipe or is_out_of_memory(error):
                raise
            raise Unsupported(f"it raises {type(error).__name__} on these inputs") from None
        if recipe and not self.is_sound(native):
            raise Unsupported("its answer to these inputs is not finite")
        tracer = self.trace(example, arrays, native, dtypes, recipe)
        if tracer is None:
            answers = [operands.widened(output) for output in self._widely(example, values, arrays)]
        else:
            self._traced = [*self._traced[-_EARLIER_TRACES:], (values, tracer)]
            answers = [exact.cpu() for exact in tracer.exact]
        if recipe and not self.is_sound(answers):
            raise Unsupported("its answer to these inputs is not finite")
        if tracer is None:
            return [Answer(answer) for answer in answers]
        return [TracedAnswer(answer, terms=tracer.longest_sum) for answer in answers]

    def allowances(self, values: Sequence[Any], traits: Traits, closer: bool) -> list[Any]:
        for known, tracer in reversed(self._traced):
            if all(map(operands.same, known, values)):
                return list(tracer.allowances(traits, closer))
        raise Unsupported("it is not traced")

    def trace(
        self,
        example: Example,
        arrays: Sequence[Any],
        native: list[Any],
        dtypes: Sequence[Any],
        recipe: str,
    ) -> Any:
        """A Tracer that has taken its first look, or None."""
        if (recorded := self.record(example, arrays)) is None:
            return None
        from assay._trace import limits, tape

        torch, main = self._pair.module, self._pair.main
        tracer = limits.Tracer(
            recorded,
            dtypes,
            movable=self._pair.movable(),
            native=[output.detach() for output in native],
            recipe=recipe,
            stands_for=None if main is None or main.dtype == torch.float64 else torch.float32,
        )
        try:
            tracer.allowances(self._pair.request.traits, closer=False)
            # An extension that writes to a tensor's memory leaves the NaN of `empty` in the replay.
            pairs = zip(tracer.exact, map(operands.stored, native), strict=True)
            if not any((exact.isnan() & (own == own)).any() for exact, own in pairs):
                return tracer
        except (tape.Untraceable, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
        return None

    def _widely(self, example: Example, values: Sequence[Any], arrays: Sequence[Any]) -> list[Any]:
        """Runs the reference on `values`, which the runner moves to estimate the limits."""
        pair = self._pair
        module = pair.module

        def wide(own: Any, array: Any) -> Any:
            if not operands.is_floating(array):
                return operands.fresh(array)
            dtype = module.complex128 if operands.is_complex(array) else module.float64
            copy = operands.copy_of(operands.restored(own, operands.cast(array, dtype)))
            return copy if pair.is_torch else copy.view(_wide_array_type(module))

        call = functools.partial(
            pair.call, "reference", example, list(map(wide, values, arrays)), wide=True
        )
        pair.reset()
        try:
            if pair.is_torch:
                from assay._trace.widening import call_widely

                outputs = call_widely(call)
            else:
                outputs = [module.asarray(output) for output in call()]
        except Exception as error:
            raise Misuse(
                f"it cannot be traced, and in float64 it raised {describe(error)}; write it with "
                "PyTorch's operators, or let it take float64"
            ) from None
        for name, output in zip(pair.output_names, outputs, strict=True):
            if operands.is_floating(output) and output.real.dtype != module.float64:
                raise Misuse(
                    f"it cannot be traced, and from float64 inputs it gives `{name}` in "
                    f"{operands.type_name(output)}; let it compute in its inputs' type"
                )
        return list(outputs)
