"""What a user asks of a check."""

import contextlib
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay._errors import Misuse
from assay._kernel import Traits

_MOST_STEPS = 16
_MOST_RANKS = 1024


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asks for. `check` describes the fields."""

    candidate: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: Any
    op_name: str
    kernel_name: str
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    backward: bool = False
    traits: Traits = field(default_factory=Traits)
    recipes: Sequence[str] | None = None
    keep: Sequence[str | int] = ()
    sizes: Mapping[str, Iterable[int]] | None = None
    overwrites: bool | Sequence[str | int] = ()
    weights: str = "same"
    baseline: Callable[..., Any] | None = None  #: If it is set, the candidate is timed against it.
    train: bool = False
    loss: Any = None
    target: Any = None
    optimizer: Any = None
    steps: int = 2
    ranks: int = 1
    wrap: Callable[[Any], Any] | None = None
    split: Sequence[str | int] | None = None
    #: A plugin has registered it. The runner then gates its time with no flag, and workers that
    #: share no server each make their own modules.
    registered: bool = False
    min_speedup: float | None = None
    may_fork: bool = True  #: Whether a worker or a rank may be a copy of this process.
    #: The other ranks, if a launcher has started them. See assay._ranks.launched.
    peers: Any = None
    is_baseline: bool = False
    layer: str = ""  #: If it is set, only this part of the two modules is checked.
    compares_buffers: bool = True
    spare: bool = False  #: Nobody chose even the examples. See SpareCase.
    #: Gives what each call of the user's functions is made in.
    around_call: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
    witness_file: Path | None = None  #: Where a worker says how the candidate did on the examples.

    @property
    def is_timed(self) -> bool:
        """Whether it has a case for --performance."""
        return self.baseline is not None or self.registered

    def as_baseline(self) -> "Request":
        """With the baseline as the candidate, and the reference's loss and optimiser."""
        baseline = self.reference if self.baseline is None else self.baseline
        # A function that adds up all ranks' inputs is no program for one rank.
        alone = baseline is self.reference and not self.train and not hasattr(baseline, "forward")
        return replace(
            self,
            candidate=baseline,
            loss=self.of_side("loss", "reference"),
            optimizer=self.of_side("optimizer", "reference"),
            wrap=None,
            ranks=1 if alone else self.ranks,
            is_baseline=True,
        )

    def of_side(self, option: str, side: str) -> Any:
        """`loss` and `optimizer` may be pairs, with the candidate's first."""
        given = getattr(self, option)
        return given[side == "reference"] if isinstance(given, tuple | list) else given

    def require_sense(self) -> None:
        """Refuses options that are of the wrong kind, or that do not go together."""
        speedup = self.min_speedup
        if speedup is not None and (
            isinstance(speedup, bool)
            or not isinstance(speedup, numbers.Real)
            or (self.registered and not speedup > 0)
        ):
            raise Misuse(f"expected min_speedup to be a number such as 1.5, found {speedup!r}")
        for role in ("candidate", "reference", "baseline"):
            function = getattr(self, role)
            if not callable(function) and (function is not None or role != "baseline"):
                found = type(function).__name__
                raise Misuse(f"expected a function or a module as the {role}, found {found}")
        if self.weights not in ("same", "own"):
            raise Misuse(f'expected weights to be "same" or "own", found {self.weights!r}')
        for name, most in (("steps", _MOST_STEPS), ("ranks", _MOST_RANKS)):
            count = getattr(self, name)
            if type(count) is not int or not 1 <= count <= most:
                raise Misuse(f"expected {name} to be from 1 to {most}, found {count!r}")
        for name in ("loss", "target", "optimizer", "wrap"):
            if getattr(self, name) is not None and not self.train:
                raise Misuse(f"`{name}` is for a training step; pass train=True too")
        for name in ("loss", "optimizer"):
            given = getattr(self, name)
            each = given if isinstance(given, tuple | list) and len(given) == 2 else [given]
            if not all(
                one is None or callable(one) or hasattr(one, "param_groups") for one in each
            ):
                raise Misuse(
                    f"expected `{name}` to be a function, or a pair with the candidate's and the "
                    f"reference's, found {given!r}"
                )
        for name in ("wrap", "split"):
            if getattr(self, name) is not None and self.ranks == 1:
                raise Misuse(f"`{name}` is for several ranks; pass ranks=2 or more too")
        if self.train and (self.recipes or self.sizes):
            raise Misuse("a training step runs on its examples alone; leave recipes and sizes out")
        if self.target is not None and self.loss is None:
            raise Misuse("`target` is what `loss` gets besides the result; give a loss too")
        if self.backward and self.ranks > 1 and not self.train:
            raise Misuse("on several ranks, gradients are checked by train=True, not backward=True")
