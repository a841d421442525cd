"""Presents a Python op to the runner as an AssayOp."""

import ctypes
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from assay import _abi, _attributes, _dtypes
from assay._errors import Misuse, Unsupported, describe, place, report
from assay._op import Case, Input, Op, Output, SpareCase
from assay._reference import InvalidOutputs, Reference


def _operand_to_abi(operand: Input | Output) -> _abi.Operand:
    abi = _abi.Operand(operand.name.encode(), flags=_abi.OPTIONAL * operand.optional)
    if operand.dtype is not None:
        abi.dtype = _dtypes.named(operand.dtype).abi()
    if isinstance(operand, Output):
        abi.flags |= _abi.OUTPUT | _abi.VALIDATED * operand.validated
        return abi
    if operand.fill not in _abi.FILLS:
        raise Misuse(
            f"expected the fill of `{operand.name}` in {_abi.FILLS}, found {operand.fill!r}"
        )
    abi.flags |= _abi.CONSTANT * operand.constant | _abi.MADE * operand.made
    abi.fill = _abi.FILLS.index(operand.fill)
    return abi


def _case_to_abi(case: Case, default: Op) -> _abi.Case:
    if not isinstance(case, Case):
        raise Misuse(f"expected `cases` to give assay.Case, found {case!r}")
    operand, _, recipe = case.recipe.rpartition("=")
    optional = [case.optional] if isinstance(case.optional, str) else case.optional
    flags = _abi.TIMED * case.timed | _abi.PROBE * case.probe | _abi.GPU_ONLY * case.gpu_only
    return _abi.sized(
        _abi.Case,
        dims=_abi.Shape.of(case.dims),
        attributes=_attributes.to_abi(case.op or default),
        recipe=recipe.encode(),
        recipe_operand=operand.encode(),
        optional_operands=_abi.array(ctypes.c_char_p, [name.encode() for name in optional]),
        optional_count=len(optional),
        reshaped_operands=_abi.array(ctypes.c_char_p, [name.encode() for name in case.shapes]),
        reshaped_shapes=_abi.array(_abi.Shape, [_abi.Shape.of(s) for s in case.shapes.values()]),
        reshaped_count=len(case.shapes),
        flags=flags | _abi.IF_SOUND * isinstance(case, SpareCase),
        since=1,
    )


def _send_shapes(method: str, shapes: Any, indices: range, call: _abi.OpCall) -> None:
    given = shapes
    try:
        # One operand's shape need not be put in a list.
        if len(indices) == 1 and not any(isinstance(part, Sequence) for part in shapes):
            shapes = [shapes]
        pairs = [
            (index, [operator.index(dim) for dim in shape or ()])
            for index, shape in zip(indices, shapes, strict=True)
        ]
    except (TypeError, ValueError):
        raise Misuse(
            f"expected `{method}` to give {len(indices)} shapes of whole numbers, found {given!r}"
        ) from None
    for index, dims in pairs:
        call.shape_sink.set(call.shape_sink.host, index, _abi.Shape.of(dims))


def _report_shape_error(error: BaseException, message: _abi.Text) -> int:
    """Shared cases that an op rejects are dropped, and a mistake must not drop them too."""
    if isinstance(error, ValueError | Unsupported):
        message.write(str(error) + place(error))
        return _abi.UNSUPPORTED
    message.write(str(error) if isinstance(error, Misuse) else describe(error))
    return _abi.ERROR


def _report_invalid(error: BaseException, message: _abi.Text) -> int:
    """The runner blames the validator if it rejects the reference's own answer too."""
    if not isinstance(error, InvalidOutputs | AssertionError):
        return report(error, message)
    place_of_assert = place(error) if isinstance(error, AssertionError) else ""
    message.write((str(error) or "an assertion failed") + place_of_assert)
    return _abi.ERROR


