"""Fits the recipe `masked` to a function whose softmax may run along any axis.

The runner masks runs of -inf along the last axis alone, and some rows entirely. A wholly masked
line or a masked label would leave the reference with no finite answer, which skips the case.
"""

import math
from collections.abc import Sequence
from typing import Any

from assay._check import operands


def fit(array: Any, example: Any, labels: Sequence[Any]) -> None:
    """Changes `array`. Elements that must stay finite get the values of `example`.

    `labels` are the integer inputs, any of which may choose one element of each line.
    """
    module, shape = operands.module_of(array), tuple(array.shape)
    places = [
        module.arange(size).reshape((-1,) + (1,) * (len(shape) - axis - 1))
        for axis, size in enumerate(shape)
    ]
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    kept = module.zeros_like(array) != 0
    for axis in long_axes:
        place, size = places[axis], shape[axis]
        # One line in a few starts with a long run, in which a running maximum stays -inf.
        chosen = (sum(places) - place) % (2 * len(long_axes)) == 0
        array[chosen & (place < size - 1 - size // 8)] = -math.inf
        kept |= place == size - 1
        for label in labels:
            if math.prod(label.shape) * size == math.prod(shape):
                kept |= place == label.reshape((*shape[:axis], 1, *shape[axis + 1 :]))
    array[kept] = example[kept]
