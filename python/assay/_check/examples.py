"""The user's example arguments, at each size."""

import inspect
import itertools
import random
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from assay._check import operands, trees
from assay._errors import Misuse, Unsupported, did_you_mean
from assay._op import Shape

MOST_SIZES = 7
_WHOLE_IN_A_DOUBLE = 2**53


class Names:
    """Gives operands names that differ, and that a case's name can hold."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def add(self, *words: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(words)).strip("_")[-80:]
        stem = stem if stem[:1].isalpha() else "x" + stem
        options = itertools.chain([stem, stem + "_"], (f"{stem}_{n}" for n in itertools.count(2)))
        name = next(option for option in options if option.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


@dataclass
class Example:
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    arrays: list[Any]  #: Each that is among them, once.
    paths: list[trees.Path]  #: Where each is first found, from its position or keyword on.
    dims: Shape = ()  #: What Examples.at gives it for.

    def arrays_from(self, values: Sequence[Any]) -> list[Any]:
        """The first of the operands' `values`, with the types and layouts of its own arrays."""
        return [operands.like(*pair) for pair in zip(values, self.arrays, strict=False)]

    def with_arrays(self, arrays: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        others = {id(old): new for old, new in zip(self.arrays, arrays, strict=True)}
        for old, new in zip(self.arrays, arrays, strict=True):
            if operands.is_tensor(old):  # A weight often carries its scales as attributes.
                vars(new).update({k: v for k, v in vars(old).items() if not k.startswith("_")})
        return trees.rebuilt((self.arguments, self.keywords), lambda x: others.get(id(x), x))


def _example(given: Any, keywords: Mapping[str, Any]) -> Example:
    if isinstance(given, Mapping):
        given, keywords = (), {**given, **keywords}
    elif operands.is_array(given):
        given = (given,)
    elif not isinstance(given, tuple | list):
        raise Misuse(
            f"expected `inputs` to be a tuple of arguments, or to give one, found "
            f"{type(given).__name__}"
        )
    found: dict[int, tuple[trees.Path, Any]] = {}
    for path, leaf in trees.leaves((given, keywords)):
        if operands.is_array(leaf):
            found.setdefault(id(leaf), (path[1:], leaf))
    arrays = [array for _, array in found.values()]
    if not arrays:
        raise Misuse("expected a tensor or a NumPy array among `inputs`, found none")
    if len({operands.is_tensor(array) for array in arrays}) > 1:
        raise Misuse("`inputs` holds both tensors and NumPy arrays; convert one kind in a lambda")
    return Example(tuple(given), dict(keywords), arrays, [path for path, _ in found.values()])


def seed_libraries(seed: int) -> None:
    random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def require_exact(array: Any, name: str) -> None:
    wide = "int64" in operands.type_name(array)
    if wide and (abs(operands.widened(array)) >= _WHOLE_IN_A_DOUBLE).any():
        raise Misuse(f"`{name}` holds integers of 2^53 or more; view them as int32 in a lambda")


def sizes_of(inputs: Any) -> dict[str, int]:
    """The default of each size."""
    parameters = inspect.signature(inputs).parameters.values() if callable(inputs) else ()
    return {
        p.name: p.default
        for p in parameters
        if type(p.default) is int and p.default > 0 and p.kind != p.POSITIONAL_ONLY
    }


class Examples:
    def __init__(
        self,
        inputs: Any,
        keywords: Mapping[str, Any],
        sizes: Mapping[str, Iterable[int]] | None,
        around_call: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`sizes` lists the values that some sizes may take besides their defaults."""
        self._make: Callable[..., Any] = inputs if callable(inputs) else lambda: inputs
        self._keywords = keywords
        self._around_call = around_call
        self.sizes = sizes_of(inputs)
        if len(self.sizes) > MOST_SIZES:
            raise Misuse(f"`inputs` may have {MOST_SIZES} sizes, found {len(self.sizes)}")
        self.listed: dict[str, list[int]] = {}
        for name, values in (sizes or {}).items():
            if name not in self.sizes:
                raise Misuse(
                    f"`sizes` names `{name}`, which is no parameter of `inputs` with a positive "
                    "integer for its default" + did_you_mean(name, self.sizes)
                )
            listed: list[Any] = list(values) if isinstance(values, Iterable) else [values]
            if not all(type(value) is int and value >= 0 for value in listed):
                raise Misuse(
                    f"expected `sizes` to list whole numbers for `{name}`, found {values!r}"
                )
            self.listed[name] = listed
        self.first = self._draw(self.sizes)
        #: As in a case's name. Without sizes it is the first array's shape.
        self.dims: Shape = tuple(self.sizes.values() or self.first.arrays[0].shape) or (1,)
        self.first.dims = self.dims

    def _draw(self, sizes: Mapping[str, int]) -> Example:
        seed_libraries(0)
        with self._around_call():
            return _example(self._make(**sizes), self._keywords)

    def at(self, dims: Shape) -> Example:
        """Raises Unsupported, or whatever the user's function does, if there is none."""
        if dims == self.dims:
            return self.first
        if len(dims) != len(self.sizes):
            raise Unsupported("to vary its sizes, give a function for `inputs`")
        sizes = dict(zip(self.sizes, dims, strict=True))
        if any(sizes[n] not in (*values, self.sizes[n]) for n, values in self.listed.items()):
            raise Unsupported("`sizes` leaves that out")
        example = self._draw(sizes)
        example.dims = dims
        kinds = [(e.paths, [a.dtype for a in e.arrays]) for e in (example, self.first)]
        if kinds[0] != kinds[1]:
            raise Unsupported("its arguments are of other kinds than at the default sizes")
        return example

    def dims_in(self, carried: Sequence[int]) -> Shape:
        """Those of a case, from the shape of its operand `sizes`."""
        return tuple(carried[1:]) or self.dims

    def shape_format(self) -> str:
        """What --shape means."""
        return "x".join(name.upper() for name in self.sizes) or "SHAPE"

    def names(self, functions: Iterable[Any], names: Names) -> list[str]:
        """For the arrays, after the parameters of the first function that names them."""
        positional: list[str] = []
        for function in functions:
            try:
                signature = inspect.signature(getattr(function, "forward", function))
            except (TypeError, ValueError):
                continue
            parameters = signature.parameters.values()
            own = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
            positional += own[len(positional) :]
        by_place = {str(place): name for place, name in enumerate(positional)}
        return [names.add(by_place.get(head, head), *rest) for head, *rest in self.first.paths]
