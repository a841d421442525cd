"""Attention over dense tensors, and its gradients."""

import dataclasses
import math

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay import _tf32
from assay._torch.backend import FLASH, backend
from assay._torch.tensors import gradients, soft_cap, wide

ScoreOp = assay.ExtendedAttention | assay.PagedAttention

# PyTorch puts the batch on an axis of the grid that has no more room than this.
MOST_BATCHES = 65535

# Soft caps, sinks and lse take products in f32 from cuBLAS.
ON_GPUS = _tf32.for_cublas(torch, FLASH)
# The fused kernels add dq with atomics.
BACKWARD_ON_GPUS = dataclasses.replace(ON_GPUS, nondeterministic_outputs="dq")


def require_few_batches(q: Tensor) -> None:
    if q.is_cuda and q.size(0) > MOST_BATCHES:
        raise assay.Unsupported(f"PyTorch takes at most {MOST_BATCHES} batches on a GPU")


def hidden_keys(op: ScoreOp, positions: Tensor, keys: int) -> Tensor:
    """Which keys the queries at `positions` do not see, along one more axis."""
    key, position = torch.arange(keys, device=positions.device), positions[..., None]
    right = 0 if op.causal else op.window_right
    hidden = torch.zeros(*positions.shape, keys, dtype=torch.bool, device=positions.device)
    if right >= 0:
        hidden |= key > position + right
    if op.window_left >= 0:
        hidden |= key < position - op.window_left
    return hidden


def grouped_product(a: Tensor, b: Tensor) -> Tensor:
    """a[B,H,L,K] · b[B,G,K,N] in f32, without a copy of b for each head."""
    rows = wide(a).unflatten(1, (b.size(1), a.size(1) // b.size(1))).flatten(2, 3)
    return (rows @ wide(b)).view(*a.shape[:3], b.size(3))


def scores_of(
    op: ScoreOp,
    q: Tensor,
    k: Tensor,
    hidden: Tensor | None,
    bias: Tensor | None,
    sinks: Tensor | None,
) -> Tensor:
    """In f32. A head's sink is one more column."""
    scores = soft_cap(op.scale_for(q.size(3)) * grouped_product(q, k.mT), op.softcap)
    if bias is not None:
        scores = scores + bias
    if hidden is not None:
        scores = scores.masked_fill(hidden, -math.inf)
    if sinks is None:
        return scores
    return torch.cat([scores, sinks[:, None, None].expand(*q.shape[:3], 1)], -1)


def attend(
    op: ScoreOp,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    hidden: Tensor | None,
    *,
    bias: Tensor | None = None,
    sinks: Tensor | None = None,
    lse: Tensor | None = None,
    is_causal: bool = False,
) -> Tensor:
    """For heads outside. `is_causal` stands for `hidden` where only the fused function runs."""
    # For latent attention, PyTorch's function would copy the one key head for every query head.
    latent = isinstance(op, assay.PagedAttention) and op.latent > 0
    fused = not op.softcap and sinks is None and not latent
    if lse is not None or not fused:  # No public function gives lse along with y.
        scores = scores_of(op, q, k, hidden, bias, sinks)
    if lse is not None:
        torch.logsumexp(scores, -1, out=lse)
        if op.base2_lse:
            lse /= math.log(2)
    if fused:
        if hidden is not None:
            bias = (q.new_zeros(()) if bias is None else bias).where(~hidden, -math.inf)
        scale, grouped = op.scale_for(q.size(3)), q.size(1) > k.size(1)
        return functional.scaled_dot_product_attention(
            q, k, v, bias, is_causal=is_causal, scale=scale, enable_gqa=grouped
        )
    # The softmax of a query that sees no key would be NaN, and so would its gradients.
    blind = scores.isneginf().all(-1, keepdim=True)
    weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    return grouped_product(weights[..., : k.size(2)], v).to(q.dtype)


@backend(assay.ExtendedAttention, cuda_16=ON_GPUS, cuda_32=ON_GPUS)
def attention(
    op: assay.ExtendedAttention,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    sinks: Tensor | None = None,
    lse: Tensor | None = None,
) -> Tensor:
    require_few_batches(q)
    if op.heads_inside:
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    queries, keys = q.size(2), k.size(2)
    shift = keys - queries if op.align_end else 0
    causal = op.causal and shift < keys - 1
    windowed = op.window_left >= 0 or (op.window_right >= 0 and not op.causal)
    # is_causal aligns the starts, and takes no mask beside it.
    plain = shift == 0 and not op.softcap and bias is None and sinks is None and lse is None
    hidden = None
    if windowed or (causal and not plain):
        hidden = hidden_keys(op, torch.arange(shift, shift + queries, device=q.device), keys)
        causal = False
    y = attend(op, q, k, v, hidden, bias=bias, sinks=sinks, lse=lse, is_causal=causal)
    return y.transpose(1, 2) if op.heads_inside else y


@backend(assay.AttentionBackward, cuda_16=BACKWARD_ON_GPUS, cuda_32=BACKWARD_ON_GPUS)
def attention_backward(
    op: assay.AttentionBackward, q: Tensor, k: Tensor, v: Tensor, dy: Tensor
) -> tuple[Tensor, ...]:
    return gradients(lambda q, k, v: attention(op, q, k, v), dy, q, k, v)
