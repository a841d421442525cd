"""Checks one layer of two modules by itself, and finds the first that is wrong.

A layer is a submodule that has the same name on both sides. Both get the arguments that the
reference's first got in a run of the whole model, so the errors of earlier layers play no part.
"""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from assay._check import dropout, operands, trees, weights
from assay._check.answers import Solver
from assay._check.compilations import is_compiled
from assay._check.examples import Example
from assay._check.pair import Pair
from assay._check.request import Request
from assay._check.session import as_name, name_of
from assay._check.sides import Sides
from assay._check.snapshot import Snapshot, start_training
from assay._errors import Misuse, did_you_mean
from assay._trace.ratios import worst_ratio

_MOST_SECONDS = 200  # Then no further layer is tried.


class _Call(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    backward: bool = False  #: Its result has a gradient.


class _Fault(NamedTuple):
    layer: str
    output: str
    ratio: float
    backward: bool


def _layers_of(module: Any) -> dict[str, Any]:
    """Where a layer is compiled, that is what stands under its name."""
    found: dict[str, Any] = {}
    for name, layer in module.named_modules(remove_duplicate=False):
        found.setdefault(weights.plain_name(name), layer)
    del found[""]
    return found


def _copied(arguments: Any) -> Any:
    """A tensor that is given twice stays one, as in self-attention."""
    copies = {
        id(leaf): operands.fresh(leaf).requires_grad_(leaf.requires_grad)
        for _, leaf in trees.leaves(arguments)
        if isinstance(leaf, torch.Tensor)
    }
    return trees.rebuilt(arguments, lambda leaf: copies.get(id(leaf), leaf))


def _arguments(request: Request, example: Example, arrays: Sequence[Any]) -> dict[str, _Call]:
    """Those of each layer's first call, in the order in which the calls end."""
    begun: dict[str, _Call] = {}
    ended: dict[str, _Call] = {}

    wanted = request.train or request.backward

    def begin(name: str, layer: Any, arguments: Any, keywords: Any) -> None:
        if name not in begun:
            begun[name] = _Call(*_copied((arguments, keywords)))

    def end(name: str, layer: Any, arguments: Any, result: Any) -> None:
        graded = any(getattr(leaf, "requires_grad", False) for _, leaf in trees.leaves(result))
        ended.setdefault(name, begun[name]._replace(backward=graded and wanted))

    with contextlib.ExitStack() as stack:
        stack.callback(Snapshot((request.candidate, request.reference)).restore_tensors)
        for name, layer in _layers_of(request.reference).items():
            hook = functools.partial(begin, name)
            stack.enter_context(layer.register_forward_pre_hook(hook, with_kwargs=True))
            stack.enter_context(layer.register_forward_hook(functools.partial(end, name)))
        copies = [
            operands.fresh(array).requires_grad_(own.requires_grad)
            for array, own in zip(arrays, example.arrays, strict=True)
        ]
        arguments, keywords = example.with_arrays(copies)
        torch.manual_seed(0)
        with request.around_call(), torch.set_grad_enabled(wanted):
            request.reference(*arguments, **keywords)
    return ended


@contextlib.contextmanager
def _repeatably(request: Request) -> Iterator[None]:
    with request.around_call(), dropout.same_masks(0):
        yield


def _for_layer(request: Request, name: str, given: _Call, compiled: bool) -> Request:
    candidate, reference = (_layers_of(m)[name] for m in (request.candidate, request.reference))
    kernel_name = as_name(name_of(candidate, "layer"))
    if compiled:
        context = vars(request.candidate).get("dynamo_ctx")
        candidate = torch.compile(candidate) if context is None else context(candidate)
    return Request(
        candidate=candidate,
        reference=reference,
        inputs=given.arguments,
        kwargs=given.keywords,
        op_name=request.op_name + ".layer",
        kernel_name=kernel_name,
        backward=given.backward,
        traits=dataclasses.replace(request.traits, nondeterministic_outputs=""),
        recipes=[] if request.train or request.recipes == [] else None,
        weights="own",
        registered=request.registered,
        around_call=functools.partial(_repeatably, request),
    )


def alone(request: Request) -> Request:
    """The check of `request.layer`, on the examples."""
    if not all(isinstance(m, torch.nn.Module) for m in (request.candidate, request.reference)):
        raise Misuse("ASSAY_LAYER names a layer, and only a check of two modules has any")
    example = Sides(request).examples.first
    if request.train:
        start_training((request.candidate, request.reference))
    given = _arguments(request, example, example.arrays)
    shared = [name for name in given if name in _layers_of(request.candidate)]
    if request.layer not in shared:
        raise Misuse(
            f"ASSAY_LAYER: the two modules do not both call a layer `{request.layer}`"
            + did_you_mean(request.layer, shared)
        )
    return _for_layer(request, request.layer, given[request.layer], is_compiled(request.candidate))


def _fault(name: str, request: Request) -> _Fault | None:
    pair = Pair(request)
    example, solver = pair.examples.first, Solver(pair)
    generator = torch.Generator().manual_seed(0)
    outputs = solver.natively(example, example.arrays)
    arrays = example.arrays + [
        torch.randn(outputs[i].shape, generator=generator, device="cpu").to(outputs[i].detach())
        for i in pair.differentiable
    ]
    native = [output.detach().clone() for output in solver.natively(example, arrays)]
    found = [output.detach().clone() for output in pair.call_afresh("candidate", example, arrays)]
    if all(map(operands.same, found, native)):
        return None
    tracer = solver.trace(example, arrays, native, [output.dtype for output in native], "")
    if tracer is None:
        raise Misuse("it cannot be traced")
    for index, values in enumerate(map(operands.stored, found)):
        for closer in (False, True):
            allowed = tracer.allowances(request.traits, closer)[index]
            if (ratio := worst_ratio(values, tracer.exact[index], allowed)) <= 1:
                break
        else:
            output = pair.output_names[index]
            return _Fault(name, output, ratio, output.startswith("grad_"))
    return None


class _Search:
    def __init__(self, request: Request, given: dict[str, _Call]) -> None:
        self._request, self._given = request, given
        self._deadline = time.monotonic() + _MOST_SECONDS
        self.tried: set[str] = set()
        self.refused: set[str] = set()
        self.is_late = False

    def first(self, names: list[str], compiled: bool) -> _Fault | None:
        """The first in the forward pass, or else the first in the backward pass."""
        faults: list[_Fault] = []
        for name in names:
            self.is_late = time.monotonic() > self._deadline
            if self.is_late or any(fault.layer.startswith(name + ".") for fault in faults):
                continue
            if compiled:
                torch.compiler.reset()
            modules = (self._request.candidate, self._request.reference)
            snapshot = Snapshot([_layers_of(module)[name] for module in modules])
            try:
                fault = _fault(name, _for_layer(self._request, name, self._given[name], compiled))
                faults += [fault] if fault else []
                self.tried.add(name)
            except Exception:  # It needs a process group, say, or has no tensor to compare.
                self.refused.add(name)
            snapshot.restore_tensors()
            if faults and not faults[-1].backward:
                break
        return faults[-1] if faults else None

    def compiled_within(self, names: list[str]) -> _Fault | None:
        """Compiling is slow, so this goes down only into a layer that is wrong."""
        outer = [name for name in names if not any(name.startswith(o + ".") for o in names)]
        if (fault := self.first(outer, compiled=True)) is None:
            return None
        return self.compiled_within([n for n in names if n.startswith(fault.layer + ".")]) or fault


def first_wrong(request: Request, example: Example, arrays: Sequence[Any]) -> tuple[str, str]:
    """Its name or nothing, and a sentence on the search."""
    if request.train:
        start_training((request.candidate, request.reference))
    given = _arguments(request, example, arrays)
    theirs, ours = _layers_of(request.candidate), _layers_of(request.reference)
    names = [name for name in given if name in theirs]
    search = _Search(request, given)
    fault = search.first([name for name in names if theirs[name] is not ours[name]], compiled=False)
    compiled = fault is None and is_compiled(request.candidate)
    if fault := search.compiled_within(names) if compiled else fault:
        kind = type(ours[fault.layer]).__name__
        size = f"{fault.ratio:.3g}× the limit" if fault.ratio < 1e6 else "far beyond the limit"
        return fault.layer, (
            f"the first wrong layer is `{fault.layer}` ({kind}), in its "
            f"{'backward' if fault.backward else 'forward'} pass{', once compiled' * compiled}: "
            f"given the reference's inputs, the error of its `{fault.output}` is {size}"
        )
    if not search.tried:
        return "", ""
    message = f"no layer is wrong in a first call by itself, of {len(search.tried)} tried"
    if refused := [f"`{name}`" for name in names if name in search.refused]:
        message += f"; {', '.join(refused[:3])}{', …' * (len(refused) > 3)} could not be called so"
    return "", message + "; there was no time for the others" * search.is_late
