"""How near an output is to its limits, by the rules of runner/worker/accuracy/compare.cc.

No verdict comes from here. These figures choose where to look closer, and which layer to name.
"""

import math
from typing import Any

import torch

from assay._trace.limits import RUNNERS_RMS_LIMIT, Allowance

_LEAST_ELEMENTS = 16  # For statistics.
_BIAS_STANDARD_ERRORS = 6
_WEAK_ERROR = 0.1


def worst_ratio(found: Any, exact: Any, allowed: Allowance) -> float:
    """An error over its limit, so 1 is the most that passes."""
    if found.shape != exact.shape:
        return math.inf
    if exact.numel() == 0:
        return 0
    rounding = torch.finfo(found.dtype).eps / 2 if found.is_floating_point() else 0
    size = exact.abs().nan_to_num(0, 0)
    found, rounded = found.double(), exact.to(found.dtype).double()
    right = (found == rounded) | (found.isnan() & exact.isnan()) | allowed.limit.isinf()
    error = (found - exact).nan_to_num(math.inf).where(~right, 0)
    worst = float((error.abs() / (allowed.limit + rounding * size)).nan_to_num(0).max())
    if not rounding or exact.numel() < _LEAST_ELEMENTS or worst > 1:
        return worst
    unit = allowed.deviation.maximum(rounding * size / 2)
    rms = float((error / unit).nan_to_num(0).square().mean().sqrt()) / RUNNERS_RMS_LIMIT
    bias = ((found - rounded).where(~right, 0) / unit.copysign(exact)).nan_to_num(0).sum().abs()
    room = (allowed.bias / unit).nan_to_num(0).sum() + _BIAS_STANDARD_ERRORS * exact.numel() ** 0.5
    return max(worst, rms, float(bias / room))


def is_sharp(exact: Any, allowed: Allowance) -> bool:
    """Whether a result that is 10% off would fail."""
    off = _WEAK_ERROR * exact.abs().nan_to_num(0, 0)
    if bool((off > allowed.limit).any()):
        return True
    squares = (off / allowed.deviation).nan_to_num(0, 0).square()
    return exact.numel() >= _LEAST_ELEMENTS and float(squares.mean()) > RUNNERS_RMS_LIMIT**2
