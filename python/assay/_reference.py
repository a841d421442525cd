"""Calls a Python op's reference, input maker, validator and tracer on the runner's doubles."""

import contextlib
import ctypes
import inspect
import itertools
import math
import os
import warnings
from collections.abc import Iterator
from typing import Any

from assay import _abi, _arrays, _dtypes
from assay._buffer import Buffer
from assay._errors import Misuse, Unsupported
from assay._kernel import Traits
from assay._op import Answer, Input, InputMaker, Op, Shape, TracedAnswer

_ARITHMETIC = (
    *("accumulator_bits", "accumulator_terms", "input_bits", "rounded_intermediates"),
    *("approximate_math", "transform", "truncated_sums"),
)


class InvalidOutputs(Exception):
    """An op's validator has rejected a kernel's outputs."""


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Cases hold NaN and infinities on purpose, and NumPy would warn of each."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def _trace_wide_reference(
    op: Any, operands: list[_abi.Values], inputs: list[Any], traits: Traits
) -> list[Any]:
    """An op's reference gets float64, which stands for the narrowest type of the test."""
    import torch

    from assay._trace import limits, tape

    def outputs(*given: Any) -> list[Any]:
        present = iter(given)
        result = op.reference(*(None if each is None else next(present) for each in inputs))
        parts = [part.values if isinstance(part, Answer) else part for part in tape.as_list(result)]
        return [torch.as_tensor(0 if part is None else part) for part in parts]

    known = [_dtypes.from_abi(operand.dtype) for operand in operands]
    dtypes = [getattr(torch, dtype.long_name, torch.int8) for dtype in known]
    narrow = [dtype for dtype in (torch.bfloat16, torch.float16) if dtype in dtypes]
    present = [each for each in inputs if each is not None]
    try:
        tracer = limits.Tracer(
            tape.record(outputs, present),
            dtypes[len(inputs) :],
            movable=[index for index, each in enumerate(present) if each.is_floating_point()],
            stands_for=narrow[0] if narrow else torch.float32,
        )
        return tracer.allowances(traits, closer=True)
    except Exception as error:  # It has run untraced, and the estimated limits stand.
        raise Unsupported(str(error)) from None


