"""Makes a tape go on from a candidate's own activations, wherever those are right.

In a deep network, two right forward passes drift apart until some ReLU falls on different sides of
zero, and their gradients then differ by percents. Limits that admit this would admit most faults.
But a candidate shows its activations, compiled or not, in the tensors that it saves for its
backward pass. So the tape runs exactly and with noise, side by side. Where a saved tensor is as
near to a step's exact result as the noisy one is, it becomes that step's result in all later runs.
Only errors of a rounding's size are taken over in this way.
"""

import functools
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import torch

from assay._kernel import Traits
from assay._trace.cuts import forward_of
from assay._trace.noise import NoisyRun, Trial
from assay._trace.survey import Arithmetic, Survey
from assay._trace.tape import Tape

# A saved tensor's error may be these multiples of the noisy run's.
_MOST_RMS = 2.5
_MOST_PEAK = 4
_MOST_SCALING = 0.25  # Of the noise's RMS, for an error that is a multiple of the values.
_MOST_SHARE = 0.03  # Of the values. Under loose traits, noise alone would admit other tensors.
_SAMPLE = 64  # The elements that tell which saved tensors are worth comparing.
_SAMPLE_MARGIN = 4
_SEED = 1000  # No run of a Tracer has it.


@functools.cache
def _places(count: int, device: Any) -> Any:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(count, (_SAMPLE,), generator=generator, device="cpu").to(device)


def _as_stored(tensor: Any) -> Any:
    """A view whose axes are in the order of their strides."""
    return tensor.permute(sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis)))


def _sample(tensor: Any) -> Any:
    return tensor.take(_places(tensor.numel(), tensor.device)).double()


@dataclass
class _Form:
    """A saved tensor in one order of its elements."""

    values: Any
    # It may have been taken a step too early, as before a small bias is added. The right step must
    # then take it too, so it is allowed the norm and the peak of the errors that it came with.
    norm: float = 0
    peak: float = 0


class _Saved:
    """A saved tensor may be a reshaped or transposed view, or be stored in another order."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self._by_size: dict[int, list[_Form]] = defaultdict(list)
        for tensor in tensors:
            forms = [tensor] if tensor.is_contiguous() else [tensor, _as_stored(tensor)]
            self._by_size[tensor.numel()] += map(_Form, forms)
        self._samples = {
            size: torch.stack([_sample(form.values) for form in forms])
            for size, forms in self._by_size.items()
        }

    def has(self, size: int) -> bool:
        return size in self._samples

    def near(self, exact: Any, norm: float) -> Iterator[tuple[_Form, Any]]:
        """The nearest whose errors may have this norm, with their values laid out like `exact`."""
        forms = self._by_size[exact.numel()]
        for stored in range(1 if exact.is_contiguous() else 2):
            sample = _sample(_as_stored(exact) if stored else exact)
            squares = (self._samples[exact.numel()] - sample).nan_to_num(0).square().mean(1)
            norms = (squares * exact.numel()).sqrt().tolist()
            for found, form in heapq.nsmallest(2, zip(norms, forms, strict=True), itemgetter(0)):
                if found <= _SAMPLE_MARGIN * (norm + form.norm):
                    values = torch.empty_like(exact, dtype=form.values.dtype)
                    target = _as_stored(values) if stored else values
                    target.copy_(form.values.reshape(target.shape))
                    yield form, values


def _match(saved: _Saved, exact: Any, noisy: Any) -> Any:
    finite = exact.nan_to_num(0, 0, 0)
    noise = (noisy - exact).nan_to_num_(0, 0, 0)
    size, whole = float(noise.norm()), float(finite.norm())
    if size == 0:
        return None
    most_norm, most_peak = _MOST_RMS * size, _MOST_PEAK * float(noise.abs().max())
    scaling = _MOST_RMS * float((noise * finite).sum().abs()) + _MOST_SCALING * size * whole
    for form, values in saved.near(exact, most_norm):
        error = (values - exact).where(values != exact, 0)
        norm, peak = float(error.norm()), float(error.abs().max())
        if (
            norm <= min(most_norm + form.norm, _MOST_SHARE * whole)
            and peak <= most_peak + form.peak
            and (error * finite).sum().abs() <= scaling + form.norm * whole
        ):
            if not form.norm:
                form.norm, form.peak = norm, peak
            return values
    return None


def _lay_out_masks(tape: Tape, tensors: Sequence[Any]) -> None:
    """Dropout fills its mask in the order of memory, so channels_last drops other elements."""
    for view in tape.masks:
        drawn = tape.storages[view.storage].start
        for saved in tensors:
            if saved.shape != view.shape or saved.stride() == view.strides:
                continue
            if torch.equal(_as_stored(saved).reshape(-1) != 0, drawn != 0):
                drawn.as_strided(view.shape, view.strides, view.offset).copy_(saved != 0)
                break


def place(tape: Tape, tensors: Sequence[Any], traits: Traits) -> None:
    """Gives the forward steps their anchors among `tensors`. The tape's outputs get none."""
    _lay_out_masks(tape, tensors)
    saved = _Saved([tensor for tensor in tensors if tensor.is_floating_point()])
    judged = {view.storage for view in tape.outputs}
    forward = forward_of(tape)
    exact = Survey(forward, Arithmetic(traits))
    noisy = NoisyRun(exact, Trial(_SEED), ())
    with torch.no_grad():
        for index, _ in zip(exact.advance(), noisy.advance(), strict=True):
            step = forward.steps[index]
            for view in step.written:
                values = exact.load(view)
                if view.storage in judged or not values.is_floating_point():
                    continue
                if not saved.has(values.numel()):
                    continue
                if (match := _match(saved, values, noisy.load(view))) is not None:
                    step.anchors[view] = match
                    values.copy_(match)
                    noisy.load(view).copy_(match)
            if step.anchors:
                noisy.add_errors(index)
            exact.errors.pop(index, None)
