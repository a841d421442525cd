"""Chooses the cases of a check beyond its examples."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from assay import _triton
from assay._check.instances import Instances
from assay._check.pair import Pair
from assay._check.recipes import Recipes
from assay._op import Shape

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
    interleaved: bool = False  #: Another call comes before the results are used.
    chosen: bool = False  #: The user has asked for it.


def _sizes(pair: Pair, cost_at: Callable[[Shape], int | None]) -> Iterator[Shape]:
    """`cost_at` gives None for sizes that the inputs or the reference refuse."""
    examples = pair.examples
    usual = examples.dims
    first = examples.first.arrays[0]
    most_cost = max(_MOST_CASE_COST, cost_at(usual) or 0)
    most_rows = _MOST_INTERPRETED_ROWS if _triton.is_interpreting() else _MOST_ROWS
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

    def growth(short: Shape, long: Shape, place: int) -> float:
        """The power of one size with which the cost grows."""
        factor = (cost_at(long) or 1) / (cost_at(short) or 1)
        power = math.log(factor) / math.log(long[place] / short[place])
        return max(power, 1 if pair.is_torch else 2)

    free = [place for place, name in enumerate(examples.sizes) if name not in examples.listed]
    odd, small = usual, usual
    for place in free:
        odd = near(odd, place, usual[place] // 2 * 2 + 1 + 2 * place) or odd
        small = near(small, place, min(_SMALL, usual[place])) or small
    yield odd
    for place in free:
        for size in (*_SHORT_SIZES, usual[place] - 1):
            if size > 0 and (dims := near(usual, place, size)):
                yield dims
        # The cost is foreseen from how it has grown, since a square would not fit in memory.
        last, power = small, 2.0
        for size in _LONG_SIZES:
            cost = cost_at(last) or 1
            # The first long size has no growth to go by. Twice that size shows it cheaply.
            unsure = size == _LONG_SIZES[1] and 4 * cost <= most_cost
            if unsure and (twice := near(small, place, 2 * last[place])):
                power = growth(last, twice, place)
            if cost * (size / last[place]) ** power > most_cost and size > _LONG_SIZES[0]:
                break
            if (dims := near(small, place, size)) is None:
                continue
            if math.prod(examples.at(dims).arrays[0].shape[:-1]) > most_rows and not pair.on_gpu:
                break
            if dims[place] > last[place] >= _LONG_SIZES[0]:
                power = growth(last, dims, place)
            last = dims
            yield dims


def choose(instances: Instances, recipes: Recipes) -> list[Choice]:
    """The first is the examples."""
    pair, examples = instances.pair, instances.pair.examples
    usual = examples.dims
    by_default = pair.request.recipes is None
    names = recipes.names()
    if by_default:
        del names[max(_MOST_RECIPE_COST // max(instances.first.cost, 1), _FEWEST_RECIPES) :]
    choices = [Choice(usual, chosen=not pair.request.spare), *(Choice(usual, n) for n in names)]
    if any(output.ndim > 0 for output in instances.incoming(instances.first)):
        choices += [Choice(usual, "", layout) for layout in ("transposed", "padded", "broadcast")]
    # A CUDA graph gives its results in one buffer by design.
    may_reuse = pair.on_gpu and not pair.request.backward
    if by_default and names and not pair.changes_buffers and not may_reuse:
        choices.append(Choice(usual, interleaved=True))
    for place, name in enumerate(examples.sizes):
        for size in examples.listed.get(name, ()):
            choices.append(Choice((*usual[:place], size, *usual[place + 1 :]), chosen=True))
    if examples.sizes:
        sizes = list(_sizes(pair, instances.cost_at))
        choices += map(Choice, sizes)
        choices += [Choice(sizes[0], name) for name in recipes.for_odd_sizes() if by_default]
    distinct: dict[Choice, Choice] = {}
    for choice in choices:
        distinct.setdefault(choice._replace(chosen=False), choice)
    return list(distinct.values())
