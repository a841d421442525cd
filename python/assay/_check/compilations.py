"""Counts what torch.compile does with a candidate on its examples."""

import sys
from typing import Any, ClassVar


def is_compiled(function: Any) -> bool:
    """Whether it is itself what torch.compile has returned, or a module after .compile()."""
    own = getattr(function, "__dict__", {})
    return "_torchdynamo_orig_callable" in own or own.get("_compiled_call_impl") is not None


def _has_compiled_module(function: Any) -> bool:
    from assay._check import weights

    return any(map(is_compiled, weights.layers_of(function)))


def holds_compiled(function: Any) -> bool:
    return is_compiled(function) or _has_compiled_module(function)


def _totals() -> dict[str, int]:
    dynamo = sys.modules["torch._dynamo"]
    counters, by_frame = dynamo.utils.counters, dynamo.convert_frame.FRAME_COMPILE_COUNTER
    return {
        "compiled_graphs": counters["stats"]["unique_graphs"],
        "graph_breaks": sum(counters["graph_break"].values()),
        "recompilations": sum(max(count - 1, 0) for count in by_frame.values()),
    }


class Compilations:
    """The compiler's caches are a process's own, and a count must not depend on earlier tests.

    Nor may a model run eagerly because other checks have used up its recompilations. So the caches
    are emptied when a worker turns to a compiled module, and again if other cases come first.
    """

    _latest: ClassVar["Compilations | None"] = None

    def __init__(self, candidate: Any) -> None:
        self._candidate = candidate
        self._start: dict[str, int] = {}
        self._on_examples = False
        self._counts: dict[str, int] | None = None

    def begin(self, on_examples: bool) -> None:
        """Call it before each case."""
        if "torch._dynamo" not in sys.modules:
            return
        other, Compilations._latest = Compilations._latest, self
        late = on_examples and self._counts is None and not self._on_examples
        if other is self and not late:
            self._on_examples &= on_examples
            return
        after_other = other not in (None, self)
        if (holds_compiled if after_other else _has_compiled_module)(self._candidate):
            sys.modules["torch._dynamo"].reset()
        self._start, self._on_examples = _totals(), on_examples

    def counts(self) -> dict[str, int]:
        """Empty if nothing was compiled."""
        if self._on_examples:
            self._counts = {name: total - self._start[name] for name, total in _totals().items()}
        return self._counts if self._counts and any(self._counts.values()) else {}
