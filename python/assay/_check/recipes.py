"""The other values that a check's floating-point inputs get."""

import math
from collections.abc import Sequence
from typing import Any

from assay._check import masks, operands, patterns
from assay._check.examples import Example
from assay._check.instances import Instances
from assay._errors import Misuse, did_you_mean
from assay._op import InputMaker

# These fill every input that varies. The runner gives bell-shaped values for a name that it does
# not know, and `signs`, `wide` and `opposite` are made from those.
_FOR_ALL = ("signs", "positive", "integers")
_FOR_SEVERAL = ("opposite", "all_tiny")
# The most telling come first, since large examples get only some.
_FOR_FIRST = (
    *("large", "tiny", "offset", "wide", "negative", "outliers", "constant", "rising", "dominant"),
    *("sparse", "near_zero"),
)
_FOR_MASKS = ("masked", "mostly_masked")
_FOR_OTHERS = ("signs", "large", "tiny")
_FOR_ODD_SIZES = ("signs", "negative", "shifted")
_ON_REQUEST = (
    *("falling", "spikes", "zero_max", "shifted", "mostly_masked", "masked", "lowest", "subnormal"),
)
_MOST_TARGETS = 4
_WIDE = 8
_OPPOSITE_MEAN = 8  # The product of two such inputs is far below where exp underflows.


class Recipes:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._pair = pair = instances.pair
        self._varying = pair.varying()
        self._names = [pair.input_names[i] for i in self._varying]
        # The inputs for which the reference takes no negative values, and none above one either.
        self._positive = {i for i in self._varying if self._is_limited(i, math.inf, -1)}
        self._fractions = {i for i in self._positive if self._is_limited(i, 1, 64)}

    def _is_limited(self, index: int, most: float, factor: float) -> bool:
        """Whether an example lies from zero to `most`, and the reference fails on a multiple."""
        first = self._instances.first
        arrays = list(first.example.arrays)
        values = operands.widened(arrays[index])
        if not ((values >= 0) & (values <= most)).all():
            return False
        arrays[index] = operands.restored(values * factor, arrays[index])
        try:
            outputs = self._instances.solver.natively(first.example, arrays)
        except Exception:
            return True
        return not self._instances.solver.is_sound(outputs)

    def names(self) -> list[str]:
        """As in a case's name."""
        names, asked = self._names, self.asked()
        if not names:
            return []
        if self._pair.request.recipes is None:
            several = len(names) > 1
            first = [*_FOR_FIRST, *_FOR_MASKS * self._instances.takes_masks()]
            aimed = [f"{names[0]}={recipe}" for recipe in first + ["signs"] * several]
            aimed += [f"{n}={recipe}" for n in names[1:_MOST_TARGETS] for recipe in _FOR_OTHERS]
            return [_FOR_ALL[0], *aimed, *_FOR_ALL[1:], *_FOR_SEVERAL * several]
        whole = (*_FOR_ALL, *_FOR_SEVERAL)
        return [text if "=" in text or text in whole else f"{names[0]}={text}" for text in asked]

    def asked(self) -> list[str]:
        """Those that the user has named, even if no input varies."""
        names, given = self._names or self._pair.input_names, self._pair.request.recipes
        known = (*_FOR_ALL, *_FOR_SEVERAL, *_FOR_FIRST, *_ON_REQUEST)
        asked = [given] if isinstance(given, str) else list(given or ())
        for text in asked:
            name, _, recipe = str(text).rpartition("=")
            if recipe not in known or name not in ("", *names):
                raise Misuse(
                    f"expected `recipes` to hold some of {', '.join(known)}, each alone or as "
                    f"`{names[0]}=large`, found {text!r}" + did_you_mean(recipe, known)
                )
        return [text.removeprefix("=") for text in asked]

    def for_odd_sizes(self) -> list[str]:
        """These show a tile's padding."""
        return [f"{name}={recipe}" for name in self._names[:1] for recipe in _FOR_ODD_SIZES]

    def fill(self, example: Example, maker: InputMaker, arrays: Sequence[Any]) -> None:
        """`arrays` are the inputs in float64, as the runner has filled them by the recipe."""
        aimed = [i for i in self._varying if maker.operand in ("", self._pair.input_names[i])]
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
            elif maker.recipe == "opposite" and index in aimed[:2]:
                array += _OPPOSITE_MEAN * (-1 if index == aimed[0] else 1)
            elif maker.recipe == "masked":
                labels = [each for each in example.arrays if "int" in operands.type_name(each)]
                masks.fit(array, values, list(map(operands.widened, labels)))
            elif maker.recipe == "negative":
                _temper(array, operands.type_name(given) == "float16")
            if index in self._positive:
                # A variance is as small as its values' squares.
                array[...] = array * array if maker.recipe == "all_tiny" else abs(array)
            if index in self._fractions:
                array /= 1 + array
            array[pinned] = values[pinned]


def _temper(negative: Any, half: bool) -> None:
    """Billions, or f16's largest numbers, would overflow the next product of a right kernel."""
    far = negative < (-3e4 if half else -1e6)
    negative[far] = -30
    if half:
        negative[negative < -1e4] /= 16