class OpGlue:
    """Owns the C callbacks, so it must outlive the runner's use of them."""

    def __init__(self, definition: type[Op], runner: ctypes.CDLL) -> None:
        self._definition = definition
        self._runner = runner
        self._inputs = range(sum(isinstance(o, Input) for o in definition.operands))
        self._outputs = range(len(self._inputs), len(definition.operands))
        for method in ("reference", "output_shapes", "flops"):
            self._check_arity(method, "self")
        self._check_arity("make_inputs", "self", "maker")
        reference = Reference(definition)
        self._callbacks = {
            "cases": self._callback(self._cases, _report_shape_error),
            "input_shapes": self._callback(self._input_shapes, _report_shape_error),
            "output_shapes": self._callback(self._output_shapes, _report_shape_error),
            "reference": self._callback(reference.solve, report),
        }
        if hasattr(definition, "make_inputs"):
            self._callbacks["make_inputs"] = self._callback(reference.make_inputs, report)
        if reference.can_trace:
            self._callbacks["trace"] = self._callback(reference.trace, report)
        if definition.case_space:
            self._callbacks["case_space"] = self._callback(self._case_space, report)
        if definition.output_axes:
            self._callbacks["output_axes"] = self._callback(self._output_axes, report)
        # An op that marks no output may have a method of this name for its own use.
        marked = any(isinstance(o, Output) and o.validated for o in definition.operands)
        if marked and hasattr(definition, "validate"):
            self._check_arity("validate", "self", with_outputs=True)
            self._callbacks["validate"] = self._callback(reference.validate, _report_invalid)

    def add(self, registry: _abi.Registry) -> None:
        definition = self._definition
        operands = [_operand_to_abi(operand) for operand in definition.operands]
        described = _abi.sized(
            _abi.Op,
            id=definition.id.encode(),
            version=definition.version,
            shape_format=definition.shape.encode(),
            operands=_abi.array(_abi.Operand, operands),
            operand_count=len(operands),
            defaults=_attributes.to_abi(definition()),
            **self._callbacks,
        )
        registry.add_op(registry.host, described)

    def _check_arity(self, method: str, *first: str, with_outputs: bool = False) -> None:
        if not hasattr(self._definition, method):
            return
        operands = self._definition.operands[: None if with_outputs else len(self._inputs)]
        names = [*first, *(operand.name for operand in operands)]
        try:
            inspect.signature(getattr(self._definition, method)).bind(*names)
        except TypeError:
            raise Misuse(
                f"op {self._definition.id}: expected `def {method}({', '.join(names)})`"
            ) from None

    def _callback(
        self,
        function: Callable[[Any, _abi.OpCall], None],
        on_error: Callable[[BaseException, _abi.Text], int],
    ) -> Any:
        def enter(_: object, pointer: Any) -> int:
            call = pointer.contents
            try:
                function(_attributes.from_abi(self._definition, call.attributes), call)
            except BaseException as error:
                return on_error(error, call.message)
            return _abi.OK

        return _abi.OpFunction(enter)

    def _cases(self, op: Op, call: _abi.OpCall) -> None:
        # First, so that an error in one of these is not excused with a shared case of its name.
        for case in op.cases():
            call.add_case(call.host, _case_to_abi(case, op))
        if op.default_cases:
            self._runner.assay_default_cases(ctypes.byref(call), op.shape.count("x") + 1)

    def _case_space(self, op: Op, call: _abi.OpCall) -> None:
        for part in op.case_space:
            part.send(call)

    def _output_axes(self, op: Op, call: _abi.OpCall) -> None:
        call.message.write(op.output_axes)

    def _input_shapes(self, op: Op, call: _abi.OpCall) -> None:
        _send_shapes("input_shapes", op.input_shapes(call.dims.read()), self._inputs, call)

    def _output_shapes(self, op: Any, call: _abi.OpCall) -> None:
        inputs = [call.shapes[i].read() for i in self._inputs]
        if hasattr(op, "output_shapes"):
            _send_shapes("output_shapes", op.output_shapes(*inputs), self._outputs, call)
        else:
            _send_shapes("output_shapes", [inputs[0]] * len(self._outputs), self._outputs, call)
        if hasattr(op, "flops"):
            call.flops[0] = float(op.flops(*inputs))
