"""Records the operators that a reference calls, with the dtypes that they really have.

A tensor is recorded as a view of a numbered storage. So views need no steps of their own, and a
write through one is seen through all others.
"""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from assay._trace import kinds


class Untraceable(Exception):
    """Values leave PyTorch's operators, so a replay would not follow them."""


class View(NamedTuple):
    storage: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: Any
    conjugate: bool
    negative: bool


@dataclass
class Storage:
    dtype: Any  # Of a complex tensor's parts.
    size: int
    #: It follows from a floating-point input or weight, unlike an angle that is made of positions.
    data: bool
    start: Any = None  # The elements of one that no step has made.


@dataclass
class Step:
    operator: Any
    kind: kinds.Kind
    arguments: Any
    options: dict[str, Any]
    reads: list[View]
    results: list[View | None]  # None where a result is no tensor, or is an argument.
    changes: list[View]  # The arguments that it writes to.
    data: bool
    opened_from: str  # The names of the operators that it is part of.
    #: The axis of a softmax's gradient, and whether it is of the logarithm. Such a step also reads
    #: the incoming gradient and the softmax.
    softmax: tuple[int, bool] = (0, False)
    backward: bool = False  #: Autograd has run it.
    #: A candidate's own values of its results, which replace them. See assay._trace.anchors.
    anchors: dict[View, Any] = field(default_factory=dict)

    @property
    def written(self) -> list[View]:
        return [view for view in self.changes or self.results if view is not None]


@dataclass
class Tape:
    storages: list[Storage] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inputs: list[View] = field(default_factory=list)
    outputs: list[View] = field(default_factory=list)
    random: str = ""  # An operator that has drawn random numbers.
    masks: list[View] = field(default_factory=list)  # Those that dropout has drawn.


def mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """An operator's arguments, with `change` applied to each that is a `kind`."""
    if isinstance(value, kind):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)([mapped(part, kind, change) for part in value])
    if type(value) is dict:
        return {name: mapped(part, kind, change) for name, part in value.items()}
    return value


def as_list(result: Any) -> list[Any]:
    many = isinstance(result, list | tuple) and not isinstance(result, View)
    return list(result) if many else [result]


