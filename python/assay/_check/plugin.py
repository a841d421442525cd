"""Presents a pair of functions to the runner, as a new op and one kernel for it.

The op's inputs are the examples' arrays, the incoming gradients, and an empty operand whose shape
carries the case's sizes to the functions that get only shapes.
"""

import contextlib
import ctypes
import functools
import math
import os
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from assay import _dtypes, _registry, _triton
from assay._check import cases, operands
from assay._check.answers import Solver
from assay._check.examples import Example
from assay._check.pair import Pair, Request
from assay._errors import Misuse, Unsupported
from assay._kernel import Context, Kernel, Traits
from assay._op import Case, Input, InputMaker, Op, Output, Shape, SpareCase

_SIZES = "sizes"
_THREADED_COST = 4_000_000  # From this many elements on, a reference gets all cores.
_M_PERTURB = -6  # Of glibc's mallopt.
_GARBAGE = 0x80  # Makes malloc fill new memory with 0x7F, which is a huge number or NaN.
# A softmax's input is masked only if nothing but these comes before it.
_KEEPS_MASKS = ("_to_copy", "clone", "convert_element_type", "mul", "div", "add", "amax")

#: Called around the candidate. It gives a function that sees the results first.
Guard = Callable[[], contextlib.AbstractContextManager[Callable[[list[Any]], None] | None]]


@dataclass
class _Shapes:
    """One size of the problem."""

    example: Example
    outputs: list[Any]  # The reference's, for their shapes and types.
    cost: int
    tape: Any


class _Problem:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.solver = Solver(pair)
        self._known: dict[Shape, _Shapes | Exception] = {}
        #: The outputs that the reference gives in float64 for narrower inputs. A kernel need not.
        self.widened: set[int] = set()
        self.recipe = ""  #: That of the inputs which were made last.
        self.first = self.at(pair.examples.dims)

    def at(self, dims: Shape) -> _Shapes:
        if dims not in self._known:
            try:
                self._known[dims] = self._measure(dims)
            except Exception as error:
                if dims == self.pair.examples.dims:
                    raise
                self._known[dims] = error
        known = self._known[dims]
        if isinstance(known, Exception):
            raise Unsupported(f"at these sizes, it raises {type(known).__name__}: {known}")
        return known

    def cost_at(self, dims: Shape) -> int | None:
        with contextlib.suppress(Unsupported):
            return self.at(dims).cost
        return None

    def _measure(self, dims: Shape) -> _Shapes:
        example = self.pair.examples.at(dims)
        outputs = self.solver.natively(example, example.arrays)
        tape = self.solver.record(example, example.arrays)
        if dims == self.pair.examples.dims:
            self.solver.require_repeatable(example, outputs, tape)
        if tape is None:
            cost = 4 * sum(math.prod(array.shape) for array in (*example.arrays, *outputs))
        else:
            cost = sum(storage.size for storage in tape.storages)
        main = self.pair.main
        for index, output in enumerate(outputs):
            outputs[index] = output.detach() if self.pair.is_torch else output
            if main is not None and operands.type_name(output) == "float64" != operands.type_name(
                main
            ):
                self.widened.add(index)
                outputs[index] = operands.cast(outputs[index], main.dtype)
        return _Shapes(example, outputs, cost, tape)

    def incoming(self, shapes: _Shapes) -> list[Any]:
        return [shapes.outputs[i] for i in self.pair.differentiable]

    def arrays(self, shapes: _Shapes, values: Sequence[Any], gradient: str) -> list[Any]:
        """The operands' `values` as the functions take them."""
        given = shapes.example.arrays
        arrays = [operands.like(*pair) for pair in zip(values, given, strict=False)]
        for own, output in zip(values[len(given) :], self.incoming(shapes), strict=True):
            arrays.append(_lay_out_gradient(operands.restored(own, output), gradient))
        return arrays

    def takes_masks(self) -> bool:
        tape = self.first.tape
        targets = cases.varying(self.pair)
        if tape is None or not targets:
            return False
        from assay._trace.kinds import name_of

        reached = {tape.inputs[targets[0]].storage}
        for step in tape.steps:
            if not any(view.storage in reached for view in step.reads):
                continue
            if name_of(step.operator) not in _KEEPS_MASKS:
                return "softmax" in step.opened_from or "logsumexp" in step.opened_from
            reached |= {view.storage for view in step.results if view is not None}
        return False

    def version(self) -> int:
        """Goldens hold for one version of an op, and so for the examples that they were made on."""
        checksum = 0
        for array in (*self.first.example.arrays, *(w.reference for w in self.pair.weights)):
            values = operands.widened(array).reshape(-1)
            sample = values[:: len(values) // 1024 + 1].tolist()
            checksum = zlib.crc32(repr((tuple(array.shape), sample)).encode(), checksum)
        return checksum // 2 or 1


def _lay_out_gradient(values: Any, layout: str) -> Any:
    """As autograd gives it after a transpose, after a concatenation, or after a sum."""
    shape = tuple(values.shape)
    if layout == "dense" or not shape or 0 in shape:
        return values
    if layout == "broadcast":
        return values.reshape(-1)[0].clone().expand(shape)
    if layout == "transposed":
        gap = 2 if len(shape) == 1 else 1
        return operands.laid_out(values, [gap * math.prod(shape[:i]) for i in range(len(shape))])
    padded = (*shape[:-1], shape[-1] + 16)
    return operands.laid_out(values, [math.prod(padded[i + 1 :]) for i in range(len(shape))])


def _shape_of(array: Any) -> Shape:
    return (*array.shape, 2) if operands.is_complex(array) else tuple(array.shape)


def _make_op(problem: _Problem, dtypes: dict[str, _dtypes.DType]) -> type[Op]:
    pair = problem.pair
    count = len(pair.input_names)
    main = None if pair.main is None else operands.dtype_of(pair.main, "")
    usual = {name: None if dtype == main else dtype.name for name, dtype in dtypes.items()}
    rank = max((output.ndim for output in problem.incoming(problem.first)), default=0)
    choices = cases.choose(pair, problem.cost_at, problem.takes_masks(), rank)
    traits = pair.request.traits
    listed = {size for values in pair.examples.listed.values() for size in values}

    class Check(Op):
        id = pair.request.op_name
        version = problem.version()
        shape = "x".join(name.upper() for name in pair.examples.sizes) or "SHAPE"
        arrays = "torch" if pair.is_torch else "numpy"
        default_cases = False
        operands = (
            *(Input(n, dtype=usual[n]) for n in (*pair.input_names, *pair.incoming_names, _SIZES)),
            *(Output(name, dtype=usual[name]) for name in pair.output_names),
        )
        gradient: str = "dense"

        @classmethod
        def cases(cls) -> Iterator[Case]:
            yield Case(choices[0].dims, probe=traits.strides != "dense" or traits.unaligned)
            for dims, recipe, gradient in choices[1:]:
                chosen = not recipe and dims != choices[0].dims and listed & set(dims)
                yield (Case if chosen else SpareCase)(dims, cls(gradient=gradient), recipe=recipe)

        def input_shapes(self, dims: Shape) -> list[Shape]:
            shapes = problem.at(dims)
            arrays = (*shapes.example.arrays, *problem.incoming(shapes))
            return [*map(_shape_of, arrays), (0, *dims) if pair.examples.sizes else (0,)]

        def output_shapes(self, *shapes: Shape) -> list[Shape]:
            return [_shape_of(output) for output in _shapes_at(problem, shapes[-1]).outputs]

        def make_inputs(self, maker: InputMaker, *values: Any) -> None:
            problem.recipe = maker.recipe
            cases.fill(pair, _shapes_at(problem, values[-1].shape).example, maker, values[:count])
            for own in values[count:-1] if self.gradient == "broadcast" else ():
                own[...] = own.reshape(-1)[:1].sum()

        def reference(self, *values: Any) -> list[Any]:
            shapes = _shapes_at(problem, values[-1].shape)
            given = problem.arrays(shapes, values[:-1], self.gradient)
            if pair.is_torch:
                cores = len(os.sched_getaffinity(0))
                pair.module.set_num_threads(cores if shapes.cost > _THREADED_COST else 1)
            types = [output.dtype for output in shapes.outputs]
            return problem.solver.solve(values, shapes.example, given, types, problem.recipe)

        def _trace(self, values: list[Any], traits: Traits, closer: bool) -> list[Any]:
            return problem.solver.allowances(values, traits, closer)

    return Check


def _shapes_at(problem: _Problem, carried: Sequence[int]) -> _Shapes:
    return problem.at(tuple(carried[1:]) or problem.pair.examples.dims)


@contextlib.contextmanager
def _garbage_in_new_memory() -> Iterator[None]:
    """What `empty` gives is often zeros, or the answer of the last call."""
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_PERTURB, _GARBAGE)
    try:
        yield
    finally:
        set_option(_M_PERTURB, 0)


