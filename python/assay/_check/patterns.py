"""Tells which floating-point examples are more than a sample of numbers.

A right kernel may rely on a mask's two values, a table's repeated halves or a row that adds up to
one. Other values in their place would accuse it.
"""

import math
from collections.abc import Sequence
from typing import Any

from assay._check import operands

_MOST_MASK_VALUES = 4
_FEWEST = 8  # Fewer elements show no pattern.
_LEAST_ZEROS = 0.1  # From this share on, zeros are there on purpose.
_SENTINEL = -1e4  # Kernels and models mask with this, or with less.
_NEAR_ONE = 0.02


def _repeats(values: Any) -> bool:
    width = values.shape[-1]
    symmetric = values.ndim > 1 and width == values.shape[-2] > 1
    half = width // 2
    return bool(
        (symmetric and (values == values.swapaxes(-1, -2)).all())
        or (width % 2 == 0 and (abs(values[..., :half]) == abs(values[..., half:])).all())
        or (width % 2 == 0 and (abs(values[..., ::2]) == abs(values[..., 1::2])).all())
    )


def _is_normalised(values: Any) -> bool:
    module = operands.module_of(values)
    forms = [values * values]
    if (values >= 0).all():
        forms.append(values)
    if (values <= 0).all():
        forms.append(module.exp(values))
    return any((abs(form.sum(-1) - 1) < _NEAR_ONE).all() for form in forms)


def _is_patterned(array: Any, name: str, first: bool) -> bool:
    count = math.prod(array.shape)
    if count < 2 or operands.is_complex(array) or operands.overlaps(array):
        return not (first and count == 1)
    values = operands.widened(array)
    distinct = len(operands.module_of(values).unique(values.reshape(-1)[: 1 << 16]))
    if distinct <= _MOST_MASK_VALUES and "mask" in name.lower():
        return True
    if (values == values.reshape(-1)[0]).all():
        return False  # Ones and zeros hide faults, as they do in a module.
    if count < _FEWEST:
        return not first and bool((values == values.round()).all())
    few = (
        distinct <= _MOST_MASK_VALUES
        and len(operands.module_of(values).unique(values)) <= _MOST_MASK_VALUES
    )
    # The first input is often a range, and a later one that rises holds bounds.
    rises = (
        not first and values.shape[-1] >= _FEWEST and (values[..., 1:] >= values[..., :-1]).all()
    )
    return few or bool(rises) or _repeats(values) or _is_normalised(values)


def find(arrays: Sequence[Any], names: Sequence[str]) -> set[int]:
    """The numbers of the floating-point arrays that keep their values."""
    floating = [i for i, array in enumerate(arrays) if operands.is_floating(array)]
    return {i for i in floating if _is_patterned(arrays[i], names[i], i == floating[0])}


def pinned(values: Any) -> Any:
    """The elements of an example that keep their values while its others vary: those that are
    masked, and the zeros of a triangular or sparse one."""
    module = operands.module_of(values)
    marks = ~module.isfinite(values) | ((values <= _SENTINEL) & (values == values.min()))
    if (values == 0).sum() >= _LEAST_ZEROS * math.prod(values.shape):
        marks = marks | (values == 0)
    return marks & ~marks.all()
