"""A check that a plugin registers, whose functions are called long after its import."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterator
from typing import Any

from assay._check import forking, plugin
from assay._check.request import Request
from assay._errors import Misuse
from assay._send import settings


@contextlib.contextmanager
def _as_registered(modes: settings.Settings, gradients: bool, layers: Any) -> Iterator[None]:
    layers.restore()  # The plugin may have called .train() or .eval() for its next check.
    with modes.around_call(), sys.modules["torch"].set_grad_enabled(gradients):
        yield


def _modes_of(request: Request, stack: contextlib.ExitStack) -> Any:
    """Those that its calls have. The `stack` gives the plugin its own back."""
    from assay._check.snapshot import Modes, start_training

    held = (request.candidate, request.reference, request.baseline)
    stack.callback(Modes(held).restore)
    if request.train:
        start_training(held)
    return Modes(held)


def add(request: Request) -> None:
    with contextlib.ExitStack() as stack:
        if (modes := settings.current()) is not None:
            torch: Any = sys.modules["torch"]
            gradients = torch.is_grad_enabled() or request.train or request.backward
            around_call = functools.partial(
                _as_registered, modes, gradients, _modes_of(request, stack)
            )
            request = dataclasses.replace(request, around_call=around_call)
            stack.enter_context(torch.enable_grad())
            for device in modes.autocast:
                stack.enter_context(torch.autocast(device, enabled=False))
            stack.callback(forking.end_openmp_threads)  # Workers are forked from this process.
        try:
            notes = plugin.register(request)
        except Misuse as error:
            raise Misuse(f"check `{request.op_name}`: {error}") from None
    if notes.unchecked:
        raise Misuse(
            f"check `{request.op_name}`: {notes.unchecked[0]}, as the candidate lacks that "
            "parameter; freeze it in the reference"
        )
