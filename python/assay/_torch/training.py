"""The loss, its gradient, and the optimiser."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw as functional_adamw

import assay
from assay._torch.backend import backend
from assay._torch.tensors import gradients, soft_cap, wide


@backend(assay.CrossEntropy)
def cross_entropy(
    op: assay.CrossEntropy,
    logits: Tensor,
    targets: Tensor,
    class_weights: Tensor | None = None,
    lse: Tensor | None = None,
) -> Tensor:
    # PyTorch's loss has the type of its logits, and this op's is f32.
    x = soft_cap(wide(logits), op.softcap)
    loss = functional.cross_entropy(
        x,
        targets,
        class_weights,
        ignore_index=op.ignore_index,
        reduction=op.reduction,
        label_smoothing=op.label_smoothing,
    )
    if lse is not None:
        torch.logsumexp(x, -1, out=lse)
    if op.z_loss:
        counted = targets != op.ignore_index
        z = op.z_loss * x.logsumexp(-1).square().where(counted, 0)
        if op.reduction == "mean":
            z = z / counted.sum().clamp(min=1)
        loss = loss + (z if op.reduction == "none" else z.sum())
    return torch.atleast_1d(loss)


@backend(assay.CrossEntropyBackward)
def cross_entropy_backward(
    op: assay.CrossEntropyBackward,
    logits: Tensor,
    targets: Tensor,
    dloss: Tensor,
    class_weights: Tensor | None = None,
) -> Tensor:
    return gradients(lambda x: cross_entropy(op, x, targets, class_weights), dloss, logits)[0]


@backend(assay.AdamW)
def adamw(op: assay.AdamW, p: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    grad = grad.to(m.dtype)
    functional_adamw(
        [p],
        [grad if op.grad_scale == 1 else op.grad_scale * grad],
        [m],
        [v],
        [],
        [torch.tensor(op.step - 1, dtype=torch.float64)],
        foreach=False,  # The others need moments of the parameters' type.
        amsgrad=False,
        beta1=op.beta1,
        beta2=op.beta2,
        lr=op.lr,
        weight_decay=op.weight_decay,
        eps=op.epsilon,
        maximize=False,
    )