def is_real(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


class PlainMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping would import it, which takes seconds.


def _variance(x: Any, dims: Any, correction: float | None = 1, **_: Any) -> Any:
    count = x.numel() // max(x.sum(dims).numel(), 1)
    return (x - x.mean(dims, keepdim=True)).square().sum(dims) / max(count - (correction or 0), 0)


@functools.cache
def _is_composite(operator: Any) -> bool:
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    name = operator.name()
    return torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(
        name, key
    )


class _Recorder(PlainMode):
    def __init__(self) -> None:
        super().__init__()
        self.tape = Tape()
        self.escape = ""
        self.busy = False
        # A weak reference keeps its storage's address from being used again.
        self._numbers: dict[StorageWeakRef, int] = {}
        self._opening: list[Any] = []

    def view(self, tensor: Any, data: bool | None = None, made: bool = False) -> View:
        if tensor.layout != torch.strided or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise Untraceable(f"it uses a {tensor.layout} {type(tensor).__name__}")
        storage = tensor.untyped_storage()
        key = StorageWeakRef(storage)
        if key not in self._numbers:
            dtype = tensor.dtype.to_real() if tensor.is_complex() else tensor.dtype
            if data is None:
                data = is_real(dtype) and tensor.dim() > 1
            known = Storage(dtype, storage.nbytes() // dtype.itemsize, data)
            if not made:
                known.start = (
                    torch.empty(0, dtype=dtype, device=tensor.device).set_(storage).clone()
                )
            self._numbers[key] = len(self.tape.storages)
            self.tape.storages.append(known)
        return View(
            self._numbers[key],
            tuple(tensor.shape),
            tensor.stride(),
            tensor.storage_offset(),
            tensor.dtype,
            tensor.is_conj(),
            tensor.is_neg(),
        )

    def holds_data(self, tensor: Any) -> bool:
        number = self._numbers.get(StorageWeakRef(tensor.untyped_storage()))
        return number is not None and is_real(tensor.dtype) and self.tape.storages[number].data

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        was_busy, self.busy = self.busy, True
        try:
            opened = self._open(func, args, kwargs)
            return self._record(func, args, kwargs) if opened is NotImplemented else opened
        finally:
            self.busy = was_busy

    def _open(self, operator: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if operator is torch.ops.aten.native_dropout.default and arguments[2] is not False:
            return self._drop(*arguments)
        formula = decomposition_table.get(operator) if kinds.is_compound(operator) else None
        if operator is torch.ops.prims.var.default:
            formula = _variance
        if _is_composite(operator):  # These come whole only from within another formula.
            formula = operator.decompose
        if formula is None or operator in self._opening:
            return NotImplemented
        self._opening.append(operator)
        try:
            with self:
                result = formula(*arguments, **options)
        finally:
            self._opening.pop()
        if kinds.name_of(operator).endswith("softmax_backward_data"):
            result = self._record(torch.ops.aten.clone.default, (result,), {})
            step = self.tape.steps[-1]
            step.kind = kinds.Kind.SOFTMAX_GRADIENT
            step.reads += map(self.view, arguments[:2])
            step.softmax = (arguments[2], "log" in kinds.name_of(operator))
        return result

    def _drop(self, x: Any, share: float, train: bool | None) -> tuple[Any, Any]:
        """A GPU's fused dropout draws another mask than its formula would."""
        _, mask = self._draw(torch.ops.aten.native_dropout.default, (x, share, train), {})
        self.tape.masks.append(self.view(mask))
        with self:
            return x * mask * (1 / (1 - share) if share < 1 else 0), mask

    def _draw(self, operator: Any, arguments: Any, options: dict[str, Any]) -> Any:
        """Random numbers become constants, which they are if the reference seeds them."""
        self.tape.random = str(operator.overloadpacket)
        drawn = operator(*arguments, **options)
        if operator._schema.is_mutable:
            self._record(torch.ops.aten.copy_.default, (drawn, drawn.clone()), {})
            if kinds.name_of(operator) == "bernoulli":
                self.tape.masks.append(self.tape.steps[-1].reads[1])
        return drawn

    def _record(self, operator: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if operator.is_view:
            return operator(*arguments, **options)
        if kinds.draws(operator):
            return self._draw(operator, arguments, options)
        if operator is torch.ops.aten._local_scalar_dense.default and self.holds_data(arguments[0]):
            self.escape = "it reads a computed number with .item()"
        reads: list[View] = []

        def read(tensor: Any) -> View:
            reads.append(self.view(tensor))
            return reads[-1]

        recorded, named = mapped((arguments, options), torch.Tensor, read)
        known = len(self.tape.storages)
        result = operator(*arguments, **options)
        data = any(self.tape.storages[view.storage].data for view in reads)
        views = [
            self.view(part, data, made=True) if isinstance(part, torch.Tensor) else None
            for part in as_list(result)
        ]
        changes = [
            view
            for place, declared in enumerate(operator._schema.arguments)
            if declared.alias_info is not None and declared.alias_info.is_write
            for view in as_list(recorded[place] if place < len(recorded) else named[declared.name])
        ]
        for view in changes:
            self.tape.storages[view.storage].data |= data
        results = [view if view is not None and view.storage >= known else None for view in views]
        if torch.Tag.inplace_view not in operator.tags and (changes or any(results)):
            kind = kinds.kind_of(operator, recorded, named)
            outer = " ".join(map(kinds.name_of, self._opening))
            step = Step(operator, kind, recorded, named, reads, results, changes, data, outer)
            step.backward = torch._C._current_graph_task_id() != -1
            self.tape.steps.append(step)
        return result


class _Watcher(TorchFunctionMode):
    """Notices the ways out of PyTorch that pass no operator."""

    EXITS = ("numpy", "__array__", "tolist", "data_ptr", "__dlpack__")

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in self.EXITS and not self._recorder.busy and self._recorder.holds_data(args[0]):
            self._recorder.escape = f"it calls .{name}()"
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def plainly() -> Iterator[None]:
    """Turns off what would hide a reference's steps: compilation, and libraries' fused kernels."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        for library in (torch.backends.mkldnn, torch.backends.cudnn):
            stack.callback(setattr, library, "enabled", library.enabled)
            library.enabled = False
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


def preload() -> None:
    """Imports what the first recording would, so that forked workers need not."""
    for name in ("torch.fx.experimental.symbolic_shapes", "torch._dynamo"):
        importlib.import_module(name)


def record(
    function: Callable[..., Sequence[Any]], inputs: Sequence[Any], may_escape: bool = False
) -> Tape:
    """`function` takes the tensors `inputs`, which it may change, and returns a list of tensors.

    With `may_escape`, a value that leaves PyTorch and comes back counts as a constant.
    """
    recorder = _Recorder()
    tape = recorder.tape
    tape.inputs = [recorder.view(tensor, is_real(tensor.dtype)) for tensor in inputs]
    with plainly(), _Watcher(recorder), recorder:
        outputs = function(*inputs)
    if recorder.escape and not may_escape:
        raise Untraceable(recorder.escape)
    tape.outputs = [recorder.view(tensor) for tensor in outputs]
    return tape
