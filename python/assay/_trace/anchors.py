"""Makes a tape go on from a candidate's own activations, wherever those are right.

In a deep network, two right forward passes drift apart until some ReLU falls on different sides of
zero, and their gradients then differ by percents. Limits that admit this would admit most faults.
But a candidate shows its activations, compiled or not, in the tensors that it saves for its
backward pass. So the tape runs exactly and with noise, side by side. Where a saved tensor is as
near to a step's exact result as the noisy one is, it becomes that step's result in all later runs.
Only errors of a rounding's size are taken over in this way, so a chance match does no harm.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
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


class _Saved:
    """A saved tensor may be a reshaped or transposed view, or be stored in another order."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self._by_size: dict[int, list[Any]] = defaultdict(list)
        for tensor in tensors:
            forms = [tensor] if tensor.is_contiguous() else [tensor, _as_stored(tensor)]
            self._by_size[tensor.numel()] += forms
        self._samples = {
            size: torch.stack([_sample(form) for form in forms])
            for size, forms in self._by_size.items()
        }

    def has(self, size: int) -> bool:
        return size in self._samples

    def near(self, exact: Any, distance: float) -> Iterator[Any]:
        """Those that may be within this RMS distance, laid out like `exact`."""
        for form in range(1 if exact.is_contiguous() else 2):
            sample = _sample(_as_stored(exact) if form else exact)
            found = (self._samples[exact.numel()] - sample).nan_to_num(0).square().mean(1).sqrt()
            for index in found.argsort()[: int((found <= _SAMPLE_MARGIN * distance).sum())][:2]:
                saved = self._by_size[exact.numel()][index]
                values = torch.empty_like(exact, dtype=saved.dtype)
                target = _as_stored(values) if form else values
                target.copy_(saved.reshape(target.shape))
                yield values


def _match(saved: _Saved, exact: Any, noisy: Any) -> Any:
    finite = exact.nan_to_num(0, 0, 0)
    noise = (noisy - exact).nan_to_num_(0, 0, 0)
    size = float(noise.norm())
    if size == 0:
        return None
    for values in saved.near(exact, _MOST_RMS * size / exact.numel() ** 0.5):
        error = (values - exact).where(values != exact, 0)
        scaling = _MOST_RMS * (noise * finite).sum().abs() + _MOST_SCALING * size * finite.norm()
        if (
            error.norm() <= _MOST_RMS * size
            and error.abs().max() <= _MOST_PEAK * noise.abs().max()
            and (error * finite).sum().abs() <= scaling
        ):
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
