"""Times a function that works in place, without the copies that keep its inputs from drifting.

To put the inputs back before each call would often take longer than the call, as with a cache that
gains one row, and would pull every ratio towards one. So they are put back only once the calls have
taken many times as long as that does. Each side then pays the same share of its own time.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from assay._check import operands

_CALL_TIME_PER_COPY = 10
_MOST_COUNTERS = 1024


class Renewing:
    def __init__(self, call: Callable[[], Any], copies: Sequence[tuple[Any, Any]]) -> None:
        """`copies` holds each array that `call` changes, with the one that has its true values."""
        self._call = call
        self._copies = copies
        # A position that a call advances would soon be out of range.
        self._counters = [
            (own, true)
            for own, true in copies
            if not operands.is_floating(own) and math.prod(own.shape) <= _MOST_COUNTERS
        ]
        self._seconds_left = 0.0

    def __call__(self) -> Any:
        if self._seconds_left <= 0:
            start = time.perf_counter()
            _copy(self._copies)
            self._seconds_left = _CALL_TIME_PER_COPY * (time.perf_counter() - start)
        else:
            _copy(self._counters)
        start = time.perf_counter()
        result = self._call()
        self._seconds_left -= time.perf_counter() - start
        return result


def _copy(copies: Sequence[tuple[Any, Any]]) -> None:
    for own, true in copies:
        own[...] = true
