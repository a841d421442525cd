"""Small steps that kernels of several families take."""

from collections.abc import Callable

import torch
from torch import Tensor


def wide(x: Tensor) -> Tensor:
    """In f32. Tensors in f64 stay so, which lets the same kernels check the references."""
    return x if x.dtype == torch.float64 else x.float()


def wide_on_cpus(x: Tensor) -> Tensor:
    """For the gradients whose sums a CPU keeps in the tensor's own dtype. See docs/python.md."""
    return x if x.is_cuda else wide(x)


def soft_cap(x: Tensor, cap: float) -> Tensor:
    return cap * torch.tanh(x / cap) if cap else x


def gradients(forward: Callable[..., Tensor], dy: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """Runs `forward` again, and lets autograd differentiate it."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    # Given `dy` as a gradient, autograd imports SymPy to compare shapes, which takes longer than a
    # worker's tests. The sum has the same gradients, and multiplying by one is exact.
    return torch.autograd.grad((forward(*leaves) * dy).sum(), leaves)
