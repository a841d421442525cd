"""Mamba's selective scan."""

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import backend
from assay._torch.tensors import wide

# The states of this many steps are held at once.
CHUNK = 128
# Above this, softplus(x) rounds to x in f64 too. PyTorch's default of 20 suits only f32.
SOFTPLUS_IS_LINEAR = 40


@backend(assay.SelectiveScan)
def selective_scan(
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    softplus: bool,
    d: Tensor | None = None,
    dt_bias: Tensor | None = None,
    z: Tensor | None = None,
    state: Tensor | None = None,
    sequence: Tensor | None = None,
    new_state: Tensor | None = None,
) -> Tensor:
    """Each step of the recurrence is one call, and the rest is done for a chunk at a time."""
    batches, length, heads, width = x.shape
    delta = wide(dt) if dt_bias is None else dt + dt_bias
    if softplus:
        delta = functional.softplus(delta, threshold=SOFTPLUS_IS_LINEAR)
    decay = torch.exp(delta[..., None] * a)[:, :, :, None]
    if sequence is not None:
        decay[:, 1:].masked_fill_((sequence.diff() != 0)[..., None, None, None], 0)
    b, c = (wide(t).repeat_interleave(heads // t.size(2), 2)[:, :, :, None] for t in (b, c))
    scaled = (delta[..., None] * x)[..., None]
    h = delta.new_zeros(batches, heads, width, b.size(4)) if state is None else state
    y = delta.new_empty(x.shape)
    for first in range(0, length, CHUNK):
        steps = slice(first, first + CHUNK)
        states = scaled[:, steps] * b[:, steps]
        for term, factor in zip(states.unbind(1), decay[:, steps].unbind(1), strict=True):
            h = term.addcmul_(factor, h)
        y[:, steps] = (states * c[:, steps]).sum(-1)
    if new_state is not None:
        new_state.copy_(h)
    if d is not None:
        y += d[:, None] * x
    if z is not None:
        y *= functional.silu(wide(z))
    return y.to(x.dtype)
