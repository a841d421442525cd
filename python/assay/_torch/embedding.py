"""Embeddings of tokens, and rotary ones of positions."""

import torch
from torch import Tensor
from torch.nn import functional

import assay
from assay._torch.backend import backend
from assay._torch.tensors import wide

# With many indices and a small table, rows are added with atomics.
ATOMICS = assay.Traits(deterministic=False)


@backend(assay.ExtendedRope)
def rope(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    y: Tensor,
    interleaved: bool,
    positions: Tensor | None = None,
) -> None:
    pairs = cos.size(1)
    if positions is not None:
        cos, sin = cos[positions], sin[positions]
    first = slice(0, 2 * pairs, 2) if interleaved else slice(0, pairs)
    second = slice(1, 2 * pairs, 2) if interleaved else slice(pairs, 2 * pairs)
    a, b, cos, sin = x[..., first], x[..., second], cos[..., None, :], sin[..., None, :]
    torch.sub(a * cos, b * sin, out=y[..., first])
    torch.add(a * sin, b * cos, out=y[..., second])
    y[..., 2 * pairs :] = x[..., 2 * pairs :]


@backend(assay.Embedding)
def embedding(table: Tensor, indices: Tensor) -> Tensor:
    return functional.embedding(indices, table)


@backend(assay.EmbeddingBackward, cuda_16=ATOMICS, cuda_32=ATOMICS)
def embedding_backward(table: Tensor, indices: Tensor, dy: Tensor, padding_index: int) -> Tensor:
    dtable: Tensor = torch.ops.aten.embedding_dense_backward(
        wide(dy), indices, table.size(0), padding_index, False
    )
    return dtable.to(dy.dtype)
