"""One kernel bound to one case: what the runner's prepare, run and collect do."""

import ctypes
import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

from assay import _abi, _arrays, _attributes, _buffer
from assay._errors import Misuse
from assay._kernel import Context, Kernel, Traits
from assay._op import Output


def traits_to_abi(traits: Traits) -> _abi.Traits:
    fields = dataclasses.asdict(traits)
    fields["nondeterministic"] = not fields.pop("deterministic")
    fields["strides"] = ("dense", "outer", "any").index(traits.strides)
    encoded = {name: v.encode() if isinstance(v, str) else v for name, v in fields.items()}
    return _abi.sized(_abi.Traits, **encoded)


class Deferred(functools.partial[list[Any]]):
    """A kernel's result that still needs work which must not be timed. A call gives the outputs."""


class Plan:
    def __init__(self, kernel: Kernel, call: _abi.Call) -> None:
        self._kernel = kernel
        self._library = _arrays.library(kernel.arrays)
        self._kept_as_is = (self._library.array_type, Deferred)
        self._tensors_type = _abi.Tensor * len(kernel.dtypes)
        self._tensors_size = ctypes.sizeof(self._tensors_type)
        # An in-place kernel is timed on several copies of its operands in turn.
        self._bound: dict[bytes, tuple[dict[str, Any], Callable[[], Any]]] = {}
        self._arrays: dict[str, Any] = {}
        self._result: Any = None
        self._pending = False
        self._may_be_captured = kernel.device == "cuda" and bool(kernel.returns)

        op = _attributes.from_abi(kernel.op, call.attributes)
        buffers = self._buffers(call)
        shapes = {name: buffer.shape for name, buffer in buffers.items() if buffer is not None}
        self._context = Context(call.threads, call.stream or 0, shapes, kernel.traits)
        self._values = {**vars(op), "op": op, "context": self._context}
        _arrays.enter(kernel.arrays, kernel.device, call.threads, self._context.stream)
        self._function = kernel.target
        if kernel.setup is None:
            return
        constants = {name: self._wrap(buffers[name]) for name in kernel.setup if name in buffers}
        values = self._values | constants
        self._function = kernel.target(**{name: values[name] for name in kernel.setup})
        if self._context.traits != kernel.traits:
            call.refine_traits(call.host, traits_to_abi(self._context.traits))

    def _buffers(self, call: _abi.Call) -> dict[str, _buffer.Buffer | None]:
        tensors = self._tensors_type.from_address(call.operands)
        return dict(zip(self._kernel.dtypes, map(_buffer.from_abi, tensors), strict=True))

    def _wrap(self, buffer: _buffer.Buffer | None) -> Any:
        return None if buffer is None else self._library.wrap(buffer)

    def run(self, call: _abi.Call) -> None:
        """This is timed, so arrays are made once and a result is copied later."""
        tensors = ctypes.string_at(call.operands, self._tensors_size)
        if tensors not in self._bound:
            arrays = {name: self._wrap(buffer) for name, buffer in self._buffers(call).items()}
            values = self._values | arrays
            arguments = {name: values[name] for name in self._kernel.parameters}
            self._bound[tensors] = arrays, functools.partial(self._function, **arguments)
        self._arrays, launch = self._bound[tensors]
        if self._may_be_captured and sys.modules["torch"].cuda.is_current_stream_capturing():
            raise Misuse("a graph would write to memory that the kernel has since freed")
        self._result = None  # Its memory serves the next result, as it would in a model.
        result = launch()
        if self._kernel.returns and not isinstance(result, self._kept_as_is):
            parts = result if isinstance(result, tuple | list) else (result,)
            result = [None if part is None else self._library.adopt(part) for part in parts]
        self._result = result
        self._pending = True

    def collect(self, call: _abi.Call, scrub: bool) -> None:
        if not self._pending:
            return
        self._pending = False
        if self._context.config:
            call.config.write(str(self._context.config))
        if isinstance(self._result, Deferred):
            self._store([self._library.adopt(part) for part in self._result()])
        elif self._kernel.returns:
            self._store(self._result if isinstance(self._result, list) else [self._result])
        else:
            self._refuse_stray(self._result)
        self._result = None
        call.record.write(self._context._record)
        for name, value in self._context.counters.items():
            call.count(call.host, str(name).encode(errors="replace"), float(value))
        if scrub:
            self._library.spoil_free_memory([self._arrays[name] for name in self._kernel.returns])

    def locate(self, call: _abi.Call, layer: _abi.Text) -> None:
        assert self._kernel.locate is not None
        buffers = self._buffers(call)
        inputs = [self._wrap(buffers[name]) for name in self._kernel.parameters]
        name, message = self._kernel.locate(self._context, inputs)
        layer.write(name)
        call.message.write(message)

    def _store(self, parts: list[Any]) -> None:
        names = self._kernel.returns
        if len(parts) != len(names):
            raise Misuse(f"expected it to return {', '.join(names)}, found {len(parts)} values")
        for name, part in zip(names, parts, strict=True):
            target = self._arrays[name]
            if target is None:
                continue
            if part is None:
                raise Misuse(
                    f"expected it to return `{name}`, found None; return it, or take it as a "
                    "parameter and write to it"
                )
            if _describe(part) != _describe(target):
                raise Misuse(
                    f"expected it to return `{name}` as {_describe(target)}, "
                    f"found {_describe(part)}"
                )
            self._library.copy(part, target)

    def _refuse_stray(self, result: Any) -> None:
        """`y = ...; return y` rebinds the parameter, and would pass for an unwritten output."""
        library = self._library
        over = [o.name for o in self._kernel.op.operands if isinstance(o, Output) and o.over]
        if over and isinstance(result, tuple | list) and result:
            result = result[0]
        if not isinstance(result, library.array_type) or 0 in result.shape:
            return
        operands = [array for array in self._arrays.values() if array is not None]
        if library.address(result) in map(library.address, operands):
            return
        if over:
            raise Misuse(
                "the op updates its inputs, and the kernel returned a new array; write to them, or "
                f"register it with returns={over}"
            )
        raise Misuse(
            "it takes its outputs as parameters, and returned a new array; write to them, as "
            "in `y[...] = result`, or remove those parameters"
        )


def _describe(array: Any) -> str:
    device = str(getattr(array, "device", "cpu"))
    where = "" if device == "cpu" else f" on {device}"
    return f"{str(array.dtype).removeprefix('torch.')} of shape {tuple(array.shape)}{where}"
