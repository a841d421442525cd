"""Reading and writing a paged cache, and merging attention over parts of it."""

import math

import torch
from torch import Tensor

import assay
from assay._torch.attention import ON_GPUS, attend, hidden_keys, require_few_batches
from assay._torch.backend import backend
from assay._torch.tensors import wide

FP8_CACHES = {"*": "bf16", "k_cache": "f8e4m3", "v_cache": "f8e4m3"}


def by_slot(cache: Tensor, heads_outside: bool) -> Tensor:
    """A view as [pages,PAGE,G,depth]. An fp8 cache becomes bytes, which every release can index."""
    cache = cache.view(torch.uint8) if cache.element_size() == 1 else cache
    return cache.transpose(1, 2) if heads_outside else cache


@backend(assay.PagedAttention, cuda_16=ON_GPUS, cuda_32=ON_GPUS, mixed=[FP8_CACHES])
def paged_attention(
    op: assay.PagedAttention,
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    page_table: Tensor,
    kv_lengths: Tensor,
    q_offsets: Tensor,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    sinks: Tensor | None = None,
    lse: Tensor | None = None,
) -> Tensor:
    """Pads every sequence to the most queries and keys, and attends to all at once."""
    if q.size(0) == 0:
        return q.new_empty(0, q.size(1), op.latent or v_cache.size(3))
    counts = q_offsets.diff()[:, None]
    query = torch.arange(int(counts.max()), device=q.device)
    padded = q[(q_offsets[:-1, None] + query).clamp(max=q.size(0) - 1)].transpose(1, 2)
    require_few_batches(padded)
    if k_scale is not None or v_scale is not None:
        padded = wide(padded)
    page = k_cache.size(2 if op.heads_outside else 1)
    key = torch.arange(max(int(kv_lengths.max()), 1), device=q.device)
    # A mask would not hide a NaN in an unused slot. So padding repeats its sequence's last key,
    # and a sequence without keys is cleared.
    source = key.minimum(kv_lengths[:, None] - 1).clamp_(min=0)
    place = page_table.gather(1, source // page).clamp_(0, k_cache.size(0) - 1), source % page
    cleared = (kv_lengths == 0).nonzero()[:, 0]

    def gather(cache: Tensor) -> Tensor:
        dense = by_slot(cache, op.heads_outside)[place].index_fill_(0, cleared, 0)
        return dense.view(cache.dtype).to(padded.dtype).transpose(1, 2)

    k = gather(k_cache)
    v = k[..., : op.latent] if op.latent else gather(v_cache)
    k = k if k_scale is None else k * k_scale[:, None, None]
    v = v if v_scale is None else v * v_scale[:, None, None]
    hidden = hidden_keys(op, query + kv_lengths[:, None] - counts, key.numel())
    hidden |= key >= kv_lengths[:, None, None]
    padded_lse = None if lse is None else lse.new_empty(padded.shape[:3])
    y = attend(op, padded, k, v, hidden[:, None], sinks=sinks, lse=padded_lse)
    real = query < counts
    if lse is not None and padded_lse is not None:
        lse.copy_(padded_lse.transpose(1, 2)[real])
    return y.transpose(1, 2)[real].to(q.dtype)


@backend(assay.MergeAttention)
def merge_attention(
    op: assay.MergeAttention, y_parts: Tensor, lse_parts: Tensor, lse: Tensor | None = None
) -> Tensor:
    unit = math.log(2) if op.base2_lse else 1
    logs = lse_parts * unit
    if op.plus_inf_empty:
        logs.masked_fill_(logs.isposinf(), -math.inf)
    if lse is not None:
        torch.div(logs.logsumexp(0), unit, out=lse)
    weights = logs.softmax(0).masked_fill_(logs.isneginf(), 0)
    return (weights[..., None] * y_parts).sum(0).to(y_parts.dtype)


@backend(assay.CacheWrite, mixed=[{**FP8_CACHES, "new_k_cache": "f8e4m3", "new_v_cache": "f8e4m3"}])
def cache_write(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    heads_outside: bool,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> None:
    if slots.numel() == 0:
        return
    # Dropping the padding would wait for a GPU. So it repeats the write of a real token, or if
    # there is none, writes back what the first slot holds.
    source = torch.arange(slots.numel(), device=slots.device).where(slots >= 0, slots.argmax())
    real, slots = (slots[source] >= 0)[:, None, None], slots[source].clamp(min=0)
    for tokens, cache, scale in ((k, k_cache, k_scale), (v, v_cache, v_scale)):
        values = tokens[source] if scale is None else tokens[source] / scale[:, None]
        pages = by_slot(cache, heads_outside)
        if cache.element_size() == 1:
            values = values.clamp(torch.finfo(cache.dtype).min, torch.finfo(cache.dtype).max)
        place = slots // pages.size(1), slots % pages.size(1)
        pages[place] = values.to(cache.dtype).view(pages.dtype).where(real, pages[place])
