"""Choosing tokens and experts."""

import math

import torch
from torch import Tensor

import assay
from assay._torch.backend import backend
from assay._torch.tensors import wide


@backend(assay.TopK)
def top_k(op: assay.TopK, x: Tensor) -> tuple[Tensor, Tensor]:
    if op.tie_order == "any":
        values, indices = torch.topk(x, op.k, sorted=op.sorted)
    elif op.tie_order == "first":
        values, indices = (t[..., : op.k] for t in x.sort(descending=True, stable=True))
    else:
        values, indices = (t[..., -op.k :].flip(-1) for t in x.sort(stable=True))
    return values, indices.int()


@backend(assay.MoeRoute)
def moe_route(
    op: assay.MoeRoute, logits: Tensor, bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    scores = wide(logits).sigmoid() if op.sigmoid else wide(logits).softmax(-1)
    ranks = scores if bias is None else scores + bias
    if op.top_groups < op.groups:
        grouped = ranks.unflatten(1, (op.groups, ranks.size(1) // op.groups))
        best = grouped.topk(1 if bias is None else min(2, grouped.size(2))).values.sum(-1)
        closed = torch.ones_like(best, dtype=torch.bool)
        closed.scatter_(1, best.topk(op.top_groups).indices, False)
        ranks = grouped.masked_fill(closed[..., None], -math.inf).flatten(1)
    experts = ranks.topk(op.k).indices
    weights = scores.gather(1, experts)
    if op.normalize:
        weights = weights / weights.sum(-1, keepdim=True)
    return op.scale * weights, experts.int()