class Reference:
    """NumPy and PyTorch agree on the few module functions used here."""

    def __init__(self, definition: Any) -> None:
        parameters = inspect.signature(definition.reference).parameters.values()
        arrays = definition.arrays or _arrays.annotated(parameters) or "numpy"
        library = _arrays.library(arrays)
        if not isinstance(library, _arrays.NumPy | _arrays.Torch):
            raise Misuse(f'op {definition.id}: a reference takes "numpy" or "torch" arrays')
        self._library = library
        self._module = library.module
        self._input_count = sum(isinstance(operand, Input) for operand in definition.operands)
        self.can_trace = arrays == "torch"

    def _view(self, pointer: int, shape: Shape) -> Any:
        return self._library.wrap(Buffer(pointer, _dtypes.F64, shape))

    def _copy(self, operand: _abi.Values) -> Any:
        """A reference may change its arguments, and the runner needs them again."""
        if (shape := operand.shape.read()) is None:
            return None
        module = self._module
        floating = _dtypes.from_abi(operand.dtype).floating
        copy = module.empty(shape, dtype=module.float64 if floating else module.int64)
        copy[...] = self._view(operand.values, shape)
        return copy

    def make_inputs(self, op: Any, call: _abi.OpCall) -> None:
        counters = itertools.count()

        def uniform(shape: Shape) -> Any:
            drawn = itertools.islice(counters, math.prod(shape))
            values = [(call.random(call.host, i) >> 11) * 2.0**-53 for i in drawn]
            doubles = _abi.array(ctypes.c_double, values or [0])
            return self._view(ctypes.addressof(doubles), tuple(shape)) * 1

        operands = [call.operands[i].contents for i in range(self._input_count)]
        shapes = [operand.shape.read() for operand in operands]
        views = [
            None if shape is None else self._view(operand.values, shape)
            for operand, shape in zip(operands, shapes, strict=True)
        ]
        maker = InputMaker(call.recipe.decode(), uniform, call.recipe_operand.decode())
        with _quietly():
            result = op.make_inputs(maker, *views)
        if result is not None:
            raise Misuse(
                "`make_inputs` changes its arguments, as in `x[...] = 0`, and returns None"
            )

    def solve(self, op: Any, call: _abi.OpCall) -> None:
        operands = [call.operands[i].contents for i in range(len(op.operands))]
        outputs = operands[self._input_count :]
        # There is nothing to compute, and NumPy's reductions refuse some empty inputs.
        shapes = [output.shape.read() for output in outputs]
        if all(shape is None or 0 in shape for shape in shapes):
            return
        inputs = [self._copy(operand) for operand in operands[: self._input_count]]
        with _quietly():
            record = os.fsdecode(call.record)
            result = op._assay_follow(record, *inputs) if record else op.reference(*inputs)
        parts = result if isinstance(result, tuple | list) else (result,)
        names = [operand.name for operand in op.operands[self._input_count :]]
        if len(parts) != len(names):
            raise Misuse(f"expected it to return {', '.join(names)}, found {len(parts)} values")
        for name, part, output, shape in zip(names, parts, outputs, shapes, strict=True):
            if shape is not None:
                answer = part if isinstance(part, Answer) else Answer(part)
                self._store(op, name, answer, output, shape)

    def trace(self, op: Any, call: _abi.OpCall) -> None:
        """An op that has traced its reference already has a method `_assay_limits`."""
        operands = [call.operands[i].contents for i in range(len(op.operands))]
        inputs = [self._copy(operand) for operand in operands[: self._input_count]]
        request = call.trace.contents
        given = request.traits.contents
        traits = Traits(
            **{name: type(getattr(Traits, name))(getattr(given, name)) for name in _ARITHMETIC}
        )
        if hasattr(op, "_assay_limits"):
            allowances = op._assay_limits(inputs, traits, bool(request.closer))
        else:
            allowances = _trace_wide_reference(op, operands, inputs, traits)
        for index, output in enumerate(operands[self._input_count :]):
            if (shape := output.shape.read()) is not None and 0 not in shape:
                for name, values in allowances[index]._asdict().items():
                    self._view(getattr(request.outputs[index], name), shape).copy_(values)

    def validate(self, op: Any, call: _abi.OpCall) -> None:
        operands = [self._copy(call.operands[i].contents) for i in range(len(op.operands))]
        with _quietly():
            verdict = op.validate(*operands)
        if getattr(verdict, "shape", None) == ():
            verdict = verdict.item()
        if not isinstance(verdict, str | bool | None):
            raise Misuse(
                "expected `validate` to return None, a message, True or False, found "
                + type(verdict).__name__
            )
        if verdict not in (None, True, ""):
            raise InvalidOutputs(verdict or "it returned False")

    def _store(self, op: Op, name: str, answer: Answer, output: _abi.Values, shape: Shape) -> None:
        values = self._library.adopt(answer.values)
        if tuple(values.shape) != shape:
            raise Misuse(
                f"expected `{name}` of shape {shape}, found {tuple(values.shape)}"
                + ("" if hasattr(op, "output_shapes") else "; give the op `output_shapes`")
            )
        if "float" in str(values.dtype) and values.dtype != self._module.float64:
            raise Misuse(
                f"expected `{name}` in float64, found {values.dtype}; a reference must not narrow "
                "its inputs, as .float() and .astype(np.float32) do"
            )
        self._library.copy(values, self._view(output.values, shape))
        for term in ("magnitude", "sensitivity", "staged"):
            if (sizes := getattr(answer, term)) is not None:
                self._view(getattr(output, term), shape)[...] = abs(sizes)
                output.flags |= _abi.BOUNDED
        if answer.typical_staged is not None:
            self._view(output.typical_staged(output.host), shape)[...] = abs(answer.typical_staged)
        if isinstance(answer, TracedAnswer):
            output.flags |= _abi.BOUNDED | _abi.TRACED | answer.flags
        if answer.exact:
            output.flags |= _abi.BOUNDED
        if answer.terms is not None:
            output.terms = answer.terms
        if answer.ignore is not None:
            mask = self._module.broadcast_to(answer.ignore, shape).reshape(-1)
            for index in self._module.where(mask)[0].tolist():
                output.ignore(output.host, index)
