"""Carries a function's tensors and NumPy arrays in the runner's operands.

An operand has neither bools, complex numbers nor strides of its own. So a bool travels as a byte
and a complex number as a pair, and an example's layout is made again around the call.
"""

import contextlib
import ctypes
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from assay import _dtypes
from assay._errors import Misuse

_ALIGNMENT = 64  # In bytes. An example that starts off it stays so.
_M_PERTURB = -6  # Of glibc's mallopt.
_GARBAGE = 0x80  # Makes malloc fill new memory with 0x7F, which is a huge number or NaN.


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return is_tensor(value) or (numpy is not None and isinstance(value, numpy.ndarray))


def is_masked(value: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(value, sys.modules["numpy.ma"].MaskedArray)


def module_of(array: Any) -> Any:
    return sys.modules["torch" if is_tensor(array) else "numpy"]


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_complex(array: Any) -> bool:
    return type_name(array).startswith("complex")


def is_floating(array: Any) -> bool:
    return "float" in type_name(array) or is_complex(array)


def dtype_of(array: Any, name: str) -> _dtypes.DType:
    kind = type_name(array)
    stand_ins = {"bool": "uint8", "complex64": "float32", "complex128": "float64"}
    try:
        return _dtypes.named(stand_ins.get(kind, kind))
    except Misuse:
        raise Misuse(f"`{name}` has the type {kind}, which cannot be checked") from None


def cast(array: Any, dtype: Any) -> Any:
    return array.to(dtype) if is_tensor(array) else array.astype(dtype, copy=False)


def copy_of(array: Any) -> Any:
    return array.clone() if is_tensor(array) else array.copy(order="K")


def stored(array: Any) -> Any:
    """`array` as an operand holds it."""
    module = module_of(array)
    if is_tensor(array):
        array = array.detach()
    if is_complex(array):
        return module.stack((array.real, array.imag), -1)
    return cast(array, module.uint8) if type_name(array) == "bool" else array


def widened(array: Any) -> Any:
    """`array` as a reference's values are kept: stored, in float64, and on the CPU."""
    values = cast(stored(array), module_of(array).float64)
    return values.cpu() if is_tensor(values) else values


def restored(values: Any, example: Any) -> Any:
    """The opposite of `stored`, on the example's device. It copies only if it must."""
    if is_complex(example):
        values = values[..., 0] + 1j * values[..., 1]
    if is_tensor(example):
        return values.to(example.device, example.dtype)
    return module_of(example).asarray(values, example.dtype)


def strides_of(array: Any) -> tuple[int, ...]:
    if is_tensor(array):
        return tuple(array.stride())
    return tuple(stride // array.itemsize for stride in array.strides)


def overlaps(array: Any) -> bool:
    """Whether two of its elements may be at one address."""
    reach = 1
    for stride, size in sorted(zip(map(abs, strides_of(array)), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def laid_out(values: Any, strides: Sequence[int], offset: int = 0) -> Any:
    """A copy of `values` with these strides, and with NaN in the gaps where its type has that."""
    shape = tuple(values.shape)
    reaches = [stride * (size - 1) for stride, size in zip(strides, shape, strict=True)]
    offset -= sum(reach for reach in reaches if reach < 0)
    count = offset + 1 + sum(reach for reach in reaches if reach > 0)
    module = module_of(values)
    gap = math.nan if is_floating(values) else 1
    if is_tensor(values):
        memory = values.new_full((count,), gap)
        places = module.arange(count, device=values.device)

        def view(flat: Any) -> Any:
            return flat.as_strided(shape, strides, offset)
    else:
        memory = module.full(count, gap, values.dtype)
        places = module.arange(count)

        def view(flat: Any) -> Any:
            steps = [stride * flat.itemsize for stride in strides]
            return module.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)

    memory[view(places)] = values
    return view(memory)


def like(values: Any, example: Any) -> Any:
    """An operand's `values` with the type and layout of `example`."""
    array = restored(values, example)
    offset = example.storage_offset() % (_ALIGNMENT // example.itemsize) if is_tensor(array) else 0
    if 0 in example.shape or (strides_of(array) == strides_of(example) and not offset):
        return array
    return laid_out(array, strides_of(example), offset)


def fresh(array: Any) -> Any:
    """A copy with the same layout."""
    return like(copy_of(stored(array)), array)


def same_elements(a: Any, b: Any) -> Any:
    """A mask of those that are equal, or NaN in both."""
    return (a == b) | ((a != a) & (b != b))


def same(a: Any, b: Any) -> bool:
    a, b = widened(a), widened(b)
    return a.shape == b.shape and bool(same_elements(a, b).all())


@contextlib.contextmanager
def garbage_in_new_memory() -> Iterator[None]:
    """What `empty` gives is often zeros, or the answer of the last call."""
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_PERTURB, _GARBAGE)
    try:
        yield
    finally:
        set_option(_M_PERTURB, 0)
