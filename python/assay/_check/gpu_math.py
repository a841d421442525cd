"""Settles which arithmetic PyTorch's libraries use in a check on a GPU, and the traits of that.

cuDNN is off, as in every accuracy run, unless the candidate declares that it uses it or is being
timed. By default it rounds f32 to TF32, and some of its gradients differ from run to run.
"""

import dataclasses
import functools
from typing import Any

from assay import _tf32
from assay._kernel import Traits


@functools.cache
def _user_wants_cudnn(torch: Any) -> bool:
    return bool(torch.backends.cudnn.enabled)


def set_up(torch: Any, traits: Traits, timed: bool = False) -> None:
    """Only for a worker, whose setting is the user's until this is first called."""
    torch.backends.cudnn.enabled = _user_wants_cudnn(torch) and (traits.uses_cudnn or timed)


def timed_traits(torch: Any, traits: Traits, tape: Any, reference: Any) -> Traits:
    """Those of the case that has cuDNN on."""
    from assay._check import weights

    loose = traits_for(torch, dataclasses.replace(traits, uses_cudnn=True), tape)
    layers = weights.layers_of(reference)
    if recurrent := any(isinstance(layer, torch.nn.RNNBase) for layer in layers):
        loose = _tf32.for_cudnn(torch, loose)
    if not ((loose.transform or recurrent) and _user_wants_cudnn(torch)):
        return traits
    return dataclasses.replace(
        loose, deterministic=False, nondeterministic_outputs="", rounded_intermediates=True
    )


def traits_for(torch: Any, traits: Traits, tape: Any) -> Traits:
    """A setting for TF32 loosens only a check whose reference, on `tape`, has a product in f32."""
    from assay._trace import kinds

    for step in tape.steps if tape else ():
        if not kinds.is_product(step.operator):
            continue
        in_f32 = any(view.dtype == torch.float32 for view in step.reads)
        if traits.uses_cudnn and kinds.name_of(step.operator).startswith("convolution"):
            traits = dataclasses.replace(traits, transform=True)
            traits = _tf32.for_cudnn(torch, traits) if in_f32 else traits
        elif in_f32:
            traits = _tf32.for_cublas(torch, traits)
    return traits
