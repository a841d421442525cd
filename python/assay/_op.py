"""How an op is described, and how a new one is defined."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from assay import _registry
from assay._arrays import Arrays
from assay._errors import Misuse
from assay._space import Options, Size

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda cls: cls


Shape = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    name: str
    _: KW_ONLY
    optional: bool = False  #: Some cases leave it out.
    constant: bool = False  #: A weight, which a class's __init__ may read.
    #: "gain" is 0.5 to 2 in size, and "positive" also in value, except under `all_tiny`.
    fill: Literal["signed", "gain", "positive"] = "signed"
    dtype: str | None = None  #: Its usual type, if that does not follow the test's.
    made: bool = False  #: `make_inputs` fits it to the others, as offsets must fit a tensor's rows.


@dataclass(frozen=True)
class Output:
    name: str
    _: KW_ONLY
    optional: bool = False
    dtype: str | None = None
    validated: bool = False  #: It has many right answers, and the op's `validate` judges it.
    over: str | None = None  #: The input that every kernel writes it over, as a cache is updated.


@dataclass_transform(kw_only_default=True)
class Op:
    """An op. Each subclass is a dataclass, whose fields are the op's attributes.

    A new op also has `reference(self, *inputs)`, and may have `output_shapes(self, *shapes)`,
    `flops(self, *shapes)` and `make_inputs(self, maker, *inputs)`. Each gets one argument for
    each input, which is None for an absent one. `validate(self, *inputs, *outputs)` gets a kernel's
    outputs too. It rejects them by returning a message or False, or with `assert`.
    """

    id: ClassVar[str]
    #: Inputs, then outputs. By default the parameters of `reference`, then `y`.
    operands: ClassVar[Sequence[Input | Output]] = ()
    shape: ClassVar[str] = "ROWSxWIDTH"  #: What --shape means.
    version: ClassVar[int] = 1  #: Raise it when the op's meaning changes.
    arrays: ClassVar[Arrays | None] = None  #: What `reference` takes; as for a kernel.
    default_cases: ClassVar[bool] = True  #: Whether it gets the shared cases besides its own.
    #: What its cases are generated from. By default that is read off `shape` and the attributes.
    case_space: ClassVar[Sequence[Size | Options]] = ()
    output_axes: ClassVar[str] = ""  #: For messages, as "batch,head,query;batch" for two outputs.
    _extended: ClassVar[bool] = False  # It adds to a released built-in op, and has that op's id.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for field in dataclasses.fields(dataclass(kw_only=True)(cls)):  # type: ignore[arg-type]
            if field.name in inspect.get_annotations(Op):
                raise Misuse(
                    f"op {cls.__name__}: an annotated name is an attribute, and `{field.name}` "
                    f"cannot be one; write `{field.name} = ...` with no annotation"
                )
            if field.default is dataclasses.MISSING:
                raise Misuse(f"op {cls.__name__}: the attribute `{field.name}` needs a default")
        if not cls.operands and (reference := getattr(cls, "reference", None)):
            _, *parameters = inspect.signature(reference).parameters.values()
            inputs = (Input(p.name, optional=p.default is None) for p in parameters)
            cls.operands = (*inputs, Output("y"))

    def input_shapes(self, dims: Shape) -> Sequence[Shape]:
        """One for each input, from a case's `dims`. Raise ValueError to reject them."""
        return [dims for operand in self.operands if isinstance(operand, Input)]

    @classmethod
    def cases(cls) -> Iterable["Case"]:
        return ()


@dataclass(frozen=True)
class Case:
    dims: Shape  #: As for --shape.
    op: Op | None = None  #: Holds the attributes.
    _: KW_ONLY
    recipe: str = ""  #: How inputs are filled, such as "offset", or "b=nan" for one operand.
    optional: Sequence[str] = ()  #: The optional operands that it has.
    shapes: Mapping[str, Shape] = dataclasses.field(default_factory=dict)  #: For single inputs.
    timed: bool = False  #: A real layer's shape, which --performance times.
    probe: bool = False  #: Also run with other thread counts and layouts, and after other calls.
    gpu_only: bool = False  #: Sized to fill a GPU. Kernels for other devices do not get it.


class SpareCase(Case):
    """One that nobody chose. It is skipped if it is weak, or if the reference declines it."""


@dataclass(frozen=True)
class Answer:
    """An output of a reference that knows its error terms, which docs/accuracy.md defines."""

    values: Any
    _: KW_ONLY
    terms: int | None = None
    magnitude: Any = None
    sensitivity: Any = None
    staged: Any = None
    typical_staged: Any = None
    exact: bool = False  #: Elements are copied or selected, and ties are broken in one way.
    ignore: Any = None  #: A mask of the elements for which any answer is defensible.


@dataclass(frozen=True)
class TracedAnswer(Answer):
    """An output whose limits come from its op's method `_assay_limits`. See assay._reference."""

    _: KW_ONLY
    flags: int = 0  #: More of those of AssayValues.


@dataclass(frozen=True)
class InputMaker:
    recipe: str
    #: Gives an array of that shape with values in [0, 1), the same on every machine.
    uniform: Callable[[Shape], Any]
    operand: str = ""  #: The input that the case names for its recipe, if any.


OpClass = TypeVar("OpClass", bound=type[Op])


def attribute_names(definition: type[Op]) -> list[str]:
    return [field.name for field in dataclasses.fields(definition)]  # type: ignore[arg-type]


def check(definition: object) -> None:
    if not (isinstance(definition, type) and issubclass(definition, Op)):
        raise Misuse(f"expected an op's class, such as assay.RmsNorm, found {definition!r}")
    name = definition.__name__
    if not isinstance(getattr(definition, "id", None), str):
        raise Misuse(f'op {name} needs an id, such as `id = "{name.lower()}"`')
    operands = definition.operands
    if not (
        isinstance(operands, Sequence)
        and all(isinstance(operand, Input | Output) for operand in operands)
        and any(isinstance(operand, Input) for operand in operands)
        and isinstance(operands[-1], Output)
    ):
        raise Misuse(
            f"op {name}: expected `operands` to list assay.Input and then assay.Output, at least "
            f"one of each, found {operands!r}"
        )
    space = definition.case_space
    if not (isinstance(space, Sequence) and all(isinstance(p, Size | Options) for p in space)):
        raise Misuse(
            f"op {name}: expected `case_space` to list assay.Size, assay.Options, "
            f"assay.Recipes and assay.Modes, found {space!r}"
        )
    for word in (*(operand.name for operand in operands), *attribute_names(definition)):
        if word in ("op", "context"):
            raise Misuse(f"op {name}: kernels have another use for the name `{word}`")


def op(definition: OpClass) -> OpClass:
    """Registers a new op: a subclass of `Op` with an `id` and a `reference` in float64."""
    if isinstance(definition, type) and not hasattr(definition, "reference"):
        raise Misuse(f"op {definition.__name__} needs a method `reference(self, x, ...)`")
    check(definition)
    _registry.add(definition)
    return definition
