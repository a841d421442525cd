"""The `kernel` decorator, which reads a signature and registers what it found."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from assay import _arrays, _dtypes, _op, _registry
from assay._arrays import Arrays
from assay._errors import Misuse, did_you_mean
from assay._op import Input, Op, Output, Shape


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a kernel declares about itself. docs/kernels.md describes each field."""

    accumulator_bits: int = 24
    input_bits: int = 24
    rounded_intermediates: bool = False
    approximate_math: bool = False
    transform: bool = False
    truncated_sums: bool = False
    deterministic: bool = True
    nondeterministic_outputs: str = ""  #: Such as "dgain,dbias".
    strides: Literal["dense", "outer", "any"] = "dense"
    unaligned: bool = False
    in_place: str = ""  #: Such as "y=x,sum=residual".
    hardware: str = ""
    uses_cudnn: bool = False
    default_stream: bool = False
    accumulator_terms: int = 0
    quantized_inputs: str = ""  #: Such as "a=8,b=4".
    quantization_block: int = 32
    batch_invariant: bool = False

    def __post_init__(self) -> None:
        if self.strides not in ("dense", "outer", "any"):
            raise Misuse(
                f'expected strides to be "dense", "outer" or "any", found {self.strides!r}'
            )
        for name, kind in inspect.get_annotations(Traits).items():
            if kind in (int, str, bool) and not isinstance(value := getattr(self, name), kind):
                raise Misuse(f"expected the trait {name} to be {kind.__name__}, found {value!r}")


@dataclass
class Context:
    """What a kernel gets for a parameter named `context`."""

    threads: int  #: How many a CPU kernel may use.
    stream: int  #: The runner's cudaStream_t, or 0 on a CPU and under `default_stream`.
    shapes: Mapping[str, Shape] = field(repr=False)  #: Of the operands that this case has.
    traits: Traits  #: A class's __init__ may replace them, for this case.
    config: str = ""  #: Set it to name the algorithm in the result.
    #: Counts that are the same in every run. They become the result's counters.
    counters: dict[str, float] = field(default_factory=dict, repr=False)
    _record: str = field(default="", repr=False)  # See AssayCall.


@dataclass(frozen=True)
class Kernel:
    op: type[Op]
    name: str
    device: str
    arrays: Arrays
    traits: Traits
    target: Callable[..., Any]
    dtypes: Mapping[str, _dtypes.DType]  # Of the operands that it uses, in the op's order.
    optional: frozenset[str]
    setup: tuple[str, ...] | None  # The parameters of a class's __init__.
    parameters: tuple[str, ...]
    returns: tuple[str, ...]
    # The rest is for checks. See AssayKernel.
    flags: int = 0
    rival: str = ""
    min_speedup: float = 0
    working_bytes: float = 0
    #: Takes a case's context and inputs, and gives the layer and the message.
    locate: Callable[[Context, list[Any]], tuple[str, str]] | None = None


def _parameters(
    function: Callable[..., Any], allowed: list[str], skip: int = 0
) -> list[inspect.Parameter]:
    """Those that the runner will pass."""
    passed = []
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in allowed and parameter.kind != parameter.POSITIONAL_ONLY:
            passed.append(parameter)
        elif parameter.name in allowed:
            raise Misuse(f"the parameter `{parameter.name}` is passed by name; remove the `/`")
        elif parameter.default is parameter.empty:
            raise Misuse(
                f"parameters are passed by name; expected some of {', '.join(allowed)}, found "
                f"`{parameter.name}`" + did_you_mean(parameter.name, allowed)
            )
    return passed


def _returned(op: type[Op], written: set[str], named: Sequence[str] | None) -> tuple[str, ...]:
    outputs = [o for o in op.operands if isinstance(o, Output) and o.name not in written]
    required = tuple(output.name for output in outputs if not output.optional)
    if named is None:
        return required
    names = (named,) if isinstance(named, str) else tuple(named)
    possible = [output.name for output in outputs]
    if not set(required) <= set(names) <= set(possible) or len(set(names)) < len(names):
        raise Misuse(
            f"expected `returns` to name the outputs that it does not write, which are "
            f"{', '.join(possible) or 'none'}, found {named!r}"
        )
    return names


def _operand_dtypes(
    operands: list[Input | Output], choice: str | Mapping[str, str]
) -> dict[str, _dtypes.DType]:
    given = choice if isinstance(choice, Mapping) else {"*": choice}
    names = [operand.name for operand in operands]
    for name in given:
        if name != "*" and name not in names:
            raise Misuse(f"`dtypes` names `{name}`, which is none of {', '.join(names)}")
    chosen = {o.name: given.get(o.name) or o.dtype or given.get("*") for o in operands}
    if missing := [name for name, dtype in chosen.items() if dtype is None]:
        raise Misuse(f'`dtypes` has nothing for `{missing[0]}`; the key "*" stands for the rest')
    return {name: _dtypes.named(dtype) for name, dtype in chosen.items()}


