"""The errors of the other formulas that kernels use for a softmax and for its gradient."""

from typing import Any

from assay._trace import kinds
from assay._trace.tape import Step

_MOST_SHIFT_ERROR = 0.1  # Beyond this, a row is ill conditioned whatever the formula.


class Softmaxes:
    """Finds each exp(x - m) of a tape, whether a library op or the user has written it."""

    def __init__(self) -> None:
        self._shifts: dict[int, Any] = {}  # For a storage that follows from x - m, the size of m.
        self._exponentials: set[int] = set()

    def follow(self, step: Step, arguments: Any) -> None:
        name = kinds.name_of(step.operator)
        written = next(iter(step.changes or step.results), None)
        if written is None or not step.reads:
            return
        shift = self._shifts.get(step.reads[0].storage)
        if name == "sub" and len(step.reads) == 2 and 0 not in step.reads[1].shape:
            self._shifts[written.storage] = arguments[1].abs().nan_to_num(0, 0)
        elif shift is not None and name in ("exp", "exp2", "_to_copy", "convert_element_type"):
            self._shifts[written.storage] = shift
            if "exp" in name or step.reads[0].storage in self._exponentials:
                self._exponentials.add(written.storage)

    def of_sum(self, step: Step, size: Any, unit: float) -> Any:
        """A kernel may divide by the sum of exp(x - m) as exp(-lse), where lse is as large as m."""
        if kinds.name_of(step.operator) != "sum" or step.reads[0].storage not in self._exponentials:
            return 0
        shift = self._shifts[step.reads[0].storage]
        shift = shift.reshape(size.shape) if shift.numel() == size.numel() else shift.max()
        return size * (3 * unit * shift).clamp(max=_MOST_SHIFT_ERROR)

    def of_gradient(self, step: Step, given: list[Any], rounding: float, unit: float) -> Any:
        """`given` are the incoming gradient and the softmax, and `rounding` is one step's error."""
        axis, is_log = step.softmax
        incoming, weights = given[0], given[1].exp() if is_log else given[1]
        terms = incoming if is_log else incoming * weights
        # Where the maximum is not detached, its place gets the row's sum, which should be zero.
        top = weights == weights.amax(axis, keepdim=True)
        length = terms.square().sum(axis, keepdim=True).sqrt()
        errors = rounding * top * (6 * length + 2 * terms.sum(axis, keepdim=True).abs())
        if is_log:
            return errors
        # Attention takes a row's sum from its stored output, and makes the weights again from the
        # scores, with other roundings.
        errors += rounding * weights * incoming.square().mean(axis, keepdim=True).sqrt()
        scores = max((float(self._shifts[each].max()) for each in self._exponentials), default=0)
        return errors + min(unit * scores, _MOST_SHIFT_ERROR) * terms.abs()
