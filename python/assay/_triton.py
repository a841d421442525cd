"""Mends Triton's CPU interpreter in a worker, where it would make a right kernel look wrong.

It computes on a bf16's bits as if they were an integer, truncates where a GPU rounds to bf16,
passes a float argument as a Python number, and has no libdevice.
"""

import functools
import importlib
import math
import os
import sys
from collections.abc import Callable
from typing import Any

_INTERPRETER = "triton.runtime.interpreter"
_IN_NUMPY = {
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt", "hypot")},
    **{name: name for name in ("floor", "ceil", "trunc", "rint", "fmod", "copysign")},
    **{name: name for name in ("isnan", "isinf", "signbit")},
    **{name: "arc" + name[1:] for name in ("asin", "acos", "atan", "atan2", "asinh", "atanh")},
    **{f"fast_{name}f": name for name in ("exp", "log", "log2", "sin", "cos", "tanh", "divide")},
    "pow": "power",
    "fast_powf": "power",
    "nearbyint": "rint",
    "abs": "abs",
}


def _mend_bf16(interpreter: Any, np: Any, tl: Any) -> None:
    handle_type, builder = interpreter.TensorHandle, interpreter.InterpreterBuilder

    def is_bf16(handle: Any) -> bool:
        known = isinstance(handle, handle_type) and handle.dtype.scalar == tl.bfloat16
        return known and handle.data.dtype == np.uint16

    def wide(handle: Any) -> Any:
        if not is_bf16(handle):
            return handle
        return handle_type((handle.data.astype(np.uint32) << 16).view(np.float32), tl.float32)

    def narrow(handle: Any) -> Any:
        values = np.asarray(handle.data, np.float32)
        bits = values.view(np.uint32).astype(np.int64)
        rounded = np.where(np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
        return handle_type(rounded.astype(np.uint16), tl.bfloat16)

    def in_f32(method: Callable[..., Any], rounds: bool) -> Callable[..., Any]:
        def call(self: Any, *arguments: Any) -> Any:
            result = method(self, *map(wide, arguments))
            narrows = rounds and any(map(is_bf16, arguments)) and result.data.dtype == np.float32
            return narrow(result) if narrows else result

        return call

    for name in ("binary_op", "unary_op", "ternary_op", "create_fma", "create_dot"):
        setattr(builder, name, in_f32(getattr(builder, name), rounds=name != "create_dot"))
    cast = builder.cast_impl

    def cast_with_rounding(self: Any, source: Any, target: Any) -> Any:
        source = wide(source)
        return narrow(source) if target.scalar == tl.bfloat16 else cast(self, source, target)

    builder.cast_impl = cast_with_rounding

    def combining_in_f32(method: Callable[..., Any]) -> Callable[..., Any]:
        def retyped(tensor: Any, handle: Any) -> Any:
            shape = [int(size) for size in tensor.shape]
            return tl.tensor(handle, tl.block_type(handle.dtype, shape) if shape else handle.dtype)

        def call(self: Any, inputs: Any) -> Any:
            marks = [is_bf16(tensor.handle) for tensor in inputs]
            if not any(marks):
                return method(self, inputs)
            given = [retyped(t, wide(t.handle)) if is_bf16(t.handle) else t for t in inputs]
            result = method(self, tuple(given))
            parts = result if isinstance(result, list | tuple) else [result]
            return [
                retyped(t, narrow(t.handle)) if m else t for t, m in zip(parts, marks, strict=False)
            ]

        return call

    for kind in (interpreter.ReduceOps, interpreter.ScanOps):
        kind.apply_impl = combining_in_f32(kind.apply_impl)


def _mend_float_arguments(interpreter: Any, np: Any, tl: Any) -> None:
    convert = interpreter._implicit_cvt

    def convert_floats_too(argument: Any) -> Any:
        if not isinstance(argument, float):
            return convert(argument)
        handle = interpreter.TensorHandle(np.array([argument], np.float32), tl.float32)
        return tl.tensor(handle, tl.float32)

    interpreter._implicit_cvt = convert_floats_too


def _mend_libdevice(interpreter: Any, np: Any, tl: Any) -> None:
    def evaluate(function: Callable[..., Any], *arguments: Any) -> Any:
        tensors = [argument for argument in arguments if isinstance(argument, tl.tensor)]
        double = any(tensor.dtype == tl.float64 for tensor in tensors)
        dtype, stored = (tl.float64, np.float64) if double else (tl.float32, np.float32)
        values = [
            a.to(dtype).handle.data
            if isinstance(a, tl.tensor)
            else np.array([getattr(a, "value", a)])
            for a in arguments
        ]
        result = function(*(each.astype(np.float64) for each in values))
        if result.dtype == np.bool_:
            dtype, stored = tl.int1, np.bool_
        blocks = any(tensor.type.is_block() for tensor in tensors)
        kind = tl.block_type(dtype, list(result.shape)) if blocks else dtype
        return tl.tensor(interpreter.TensorHandle(result.astype(stored), dtype), kind)

    def forward(*arguments: Any, implementation: Callable[..., Any]) -> Any:
        return implementation(*arguments)

    functions = {name: getattr(np, theirs) for name, theirs in _IN_NUMPY.items()} | {
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
        "erf": np.vectorize(math.erf),
        "erfc": np.vectorize(math.erfc),
    }
    libdevice = importlib.import_module("triton.language.extra.libdevice")
    for name, function in functions.items():
        stub: Any = getattr(libdevice, name, None)
        # Kernels have imported these empty functions by name, so each must change in place.
        if getattr(stub, "__module__", "") == libdevice.__name__:
            stub.__code__ = forward.__code__
            stub.__kwdefaults__ = {"implementation": functools.partial(evaluate, function)}


@functools.cache
def _mend_once() -> None:
    modules = [importlib.import_module(name) for name in (_INTERPRETER, "numpy", "triton.language")]
    for mend_part in (_mend_bf16, _mend_float_arguments, _mend_libdevice):
        mend_part(*modules)


def is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1" and "triton" in sys.modules


def mend() -> None:
    """Does nothing unless the interpreter is in use."""
    if is_interpreting():
        _mend_once()
