"""Reduces the sizes of a KernelBench problem, whose tensors often take gigabytes.

The sizes are the whole numbers outside the file's classes. They are halved in turn, each by about
the same share of its logarithm, so that equal sizes stay equal and multiples stay multiples. Each
step is tried on PyTorch's `meta` device, which computes nothing but shapes.
"""

import ast
import copy
import itertools
import math
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from assay._trace.tape import PlainMode, as_list

MOST_ELEMENTS = 200_000  # Of the inputs, the weights and all that the model makes.
_MOST_LONG_ELEMENTS = 6_000_000
_LEAST_LONG = 64
_MOST_LONG = 4  # The sizes that are tried at their own length.
_FLOORS = (8, 2)  # No size goes below the first, unless the problem stays too large.
_LEAST_GROUP = 4  # A norm of fewer elements gives much the same for any input.
_KERNEL_WORDS = ("kernel", "stride", "pad", "dilation", "scal", "value", "min", "max")


class Number(NamedTuple):
    """A whole number of the file that may be a size."""

    line: int
    column: int
    value: int
    names: str  # Those that its statement assigns.


Sizes = dict[Number, int]


def _numbers(tree: ast.Module) -> Iterator[tuple[ast.Constant, Number]]:
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            continue
        stores = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
        names = " ".join(n.id for n in stores if isinstance(n.ctx, ast.Store)).lower()
        setting = any(word in names for word in _KERNEL_WORDS) and "shape" not in names
        least = 2 * _FLOORS[0] if setting else _FLOORS[1] + 1
        for node in ast.walk(statement):
            if isinstance(node, ast.Constant) and type(node.value) is int and node.value >= least:
                yield node, Number(node.lineno, node.col_offset, node.value, names)


def execute(tree: ast.Module, file: Path, sizes: Sizes) -> dict[str, Any]:
    """Runs a problem's file with other `sizes`, and returns its globals."""
    tree = copy.deepcopy(tree)
    for node, number in _numbers(tree):
        node.value = sizes.get(number, number.value)
    variables = {"__name__": "problem", "__file__": str(file)}
    exec(compile(tree, file, "exec", dont_inherit=True), variables)
    return variables


class _Counter(PlainMode):
    def __init__(self) -> None:
        super().__init__()
        self.elements = 0
        self.weak = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten.native_group_norm.default:
            self.weak |= args[0][0].numel() // args[6] < _LEAST_GROUP
        if not func.is_view and not func._schema.is_mutable:
            counts = [part.numel() for part in as_list(result) if isinstance(part, torch.Tensor)]
            self.elements += sum(counts)
        return result


def _measure(tree: ast.Module, file: Path, sizes: Sizes) -> tuple[int, bool] | None:
    """The elements that it makes, and whether it is weak. None if it fails at these sizes."""
    try:
        with warnings.catch_warnings(), torch.device("meta"), _Counter() as counter:
            warnings.simplefilter("ignore")
            variables = execute(tree, file, sizes)
            result = variables["Model"](*variables["get_init_inputs"]())(*variables["get_inputs"]())
    except Exception:
        return None
    empty = any(isinstance(part, torch.Tensor) and 0 in part.shape for part in as_list(result))
    return None if empty else (counter.elements, counter.weak)


def _counts_groups(number: Number) -> bool:
    """Such a size costs nothing, but must shrink for its channels to do so."""
    return "group" in number.names or "head" in number.names


def _shrunk(
    tree: ast.Module, file: Path, sizes: Sizes, most: int, fixed: Collection[Number] = ()
) -> tuple[Sizes, int] | None:
    """The sizes, and the elements that they make. None if the problem fails at the given ones."""
    if (start := _measure(tree, file, sizes)) is None:
        return None
    elements, was_weak = start
    sizes = dict(sizes)
    equals: dict[int, list[Number]] = {}
    for number in sizes:
        if number not in fixed:
            equals.setdefault(number.value, []).append(number)

    def take(values: tuple[int, ...]) -> bool:
        nonlocal elements
        together = [number for value in values for number in equals[value]]
        halved = sizes | {n: sizes[n] // 2 | sizes[n] % 2 for n in together}
        found = _measure(tree, file, halved)
        saving = 0 if any(map(_counts_groups, together)) else 1
        if found is None or found[1] > was_weak or found[0] > elements - saving:
            return False
        sizes.update(halved)
        elements = found[0]
        return True

    for floor in _FLOORS:
        while elements > most:
            shares = {
                value: math.log(sizes[own[0]]) / math.log(value)
                for value, own in equals.items()
                if sizes[own[0]] >= 2 * (_FLOORS[-1] if any(map(_counts_groups, own)) else floor)
            }
            large = sorted(shares, key=lambda value: (shares[value], value), reverse=True)
            # One size may have to stay twice another.
            steps = itertools.chain(*(itertools.combinations(large, count) for count in (1, 2)))
            if not any(map(take, steps)):
                break
    return sizes, elements


def reduced(tree: ast.Module, file: Path) -> Sizes:
    """Empty if the problem does not run on shapes alone."""
    own = {number: number.value for _, number in _numbers(tree)}
    found = _shrunk(tree, file, own, MOST_ELEMENTS)
    return found[0] if found else {}


def long_ones(tree: ast.Module, file: Path, small: Sizes) -> Iterator[tuple[str, Sizes]]:
    """Sizes at which one, and then all, are as long as the problem has them or as is affordable.

    A kernel that gives a row to one block of threads, or caps its grid, is right at reduced sizes.
    """
    seen = [small]
    lost = [number for number in small if number.value >= max(_LEAST_LONG, 2 * small[number])]
    for number in sorted(lost, key=lambda each: each.value, reverse=True)[:_MOST_LONG]:
        size, found = number.value, None
        while found is None and size > small[number]:
            for fixed in ([number], [other for other in small if other.value == number.value]):
                longer = small | dict.fromkeys(fixed, size)
                found = found or _shrunk(tree, file, longer, MOST_ELEMENTS, fixed)
            found = found if found and found[1] <= _MOST_LONG_ELEMENTS else None
            size = size // 2 | size % 2
        if found and found[0] not in seen:
            seen.append(found[0])
            yield number.names, found[0]
    found = _shrunk(tree, file, {number: number.value for number in small}, _MOST_LONG_ELEMENTS)
    if found and found[0] not in seen and found[1] <= _MOST_LONG_ELEMENTS:
        yield "all", found[0]
