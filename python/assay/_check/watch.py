"""Watches the buffers that both sides have, and that are no outputs of the check.

The outputs are fixed by what the reference changes on the examples, and goldens depend on them.
That leaves out a buffer that only the candidate updates, and one that starts as None. When a call
touches one of those, the candidate's worker runs both sides again and compares what they leave.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assay._check import operands, weights
from assay._check.examples import Example
from assay._check.sides import Side, Sides
from assay._errors import Misuse

if TYPE_CHECKING:
    from assay._check.pair import Pair

_MOST_UNTRACED_ERROR = 0.02  # Of a buffer's largest element, where no trace gives a limit.


class _Slot(NamedTuple):
    """Where a layer keeps a buffer."""

    layer: Any
    key: str

    def get(self) -> Any:
        return self.layer._buffers[self.key]


def _empty_slots(held: Any) -> dict[str, _Slot]:
    return {
        name: _Slot(layer, key)
        for name, layer, key in weights.buffer_places(held)
        if layer._buffers[key] is None and key not in layer._non_persistent_buffers_set
    }


def _copy(tensor: Any) -> Any:
    return None if tensor is None else tensor.detach().clone()


def _same(a: Any, b: Any) -> bool:
    return a is b if a is None or b is None else operands.same(a, b)


def _put(layer: Any, attributes: dict[str, Any]) -> None:
    training = layer.training
    vars(layer).clear()
    vars(layer).update(attributes, training=training)


class Watch:
    def __init__(self, sides: Sides) -> None:
        """Make it before either side is called."""
        self._sides = sides
        ours, theirs = map(_empty_slots, (sides.request.reference, sides.request.candidate))
        self._empty = [*ours.values(), *theirs.values()]
        # A layer may note in an attribute that it has filled its buffer.
        self._attributes = {slot.layer: dict(vars(slot.layer)) for slot in self._empty}
        #: The reference's buffers that start as None, each with the candidate's if it has one.
        self._late = {name: (slot, theirs.pop(name, None)) for name, slot in ours.items()}
        for name, (slot, match) in self._late.items():
            others = sorted(theirs, key=lambda n: theirs[n].layer is not slot.layer)
            other = next((n for n in others if theirs[n].key == slot.key), None)
            if match is None and other is not None:
                self._late[name] = (slot, theirs.pop(other))
        self._follow_inputs: set[str] = set()  # The others of those are tables or counters.
        names = {id(t): name for name, t in weights.state_of(sides.request.candidate).items()}
        self._kept = {
            w.name: w for w in sides.weights if w.is_common_buffer(names.get(id(w.candidate), ""))
        }

    def learn(self, pair: "Pair", outputs: Sequence[weights.Weight]) -> list[str]:
        """Call it after the reference's first call. Gives the buffers that the candidate lacks."""
        for weight in outputs:
            self._kept.pop(weight.name, None)
        first, names = pair.examples.first, self._filled()
        if not names:
            return []
        with contextlib.suppress(Exception):  # See `compare`.
            a, b = (
                self._left(pair, "reference", first, [arrays], names)
                for arrays in (first.arrays, pair.other_values(first))
            )
            self._follow_inputs = {
                n for n, x, y in zip(names, a, b, strict=True) if not _same(x, y)
            }
        return sorted(name for name in self._follow_inputs if self._late[name][1] is None)

    def _filled(self) -> list[str]:
        return [
            name
            for name, slots in self._late.items()
            if any(slot and slot.get() is not None for slot in slots)
        ]

    def updated(self, side: Side = "candidate") -> list[str]:
        """Those that had values, and have others now. It waits for a GPU."""
        snapshot = self._sides.buffers
        return [n for n, w in self._kept.items() if snapshot.is_updated(getattr(w, side))]

    def touched(self) -> list[str]:
        """Those that need comparing after the candidate's call."""
        return self.updated() + [name for name in self._filled() if self._late[name][1]]

    @contextlib.contextmanager
    def _emptied(self) -> Iterator[None]:
        """Other calls find the buffers as they were left, so a table is made only once."""
        with contextlib.ExitStack() as stack:
            for layer, key in self._empty:
                stack.callback(layer._buffers.__setitem__, key, layer._buffers[key])
                layer._buffers[key] = None
            for layer, attributes in self._attributes.items():
                stack.callback(_put, layer, dict(vars(layer)))
                _put(layer, attributes)
            yield

    def _read(self, side: Side, name: str) -> Any:
        if name in self._late:
            slot = self._late[name][side == "candidate"]
            return slot and slot.get()
        weight = self._kept[name]
        values = self._sides.buffers.homes.now(getattr(weight, side))
        return weight.from_candidate(values) if side == "candidate" else values

    def _run(
        self, pair: "Pair", side: Side, example: Example, calls: list[Any], names: list[str]
    ) -> list[Any]:
        with self._emptied():
            for arrays in calls:
                pair.call(side, example, arrays)
            return [_copy(self._read(side, name)) for name in names]

    def _left(
        self, pair: "Pair", side: Side, example: Example, calls: list[Any], names: list[str]
    ) -> list[Any]:
        """What calls on these lists of arrays leave in the buffers, from their first state."""
        pair.reset()
        fresh = [list(map(operands.fresh, arrays)) for arrays in calls]
        return self._run(pair, side, example, fresh, names)

    def compare(
        self, pair: "Pair", example: Example, arrays: Sequence[Any], names: list[str]
    ) -> None:
        """Raises Misuse if the candidate leaves a wrong value in one of these buffers."""
        rounds: list[list[Any]] = [[arrays]]
        if any(name in self._late for name in names):  # The first call fills, and the next updates.
            rounds.append([arrays, pair.other_values(example)])
        for calls in rounds:
            try:
                found = self._left(pair, "candidate", example, calls, names)
                expected = self._left(pair, "reference", example, calls, names)
            except Exception:  # Something outside a layer takes its buffer for filled.
                return
            moved = self.updated("reference")
            for name, own, right in zip(names, found, expected, strict=True):
                if _same(own, right):
                    continue
                if right is None or (name in self._kept and name not in moved):
                    if self.is_shared(name) and not self._is_read(pair, example, arrays, name, own):
                        continue  # It is scratch memory, which the reference merely can reach.
                    raise stray_update(name)
                if own is None or own.shape != right.shape:
                    if name in self._follow_inputs:
                        raise Misuse(
                            f"expected the buffer `{name}` to get the shape {tuple(right.shape)}, "
                            f"found {None if own is None else tuple(own.shape)}"
                        )
                elif not self._is_close(pair, example, calls, name, own, right):
                    distance = (operands.widened(own) - operands.widened(right)).abs().max()
                    raise Misuse(
                        f"after call {len(calls)}, the buffer `{name}` is up to {distance:.3g} "
                        "from the reference's, which rounding does not explain"
                    )

    def is_shared(self, name: str) -> bool:
        """Whether both sides hold the very same buffer, as two methods of one module do."""
        if name in self._late:
            return self._late[name][0] == self._late[name][1]
        return bool(self._kept[name].candidate is self._kept[name].reference)

    def _is_read(
        self, pair: "Pair", example: Example, arrays: Sequence[Any], name: str, values: Any
    ) -> bool:
        """Whether the reference's outputs change if it finds these values in the buffer."""
        if name in self._late:
            return False
        usual = list(map(_copy, pair.call_afresh("reference", example, arrays)))
        pair.reset()
        self._sides.buffers.set(self._kept[name].reference, values)
        outputs = pair.call("reference", example, list(map(operands.fresh, arrays)))
        return not all(map(operands.same, usual, outputs))

    def _is_close(
        self, pair: "Pair", example: Example, calls: list[Any], name: str, own: Any, right: Any
    ) -> bool:
        from assay._check.answers import Solver, differ
        from assay._trace.ratios import worst_ratio

        def call(example: Example, arrays: Sequence[Any]) -> list[Any]:
            return self._run(pair, "reference", example, [arrays, *calls[1:]], [name])

        if not operands.widened(right).isfinite().all():
            return True  # As with an output, such inputs have no right answer.
        narrower = own.is_floating_point() and own.itemsize < right.itemsize
        dtype = (own if narrower else right).dtype
        tracer = Solver(pair, call).trace(example, calls[0], [right], [dtype], "")
        if tracer is None:
            return not differ(operands.widened(right), operands.widened(own), _MOST_UNTRACED_ERROR)
        limits = (tracer.allowances(pair.request.traits, closer)[0] for closer in (False, True))
        return any(worst_ratio(operands.stored(own), tracer.exact[0], x) <= 1 for x in limits)


def stray_update(name: str) -> Misuse:
    return Misuse(f"it updates the buffer `{name}`, which the reference leaves as it is")
