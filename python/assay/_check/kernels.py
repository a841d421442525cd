"""Presents a check's candidate and its baseline to the runner, as two kernels of the check's op."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from assay import _abi, _dtypes, _registry
from assay._check import gpu_math, operands, timing
from assay._check.compilations import Compilations
from assay._check.request import Request
from assay._check.sides import Sides
from assay._errors import Misuse
from assay._kernel import Context, Kernel, Traits
from assay._op import Case, Input, Op, Output

#: An empty operand, whose shape carries the case's sizes to the functions that get only shapes.
SIZES = "sizes"
#: Takes a case's op and context, and gives the function that runs one side on that case.
SetUp = Callable[[Any, Context], Callable[..., Any]]


def operands_for(
    sides: Sides, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
) -> tuple[tuple[Input | Output, ...], dict[str, _dtypes.DType]]:
    """The op's operands for these named arrays, and the dtype of each."""
    dtypes = {name: operands.dtype_of(array, name) for name, array in inputs.items()}
    dtypes[SIZES] = _dtypes.U8
    dtypes |= {name: operands.dtype_of(array, name) for name, array in outputs.items()}
    main = None if sides.main is None else operands.dtype_of(sides.main, "")
    declared = tuple(
        (Output if name in outputs else Input)(name, dtype=None if dtype == main else dtype.name)
        for name, dtype in dtypes.items()
    )
    return declared, dtypes


def completed(op: type[Op], sides: Sides) -> type[Op]:
    """`op`, with the attributes and the case that only some checks have."""
    if not sides.request.is_timed:
        return op

    class Timed(op):  # type: ignore[valid-type, misc]
        timed: bool = False

        @classmethod
        def cases(cls) -> Iterator[Case]:
            yield from super().cases()
            yield Case(sides.examples.dims, cls(timed=True), timed=True)

    class Registered(Timed):
        #: A case brings the value that the plugin's first import gave.
        weights_checksum: int = op.version

    return Registered if sides.request.registered else Timed


def doubts_about(sides: Sides) -> list[str]:
    guesses = ", ".join(f"`{w.guess}` for `{w.name}`" for w in sides.weights if w.guess)
    tables = ", ".join(f"`{w.name}`" for w in sides.weights if w.differs)
    return [f"Only their order has matched these weights: {guesses}."] * bool(guesses) + [
        f"The two modules have other values in these buffers: {tables}."
    ] * bool(tables)


def turn_to(sides: Sides, op: Any) -> None:
    """Call it before a case. The checks of a plugin may share their modules."""
    if not sides.request.registered:
        return
    sides.restore_buffers()
    sides.share_again()
    if op.weights_checksum != op.version:
        raise Misuse(
            "its weights or examples differ from one import of the plugin to the next; seed the "
            "generator that draws them"
        )


def _set_up(
    sides: Sides,
    own: Callable[[], SetUp],
    compilations: Compilations,
    timed_traits: Traits,
    op: Any,
    context: Context,
) -> Callable[..., Any]:
    turn_to(sides, op)
    timed = getattr(op, "timed", False)
    if sides.on_gpu:
        gpu_math.set_up(sides.module, sides.request.traits, timed)
        context.traits = timed_traits if timed else context.traits
    call = own()(op, context)
    if timed:
        compilations.begin(on_examples=False)
        return call
    on_examples: bool | None = None

    def counted(**given: Any) -> Any:
        nonlocal on_examples
        if on_examples is None:  # This is the warm-up, which may wait for a GPU.
            same = map(operands.same, given.values(), sides.examples.first.arrays)
            on_examples = op == type(op)() and all(same)
            compilations.begin(on_examples)
        outputs = call(**given)
        if on_examples:
            context.counters |= compilations.counts()
        return outputs

    return counted


def _locate(sides: Sides, context: Context, values: list[Any]) -> tuple[str, str]:
    from assay._check import layers

    example = sides.examples.at(sides.examples.dims_in(context.shapes[SIZES]))
    return layers.first_wrong(sides.request, example, example.arrays_from(values))


def add(
    sides: Sides,
    op: type[Op],
    dtypes: Mapping[str, _dtypes.DType],
    tape: Any,
    working_bytes: float,
    set_up: SetUp,
    baseline_set_up: Callable[[Request], SetUp],
) -> None:
    """Adds all three to the plugin that is being imported. A GPU's traits follow from `tape`."""
    timed_traits = sides.request.traits
    if sides.on_gpu:
        traits = gpu_math.traits_for(sides.module, sides.request.traits, tape)
        sides.request = dataclasses.replace(sides.request, traits=traits)
        timed_traits = gpu_math.timed_traits(sides.module, traits, tape, sides.request.reference)
    request, rival = sides.request, sides.request.as_baseline()

    def target(candidate: Any, own: Callable[[], SetUp]) -> Callable[..., Any]:
        return functools.partial(_set_up, sides, own, Compilations(candidate), timed_traits)

    gated = request.registered and request.baseline is not None and request.min_speedup is None
    modules = all(hasattr(side, "named_modules") for side in (request.candidate, request.reference))
    kernel = Kernel(
        op=op,
        name=request.kernel_name,
        device="cuda" if sides.on_gpu else "cpu",
        arrays="torch" if sides.is_torch else "numpy",
        traits=request.traits,
        target=target(request.candidate, lambda: set_up),
        dtypes=dtypes,
        optional=frozenset(),
        setup=("op", "context"),
        parameters=tuple(o.name for o in op.operands if isinstance(o, Input) and o.name != SIZES),
        returns=tuple(o.name for o in op.operands if isinstance(o, Output)),
        working_bytes=0 if sides.on_gpu else working_bytes,
        flags=_abi.IS_CHECK | _abi.FIXED_SIZES * (request.train or not sides.examples.sizes),
    )
    _registry.add(op)
    _registry.add(
        dataclasses.replace(
            kernel,
            flags=kernel.flags | _abi.GATED_BY_RIVAL * gated,
            rival=timing.kernel_name(rival.candidate) if request.is_timed else "",
            min_speedup=float(request.min_speedup or 0) if request.registered else 0,
            locate=functools.partial(_locate, sides) if modules else None,
        )
    )
    if not request.is_timed:
        return

    @functools.cache
    def rivals_set_up() -> SetUp:
        try:
            return baseline_set_up(rival)
        except Misuse as error:
            raise Misuse(f"with the baseline as the candidate, {error}") from None

    if rival.candidate is not request.reference:
        rivals_set_up()  # What is wrong with it is said before any test runs.
    name = timing.kernel_name(rival.candidate)
    _registry.add(
        dataclasses.replace(kernel, name=name, target=target(rival.candidate, rivals_set_up))
    )
