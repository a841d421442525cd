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
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from assay._trace.tape import PlainMode, as_list

MOST_ELEMENTS = 200_000  # Of the inputs, the weights and all that the model makes.
_FLOORS = (8, 2)  # No size goes below the first, unless the problem stays too large.
_LEAST_GROUP = 4  # A norm of fewer elements gives much the same for any input.
_KERNEL_WORDS = ("kernel", "stride", "pad", "dilation", "scal", "value", "min", "max")


def _numbers(tree: ast.Module) -> Iterator[tuple[ast.Constant, str]]:
    """Each whole number that may be a size, with the names that its statement assigns."""
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            continue
        stores = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
        names = " ".join(n.id for n in stores if isinstance(n.ctx, ast.Store)).lower()
        for node in ast.walk(statement):
            if isinstance(node, ast.Constant) and type(node.value) is int:
                yield node, names


def _is_size(number: int, names: str) -> bool:
    setting = any(word in names for word in _KERNEL_WORDS) and "shape" not in names
    return number > (_FLOORS[0] * 2 - 1 if setting else _FLOORS[1])


def execute(tree: ast.Module, file: Path, sizes: Mapping[int, int]) -> dict[str, Any]:
    """Runs a problem's file with other `sizes`, and returns its globals."""
    tree = copy.deepcopy(tree)
    for node, names in _numbers(tree):
        assert isinstance(node.value, int)
        if _is_size(node.value, names):
            node.value = sizes.get(node.value, node.value)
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


def _measure(tree: ast.Module, file: Path, sizes: Mapping[int, int]) -> tuple[int, bool] | None:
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


def reduced(tree: ast.Module, file: Path) -> dict[int, int] | None:
    """What each size becomes. None if the problem does not run on shapes alone."""
    if (start := _measure(tree, file, {})) is None:
        return None
    elements, was_weak = start
    numbers = [(node.value, names) for node, names in _numbers(tree) if isinstance(node.value, int)]
    sizes = {number: number for number, names in numbers if _is_size(number, names)}
    groups = {number for number, names in numbers if "group" in names or "head" in names}

    def take(together: tuple[int, ...]) -> bool:
        nonlocal elements
        halved = sizes | {n: sizes[n] // 2 | sizes[n] % 2 for n in together}
        found = _measure(tree, file, halved)
        if (
            found is None
            or found[1] > was_weak
            or found[0] > elements - groups.isdisjoint(together)
        ):
            return False
        sizes.update(halved)
        elements = found[0]
        return True

    for floor in _FLOORS:
        while elements > MOST_ELEMENTS:
            # A count of groups costs nothing, but must shrink for its channels to do so.
            large = [n for n in sizes if sizes[n] >= 2 * (_FLOORS[-1] if n in groups else floor)]
            large.sort(key=lambda n: (math.log(sizes[n]) / math.log(n), n), reverse=True)
            # One size may have to stay twice another.
            steps = itertools.chain(*(itertools.combinations(large, count) for count in (1, 2)))
            if not any(map(take, steps)):
                break
    return sizes
