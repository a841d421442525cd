"""A fused cross-entropy, checked forward and backward. Run it with `pytest test_loss.py`."""

from typing import Any

import pytest
import torch
import torch.nn.functional as F

import assay


class FusedCrossEntropy(torch.autograd.Function):
    """It keeps one number for each row, and makes the probabilities again for the gradient."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        lse = logits.float().logsumexp(-1, keepdim=True)
        context.save_for_backward(logits, target, lse)
        return (lse - logits.gather(-1, target[:, None])).mean().to(logits.dtype)

    @staticmethod
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor, None]:
        logits, target, lse = context.saved_tensors
        gradient = (logits - lse).exp() - F.one_hot(target, logits.shape[-1])
        return (gradient * incoming / len(target)).to(logits.dtype), None


fused_cross_entropy = FusedCrossEntropy.apply


@pytest.fixture(params=["float32", "bfloat16"])
def logits(request: pytest.FixtureRequest) -> torch.Tensor:
    torch.manual_seed(0)
    return torch.randn(16, 1000).to(getattr(torch, request.param))


@pytest.fixture
def target() -> torch.Tensor:
    return torch.arange(16) * 61


def test_loss(logits: torch.Tensor, target: torch.Tensor) -> None:
    assay.check(fused_cross_entropy, F.cross_entropy, (logits, target), backward=True)
