"""Calls a candidate or its baseline in the one case of a check that is timed.

The other cases surround each call with copies and traps, which would be most of a short call's
time. Here all of that is done once, or after the clock has stopped.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay._check import session
from assay._check.instances import Instances
from assay._check.pair import Pair
from assay._plan import Deferred

_MOST_OVERHEAD_NS = 10_000  # Of a timed call. It is about 4 µs on a server of today.


def kernel_name(baseline: Any) -> str:
    """runner/cli/checked_function.cc knows a timed check by the prefix."""
    return "baseline." + session.as_name(session.name_of(baseline, "function"))


def flags_for(baseline: Any, min_speedup: float | None) -> list[str]:
    if baseline is None:
        return []
    gate = ["--threshold", "5"] if min_speedup is None else ["--min-speedup", str(min_speedup)]
    return ["--performance", "--relative-to", kernel_name(baseline), *gate]


def is_too_short(timing: Mapping[str, Any], min_speedup: float | None) -> bool:
    """Whether a speed-up that was missed could have been met but for the runner's own time."""
    own, other = timing["median_ns"], timing.get("against", {}).get("median_ns", 0)
    if min_speedup is None or not own < other < min_speedup * own:
        return False
    return bool(other - _MOST_OVERHEAD_NS >= min_speedup * (own - _MOST_OVERHEAD_NS))


class TimedCall:
    """A kernel's function. `checked` is that of the other cases, and `stored` converts outputs."""

    def __init__(
        self,
        instances: Instances,
        pair: Pair,
        checked: Callable[..., list[Any]],
        stored: Callable[[list[Any], Any], list[Any]],
    ) -> None:
        self._instances, self._pair = instances, pair
        self._checked, self._stored = checked, stored
        self._bound: dict[int, Callable[[], Deferred]] = {}

    def __call__(self, **given: Any) -> Deferred:
        # The plan keeps the arrays that it has made for each place of the operands.
        key = id(next(iter(given.values())))
        if key not in self._bound:
            self._bound[key] = self._bind(given)
        return self._bound[key]()

    def _bind(self, given: dict[str, Any]) -> Callable[[], Deferred]:
        first, values = self._instances.first, list(given.values())
        arrays = self._instances.arrays(first, values, "dense")
        call = self._pair.bare_call(first.example, arrays)
        if self._pair.returns_all and all(map(operator.is_, arrays, values)):
            return lambda: Deferred(self._outputs, values, call())

        # Copies in the examples' layout do not follow the runner's changes to the inputs, and state
        # drifts from call to call. So what is checked is one more call, made as in the other cases.
        again = Deferred(self._checked, **given)

        def run() -> Deferred:
            call()
            return again

        return run

    def _outputs(self, values: Sequence[Any], result: Any) -> list[Any]:
        return self._stored(self._pair.in_order(self._pair.parts_of(result)), values[0])