def _signatures(
    op: type[Op], target: Callable[..., Any]
) -> tuple[list[inspect.Parameter] | None, list[inspect.Parameter]]:
    """The parameters of set-up, if there is any, and of the call."""
    others = [*_op.attribute_names(op), "op", "context"]
    everything = [operand.name for operand in op.operands] + others
    if not isinstance(target, type):
        return None, _parameters(target, everything)
    if not any("__call__" in vars(base) for base in target.__mro__):
        raise Misuse("a class needs a method __call__, which is the timed part")
    constants = [o.name for o in op.operands if isinstance(o, Input) and o.constant]
    return (
        _parameters(target.__init__, constants + others, skip=1),  # type: ignore[misc]
        _parameters(target.__call__, everything, skip=1),
    )


Target = TypeVar("Target", bound=Callable[..., Any])


def kernel(
    op: type[Op],
    name: str,
    *,
    device: Literal["cpu", "cuda"] = "cpu",
    dtypes: str | Mapping[str, str] | Sequence[str | Mapping[str, str]] = "f32",
    arrays: Arrays | None = None,
    returns: Sequence[str] | None = None,
    traits: Traits = Traits(),
) -> Callable[[Target], Target]:
    """Registers a function, or a class with an untimed __init__ and a timed __call__.

    Parameters are passed by name: the op's operands and attributes, `op` and `context`. The kernel
    writes the outputs that are parameters, and returns the others.

    name: `backend` or `backend.variant`.
    dtypes: One test dtype or several. Each is a name, or a mapping such as {"*": "f16", "b": "i8"}.
    arrays: What operands arrive as. By default what their annotations say, or else NumPy arrays
        on a CPU and PyTorch tensors on a GPU.
    returns: The outputs that it returns, if they include optional ones or are in another order.
    """
    _op.check(op)

    def register(target: Callable[..., Any]) -> None:
        if not isinstance(name, str):
            raise Misuse('expected a name such as "acme.fast" after the op')
        if device not in ("cpu", "cuda"):
            raise Misuse(f'expected the device "cpu" or "cuda", found {device!r}')
        if not isinstance(traits, Traits):
            raise Misuse(f"expected an assay.Traits, found {traits!r}")
        setup, call = _signatures(op, target)
        taken = [*(setup or ()), *call]
        names = {parameter.name for parameter in taken}
        names |= {pair.partition("=")[0].strip() for pair in traits.in_place.split(",")}
        over = {o.name: o.over for o in op.operands if isinstance(o, Output) and o.over}
        names |= {output for output in over if output not in (returns or ())}
        in_place = [traits.in_place, *(f"{output}={input}" for output, input in over.items())]
        returned = _returned(op, names, returns)
        operands = [o for o in op.operands if o.name in (*names, *returned) or not o.optional]
        required = {p.name for p in taken if p.default is p.empty}
        optional = frozenset(o.name for o in operands if o.optional and o.name not in required)

        kind = arrays or _arrays.annotated(
            p for p in taken if p.name in [operand.name for operand in operands]
        )
        kind = kind or ("numpy" if device == "cpu" else "torch")
        if kind == "numpy" and device != "cpu":
            raise Misuse('NumPy has no GPU arrays; pass arrays="torch" or "dlpack"')
        if kind == "dlpack" and returned:
            raise Misuse(f"with plain buffers it must write `{returned[0]}`; add that parameter")
        choices: Sequence[Any] = dtypes if isinstance(dtypes, list | tuple) else [dtypes]
        if not choices:
            raise Misuse("`dtypes` is empty")
        for choice in choices:
            _registry.add(
                Kernel(
                    op=op,
                    name=name,
                    device=device,
                    arrays=kind,
                    traits=replace(traits, in_place=",".join(filter(None, in_place))),
                    target=target,
                    dtypes=_operand_dtypes(operands, choice),
                    optional=optional,
                    setup=None if setup is None else tuple(p.name for p in setup),
                    parameters=tuple(p.name for p in call),
                    returns=returned,
                )
            )

    def decorate(target: Target) -> Target:
        try:
            register(target)
        except Misuse as error:
            raise Misuse(f"kernel `{name}` for {op.id}: {error}") from None
        return target

    return decorate
