"""Presents a pair of functions to the runner, as a new op and its kernels.

The op's inputs are the examples' arrays and the incoming gradients.
"""

import contextlib
import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assay import _triton
from assay._check import cases, gpu_math, kernels, operands, timing, witness
from assay._check.instances import Instance, Instances
from assay._check.pair import Pair
from assay._check.recipes import Recipes
from assay._check.request import Request
from assay._check.results import Notes
from assay._errors import Misuse, Unsupported, describe, is_out_of_memory
from assay._kernel import Context, Traits
from assay._op import Case, Input, InputMaker, Op, Output, Shape, SpareCase

_THREADED_COST = 4_000_000  # From this many elements on, a reference gets all cores.
_BYTES_PER_COST = 16  # A trace keeps a double for the error of each element, and the live values.

#: Called around the candidate. It gives a function that sees the results first.
Guard = Callable[[], contextlib.AbstractContextManager[Callable[[list[Any]], None] | None]]


def _shape_of(array: Any) -> Shape:
    return (*array.shape, 2) if operands.is_complex(array) else tuple(array.shape)


def _make_op(
    instances: Instances, recipes: Recipes, declared: Sequence[Input | Output]
) -> type[Op]:
    pair = instances.pair
    count = len(pair.input_names)
    choices = cases.choose(instances, recipes)
    strided = pair.request.traits.strides != "dense" or pair.request.traits.unaligned
    last_recipe = [""]  # The runner makes a case's inputs just before it asks for the answer.

    class Check(Op):
        id = pair.request.op_name
        version = pair.version()
        shape = pair.examples.shape_format()
        arrays = "torch" if pair.is_torch else "numpy"
        default_cases = False
        operands = declared
        gradient: str = "dense"
        interleaved: bool = False

        @classmethod
        def cases(cls) -> Iterator[Case]:
            for choice in choices:
                yield (Case if choice.chosen else SpareCase)(
                    choice.dims,
                    cls(gradient=choice.gradient, interleaved=choice.interleaved),
                    recipe=choice.recipe,
                    probe=strided and choice is choices[0],
                )

        def input_shapes(self, dims: Shape) -> list[Shape]:
            shapes = instances.at(dims)
            arrays = (*shapes.example.arrays, *instances.incoming(shapes))
            return [*map(_shape_of, arrays), (0, *dims) if pair.examples.sizes else (0,)]

        def output_shapes(self, *shapes: Shape) -> list[Shape]:
            return [_shape_of(output) for output in _shapes_at(instances, shapes[-1]).outputs]

        def make_inputs(self, maker: InputMaker, *values: Any) -> None:
            last_recipe[0] = maker.recipe
            recipes.fill(_shapes_at(instances, values[-1].shape).example, maker, values[:count])
            for own in values[count:-1] if self.gradient == "broadcast" else ():
                own[...] = own.reshape(-1)[:1].sum()

        def reference(self, *values: Any) -> list[Any]:
            kernels.turn_to(pair, self)
            shapes = _shapes_at(instances, values[-1].shape)
            given = instances.arrays(shapes, values[:-1], self.gradient)
            if pair.is_torch:
                cores = len(os.sched_getaffinity(0))
                pair.module.set_num_threads(cores if shapes.cost > _THREADED_COST else 1)
            types = [output.dtype for output in shapes.outputs]
            return instances.solver.solve(values, shapes.example, given, types, last_recipe[0])

        def _assay_limits(self, values: list[Any], traits: Traits, closer: bool) -> list[Any]:
            return instances.solver.allowances(values, traits, closer)

    if not (pair.request.registered and (omissions := _omissions(pair, recipes))):
        return kernels.completed(Check, pair)

    class WithOmissions(Check):
        """A plugin cannot warn. Its kernel declines one more case, which --strict fails."""

        left_unchecked: bool = False

        @classmethod
        def cases(cls) -> Iterator[Case]:
            yield from super().cases()
            yield Case(pair.examples.dims, cls(left_unchecked=True))

        def why_unchecked(self) -> str:
            return "; ".join(omissions)

    return kernels.completed(WithOmissions, pair)


def _omissions(pair: Pair, recipes: Recipes) -> list[str]:
    """What the user would take for checked, and no case covers."""
    omissions = [
        f"the reference updates its buffer `{name}`, which is not checked because the candidate "
        "has none like it"
        for name in pair.lacking
    ]
    if not pair.varying():
        omissions += [
            f"the recipe `{name}` is not checked because no input varies; leave it out"
            for name in recipes.asked()
        ]
    return omissions


def _shapes_at(instances: Instances, carried: Sequence[int]) -> Instance:
    return instances.at(instances.pair.examples.dims_in(carried))