def _run_candidate(
    problem: _Problem, guard: Guard, op: Any, context: Context, **given: Any
) -> list[Any]:
    pair = problem.pair
    shapes = _shapes_at(problem, context.shapes[_SIZES])
    values = list(given.values())
    arrays = problem.arrays(shapes, values, op.gradient)
    pair.reset()
    with _garbage_in_new_memory(), guard() as inspect:
        outputs = pair.call("candidate", shapes.example, arrays, inspect)
    # The runner notices a changed input in its own memory.
    for own, array in zip(values, arrays, strict=True):
        if array is not own:
            own[...] = operands.stored(array)
    for index, (output, expected) in enumerate(zip(outputs, shapes.outputs, strict=True)):
        if operands.type_name(output) == "float64" and index in problem.widened:
            output = operands.cast(output, expected.dtype)
        elif output.dtype != expected.dtype:
            raise Misuse(
                f"expected `{pair.output_names[index]}` in {operands.type_name(expected)}, as the "
                f"reference gives it, found {operands.type_name(output)}"
            )
        output = operands.stored(output)
        outputs[index] = output.to(values[0].device) if pair.is_torch else output
    return outputs


def register(request: Request, guard: Guard = contextlib.nullcontext) -> Pair:
    """Adds the op and the kernel to the plugin that is being imported."""
    _triton.mend()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some sizes are tried only to be refused.
        pair = Pair(request)
        try:
            problem = _Problem(pair)
        except Misuse as error:
            raise Misuse(f"the reference is unusable: {error}") from None
        first = problem.first
        names = [*pair.input_names, *pair.incoming_names]
        inputs = (*first.example.arrays, *problem.incoming(first))
        dtypes = {n: operands.dtype_of(array, n) for n, array in zip(names, inputs, strict=True)}
        dtypes[_SIZES] = _dtypes.U8
        for name, output in zip(pair.output_names, first.outputs, strict=True):
            dtypes[name] = operands.dtype_of(output, name)
        op = _make_op(problem, dtypes)
    _registry.add(op)
    _registry.add(
        Kernel(
            op=op,
            name=request.kernel_name,
            device="cuda" if any(getattr(a, "is_cuda", False) for a in inputs) else "cpu",
            arrays="torch" if pair.is_torch else "numpy",
            traits=request.traits,
            target=functools.partial(_run_candidate, problem, guard),
            dtypes=dtypes,
            optional=frozenset(),
            setup=None,
            parameters=("op", "context", *names),
            returns=tuple(pair.output_names),
        )
    )
    return pair
