"""Notices when a worker that is a new process does not compute what the test's own process does.

Not all of a test's state can be sent, so a worker may run another kernel than the test has chosen.
Its verdict would then be wrong, either way. So the worker notes how far the candidate is from the
reference on the examples. Afterwards the test's process makes the same two calls, and the two
distances must agree. It does so only if the workers have survived the candidate.
"""

import contextlib
import math
import pickle
import random
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay import _arrays, _triton
from assay._check import operands
from assay._check.pair import Pair
from assay._check.request import Request
from assay._check.results import Results
from assay._check.sides import Side
from assay._errors import describe

# One distance may be this many times the other, since an autotuner may choose otherwise.
_MOST_RATIO = 4
# It may also exceed it by a share of the output's size. The largest share is for gradients and
# integers, where a rounding can flip a kink or a tie.
_LEAST_SHARE = 1e-4
_SHARE_WITH_JUMPS = 0.05
_SHARE_IF_NARROW = 2.0**-7  # One step of bf16.
# After these, a call could end the test's process, or spoil its memory or its GPU.
_HARMFUL = {
    *("CRASH", "TIMEOUT", "OUT_OF_MEMORY", "OUT_OF_BOUNDS", "DEVICE_ERROR", "WRONG_STREAM"),
    "CORRUPTS_WORKER",
}


@dataclass
class _Outcome:
    incoming: list[Any]  # The gradients that the calls got.
    error: str  # What the candidate has raised, if anything.
    distances: list[float]  # The RMS difference of each output.
    sizes: list[float]  # The RMS of each of the reference's.


def file_beside(plugin: Path) -> Path:
    return plugin.with_name("witness.pickle")


def _rms(values: Any) -> float:
    rms = math.sqrt(float((values * values).sum()) / max(math.prod(values.shape), 1))
    return math.inf if math.isnan(rms) else rms


def _distance(found: Any, expected: Any) -> float:
    if found.shape != expected.shape:
        return math.inf
    equal = operands.same_elements(found, expected)
    return _rms(operands.module_of(found).where(equal, 0, found - expected))


def _call(pair: Pair, side: Side, incoming: Sequence[Any]) -> list[Any]:
    first = pair.examples.first
    return pair.call_afresh(side, first, [*first.arrays, *incoming])


def _outcome(incoming: list[Any], found: list[Any] | Exception, expected: list[Any]) -> _Outcome:
    right = [operands.widened(output) for output in expected]
    sizes = [_rms(values[operands.module_of(values).isfinite(values)]) for values in right]
    if isinstance(found, Exception):
        return _Outcome(incoming, describe(found).splitlines()[0], [], sizes)
    distances = [_distance(operands.widened(a), b) for a, b in zip(found, right, strict=True)]
    return _Outcome(incoming, "", distances, sizes)


class Recorder:
    """The worker's side."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._context: Any = None

    def wants(self, context: Any, arrays: Sequence[Any]) -> bool:
        """It looks only at a case's warm-up call, since looking waits for the GPU."""
        first_call, self._context = context is not self._context, context
        file = self._pair.request.witness_file
        if not first_call or file is None or file.exists():
            return False
        return all(map(operands.same, arrays, self._pair.examples.first.arrays))

    def write(self, arrays: Sequence[Any], found: list[Any] | Exception) -> None:
        pair = self._pair
        assert pair.request.witness_file is not None
        # An error that the candidate has left on the GPU is for the runner to report.
        with contextlib.suppress(RuntimeError):
            incoming = [operands.fresh(a) for a in arrays[len(pair.input_names) :]]
            if not isinstance(found, Exception):
                found = [operands.copy_of(output) for output in found]
            outcome = _outcome(incoming, found, _call(pair, "reference", incoming))
            pair.request.witness_file.write_bytes(pickle.dumps(outcome))


def _restore(tensor: Any, values: Any, gradient: Any) -> None:
    if tensor.shape == values.shape and not operands.same(tensor, values):
        tensor.data.copy_(values)
    if tensor.is_leaf:
        tensor.grad = gradient


@contextlib.contextmanager
def _undone(request: Request) -> Iterator[None]:
    """Puts back the generators, settings and weights that a Pair changes."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        if torch := sys.modules.get("torch"):
            from assay._check import weights

            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(list(gpus)))
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            held = (request.candidate, request.reference, request.inputs, request.kwargs)
            for tensor in weights.state_of(held).values():
                gradient = tensor.grad if tensor.is_leaf else None
                stack.callback(_restore, tensor, tensor.detach().clone(), gradient)
        yield


def _repeat(request: Request, incoming: list[Any]) -> tuple[Pair, list[Any], _Outcome]:
    """Also gives the reference's outputs."""
    _triton.mend()
    pair = Pair(request)
    if pair.on_gpu and not request.traits.uses_cudnn:
        pair.module.backends.cudnn.enabled = False
    expected = [operands.copy_of(output) for output in _call(pair, "reference", incoming)]
    if pair.on_gpu:
        _arrays.library("torch").spoil_free_memory(expected)
    found: list[Any] | Exception
    try:
        with operands.garbage_in_new_memory():
            found = _call(pair, "candidate", incoming)
    except Exception as error:
        found = error
    return pair, expected, _outcome(incoming, found, expected)


def _share(pair: Pair, index: int, output: Any) -> float:
    if pair.output_names[index].startswith("grad_") or not operands.is_floating(output):
        return _SHARE_WITH_JUMPS
    narrow = operands.stored(output).itemsize <= 2
    return _SHARE_IF_NARROW if narrow else _LEAST_SHARE


def difference(request: Request, file: Path, results: Results) -> str:
    """The test's side. It is empty if all agrees, or if there is nothing to compare."""
    if not results or not file.exists():
        return ""
    there = pickle.loads(file.read_bytes())
    causes = {result.get("accuracy", {}).get("measured_cause") for result in results}
    # An exception has the same cause as a signal.
    if causes & (_HARMFUL - {"CRASH"} if there.error else _HARMFUL):
        return ""
    with _undone(request):
        pair, expected, here = _repeat(request, there.incoming)
    if there.error or here.error:
        if there.error and here.error:
            return ""
        where = "in them" if there.error else "here"
        return f"only {where}, the candidate raises {there.error or here.error}"
    limits = {
        output["name"]: float(output.get("worst", {}).get("limit", 0))
        for result in results
        if result.origin != "GENERATED"
        for output in result.get("accuracy", {}).get("outputs", ())
    }
    for index, name in enumerate(pair.output_names):
        near, far = sorted((here.distances[index], there.distances[index]))
        slack = _share(pair, index, expected[index]) * here.sizes[index] + limits.get(name, 0)
        if far > _MOST_RATIO * near + slack:
            return (
                f"on the examples, `{name}` is {here.distances[index]:.2g} from the reference "
                f"here, and {there.distances[index]:.2g} in them (RMS, of values near "
                f"{here.sizes[index]:.2g})."
            )
    return ""