def _run_candidate(
    instances: Instances,
    pair: Pair,
    guard: Guard,
    calls: Iterator[int],
    recorder: witness.Recorder | None,
    op: Any,
    context: Context,
    **given: Any,
) -> list[Any]:
    shapes = _shapes_at(instances, context.shapes[kernels.SIZES])
    values = list(given.values())
    arrays = instances.arrays(shapes, values, op.gradient)
    pair.reset()
    plain = op.gradient == "dense" and not op.interleaved
    if recorder and not (plain and recorder.wants(context, arrays)):
        recorder = None
    try:
        with operands.garbage_in_new_memory(), guard() as inspect:
            outputs = pair.call("candidate", shapes.example, arrays, inspect, op.interleaved)
    except Exception as error:
        if recorder:
            recorder.write(arrays, error)
        # A recipe may make a matrix singular, and only some right algorithms get by with that.
        singular = type(error).__name__.endswith("LinAlgError")
        if singular and not all(map(operands.same, arrays, shapes.example.arrays)):
            raise Unsupported(f"a matrix is singular on these inputs: {error}") from None
        raise
    if next(calls) == 0:  # This is the warm-up, which may wait for a GPU.
        outputs = pair.compare_the_rest(shapes.example, arrays, outputs, op.interleaved)
    if recorder:
        recorder.write(arrays, outputs)
    # The runner notices a changed input in its own memory.
    for own, array in zip(values, arrays, strict=True):
        if array is not own:
            own[...] = operands.stored(array)
    return _as_operands(instances, shapes, outputs, values[0])


def _as_operands(
    instances: Instances, shapes: Instance, outputs: list[Any], peer: Any
) -> list[Any]:
    """`peer` is an operand, whose device they get."""
    pair = instances.pair
    for index, (output, expected) in enumerate(zip(outputs, shapes.outputs, strict=True)):
        if operands.type_name(output) == "float64" and index in instances.widened:
            output = operands.cast(output, expected.dtype)
        elif output.dtype != expected.dtype:
            raise Misuse(
                f"expected `{pair.output_names[index]}` in {operands.type_name(expected)}, as the "
                f"reference gives it, found {operands.type_name(output)}"
            )
        output = operands.stored(output)
        outputs[index] = output.to(peer.device) if pair.is_torch else output
    return outputs


def _set_up(
    instances: Instances,
    pair: Pair,
    guard: Guard,
    recorder: witness.Recorder | None,
    op: Any,
    context: Context,
) -> Callable[..., Any]:
    """Gives the function that runs `pair`'s candidate on one case."""
    if getattr(op, "left_unchecked", False):
        raise Unsupported(op.why_unchecked())
    run = functools.partial(_run_candidate, instances, pair, guard, itertools.count())
    if pair.spread is not None:
        pair.spread.start(context.threads)
    if not getattr(op, "timed", False):
        return functools.partial(run, recorder, op, context)
    checked = functools.partial(run, None, op, context)
    stored = functools.partial(_as_operands, instances, instances.first)
    return timing.TimedCall(instances, pair, checked, stored)


def _notes(instances: Instances, recipes: Recipes) -> Notes:
    pair, tape = instances.pair, instances.first.tape
    unchecked = [f"the gradient of `{name}` is not checked" for name in pair.unmatched]
    if not pair.request.registered:
        unchecked += _omissions(pair, recipes)
    named = recipes.names() if recipes.asked() else []
    notes = Notes(unchecked, named, kernels.doubts_about(pair))
    for step in tape.steps if tape else ():
        if "topk" in str(step.operator) and step.arguments[4:] == (False,):
            notes.doubts.append("The reference's top-k may come in any order; sort both results.")
    return notes


def _pair(request: Request) -> Pair:
    pair = Pair(request)
    if request.ranks > 1:
        from assay._ranks.spread import Spread

        pair.spread = Spread(pair)
    return pair


def _register_functions(request: Request, guard: Guard) -> Notes:
    pair = _pair(request)
    if pair.on_gpu:
        gpu_math.set_up(pair.module, request.traits)
    try:
        instances = Instances(pair)
    except Misuse as error:
        raise Misuse(f"the reference is unusable: {error}") from None
    first = instances.first
    names = (*pair.input_names, *pair.incoming_names)
    declared, dtypes = kernels.operands_for(
        pair,
        dict(zip(names, (*first.example.arrays, *instances.incoming(first)), strict=True)),
        dict(zip(pair.output_names, first.outputs, strict=True)),
    )

    def baseline_set_up(rival: Request) -> kernels.SetUp:
        pair.reset()  # The baseline gets the reference's buffers as they were at first.
        return functools.partial(_set_up, instances, _pair(rival), guard, None)

    recorder = witness.Recorder(pair) if request.ranks == 1 else None
    set_up = functools.partial(_set_up, instances, pair, guard, recorder)
    recipes = Recipes(instances)
    op, working_bytes = _make_op(instances, recipes, declared), _BYTES_PER_COST * first.cost
    kernels.add(pair, op, dtypes, first.tape, working_bytes, set_up, baseline_set_up)
    return _notes(instances, recipes)


def register(request: Request, guard: Guard = contextlib.nullcontext) -> Notes:
    """Adds the op and its kernels to the plugin that is being imported."""
    _triton.mend()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some sizes are tried only to be refused.
        try:
            if request.layer:
                from assay._check import layers

                request = layers.alone(request)
            if not request.train:
                return _register_functions(request, guard)
            from assay._train import plugin

            return plugin.register(request)
        except Misuse:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                raise Misuse(f"the reference ran out of memory: {describe(error)}") from None
            raise Misuse(f"reading the examples raised {describe(error)}") from None
