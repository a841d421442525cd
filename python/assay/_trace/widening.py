"""Runs a reference in float64 where it cannot be traced, whatever types it asks for."""

from collections.abc import Callable
from typing import Any

import torch

from assay._trace.replay import wide
from assay._trace.tape import PlainMode, mapped, plainly


class _Widening(PlainMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = (args, kwargs or {})
        if not func.is_view and not func._schema.is_mutable:
            given = mapped(given, torch.Tensor, lambda tensor: tensor.to(wide(tensor.dtype)))
            given = mapped(given, torch.dtype, wide)
        return func(*given[0], **given[1])


def call_widely(function: Callable[[], Any]) -> Any:
    with plainly(), _Widening():
        return function()
