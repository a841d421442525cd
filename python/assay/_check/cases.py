"""Chooses the cases of a check beyond its examples, and fills their inputs."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from assay._check import operands, patterns
from assay._check.examples import Example
from assay._check.pair import Pair
from assay._errors import Misuse, did_you_mean
from assay._op import InputMaker, Shape

# These fill every input that varies. `signs` and `wide` are made here, the others by the runner.
_FOR_ALL = ("signs", "positive", "integers")
# The most telling come first, since large examples get only some.
_FOR_FIRST = (
    *("large", "tiny", "offset", "wide", "negative", "outliers", "constant", "rising", "dominant"),
    *("sparse", "near_zero"),
)
_FOR_OTHERS = ("signs", "large", "tiny")
_FOR_ODD_SIZES = ("signs", "negative", "shifted")
_ON_REQUEST = (
    *("falling", "spikes", "zero_max", "shifted", "mostly_masked", "masked", "lowest", "subnormal"),
)
_MOST_TARGETS = 4
_WIDE = 8

_SHORT_SIZES = (1, 7, 33)
_LONG_SIZES = (130, 1025, 4104, 16387, 65544)
_SMALL = 3  # What the other sizes are while one is long.
# Costs are in elements, over all the tensors that the reference makes.
_MOST_CASE_COST = 2_000_000
_MOST_RECIPE_COST = 100_000_000
_FEWEST_RECIPES = 3
# Many kernels take a step for each row, and Triton's interpreter takes milliseconds for one.
_MOST_ROWS = 4200
_MOST_INTERPRETED_ROWS = 130


class Choice(NamedTuple):
    dims: Shape
    recipe: str = ""
    gradient: str = "dense"


def varying(pair: Pair) -> list[int]:
    """The inputs that recipes fill."""
    return [i for i in pair.movable() if i not in pair.kept]


def _recipes(pair: Pair, takes_masks: bool) -> list[str]:
    names = [pair.input_names[i] for i in varying(pair)]
    if not names:
        return []
    asked = pair.request.recipes
    if asked is None:
        first = [*_FOR_FIRST, *["mostly_masked"] * takes_masks]
        aimed = [f"{names[0]}={recipe}" for recipe in first + ["signs"] * (len(names) > 1)]
        aimed += [f"{name}={recipe}" for name in names[1:_MOST_TARGETS] for recipe in _FOR_OTHERS]
        return [_FOR_ALL[0], *aimed, *_FOR_ALL[1:]]
    known = (*_FOR_ALL, *_FOR_FIRST, *_ON_REQUEST)
    recipes = []
    for text in [asked] if isinstance(asked, str) else asked:
        name, _, recipe = str(text).rpartition("=")
        if recipe not in known or name not in ("", *names):
            raise Misuse(
                f"expected `recipes` to hold some of {', '.join(known)}, each alone or as "
                f"`{names[0]}=large`, found {text!r}" + did_you_mean(recipe, known)
            )
        recipes.append(text if name or recipe in _FOR_ALL else f"{names[0]}={recipe}")
    return recipes


def _sizes(pair: Pair, cost_at: Callable[[Shape], int | None]) -> Iterator[Shape]:
    """`cost_at` gives None for sizes that the inputs or the reference refuse."""
    examples = pair.examples
    usual = examples.dims
    first = examples.first.arrays[0]
    on_gpu = getattr(first, "is_cuda", False)
    most_cost = max(_MOST_CASE_COST, cost_at(usual) or 0)
    most_rows = _MOST_INTERPRETED_ROWS if os.environ.get("TRITON_INTERPRET") == "1" else _MOST_ROWS
    most_rows = max(most_rows, math.prod(first.shape[:-1]))

    def changed(dims: Shape, place: int, size: int) -> Shape:
        return (*dims[:place], size, *dims[place + 1 :])

    def near(dims: Shape, place: int, size: int) -> Shape | None:
        """A size may have to be even, or a multiple of another."""
        steps = (1, 2, 8, *sorted(set(usual) - {1, 2, 8, usual[place]}))
        options = (
            changed(dims, place, -(-size // step) * step) for step in steps if step <= 2 * size
        )
        return next((option for option in options if cost_at(option) is not None), None)

    free = [place for place, name in enumerate(examples.sizes) if name not in examples.listed]
    odd, small = usual, usual
    for place in free:
        odd = near(odd, place, usual[place] // 2 * 2 + 1 + 2 * place) or odd
        small = near(small, place, min(_SMALL, usual[place])) or small
    yield odd
    for place, name in enumerate(examples.sizes):
        for size in examples.listed.get(name, ()):
            yield changed(usual, place, size)
    for place in free:
        for size in (*_SHORT_SIZES, usual[place] - 1):
            if 0 < size <= max(usual[place], _SHORT_SIZES[-1]) and (
                dims := near(usual, place, size)
            ):
                yield dims
        # The cost is foreseen from how it has grown, since a square would not fit in memory.
        last, power = small, 2.0
        for size in _LONG_SIZES:
            cost = cost_at(last) or 1
            if cost * (size / last[place]) ** power > most_cost and size > _LONG_SIZES[0]:
                break
            if (dims := near(small, place, size)) is None:
                continue
            if math.prod(examples.at(dims).arrays[0].shape[:-1]) > most_rows and not on_gpu:
                break
            if dims[place] > last[place] >= _LONG_SIZES[0]:
                growth = math.log((cost_at(dims) or 1) / cost) / math.log(dims[place] / last[place])
                power = max(growth, 1 if pair.is_torch else 2)
            last = dims
            yield dims


def choose(
    pair: Pair, cost_at: Callable[[Shape], int | None], takes_masks: bool, gradient_rank: int
) -> list[Choice]:
    """The first is the examples. `takes_masks` says that the first input goes into a softmax."""
    usual = pair.examples.dims
    recipes = _recipes(pair, takes_masks)
    if pair.request.recipes is None:
        del recipes[max(_MOST_RECIPE_COST // (cost_at(usual) or 1), _FEWEST_RECIPES) :]
    choices = [Choice(usual), *(Choice(usual, recipe) for recipe in recipes)]
    if gradient_rank > 0:
        choices += [Choice(usual, "", layout) for layout in ("transposed", "padded", "broadcast")]
    if pair.examples.sizes:
        sizes = list(_sizes(pair, cost_at))
        listed = {size for values in pair.examples.listed.values() for size in values}
        choices += [Choice(d) for d in sizes if cost_at(d) is not None or listed & set(d)]
        if recipes and pair.request.recipes is None:
            name = pair.input_names[varying(pair)[0]]
            choices += [Choice(sizes[0], f"{name}={recipe}") for recipe in _FOR_ODD_SIZES]
    return list(dict.fromkeys(choices))


def fill(pair: Pair, example: Example, maker: InputMaker, arrays: Sequence[Any]) -> None:
    """`arrays` are the inputs in float64, as the runner has filled them by the case's recipe."""
    aimed = [i for i in varying(pair) if maker.operand in ("", pair.input_names[i])]
    for index, (array, given) in enumerate(zip(arrays, example.arrays, strict=True)):
        values = operands.widened(given)
        if not maker.recipe or index not in aimed or 0 in values.shape:
            array[...] = values
            continue
        pinned = patterns.pinned(values)
        if maker.recipe in ("signs", "wide", "positive"):
            # A power of two is the same on every machine, and scales without a rounding.
            size = float(abs(values[~pinned]).mean()) or 1
            array *= 2.0 ** math.frexp(size * 1.1)[1] * (_WIDE if maker.recipe == "wide" else 1)
        if maker.recipe == "negative":
            # Billions, or f16's largest numbers, would overflow the next product of a right kernel.
            half = operands.type_name(given) == "float16"
            far = array < (-3e4 if half else -1e6)
            array[far] = values[far] - 30
            if half:
                array[array < -1e4] /= 16
        array[pinned] = values[pinned]
