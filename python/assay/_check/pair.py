"""Calls the candidate or the reference as a user would, and lists what comes of it.

The outputs of a call are its results, then the arguments and buffers that the reference changes,
and then the gradients.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from assay._check import operands, patterns, trees
from assay._check.examples import Example, require_exact
from assay._check.renewing import Renewing
from assay._check.request import Request
from assay._check.sides import Side, Sides
from assay._errors import Misuse, describe


class Pair(Sides):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        first = self.examples.first
        if request.backward and not self.is_torch:
            raise Misuse("backward=True needs PyTorch tensors among `inputs`")
        if request.backward:
            self.module.set_grad_enabled(True)  # This is a worker's process, and not the test's.
        self._parameters = [t for t in self.state if t.requires_grad and t.is_leaf]
        #: If it is set, it calls the candidate on several ranks. See assay._ranks.spread.
        self.spread: Any = None
        self.patterned = patterns.find(first.arrays, self.input_names)
        self.watch: Any = None  #: It is set if there may be buffers. See assay._check.watch.
        if self.is_torch and request.compares_buffers:
            from assay._check.watch import Watch

            self.watch = Watch(self)
        self._learn_from_reference(first)
        names = [*self.input_names, *self.incoming_names]
        self.kept = self.chosen("keep", request.keep, self.input_names)
        everything = request.overwrites is True
        self._overwritten = self.chosen(
            "overwrites", names if everything else request.overwrites or (), names
        )
        if self.watch:
            self.lacking += self.watch.learn(self, self._changed_weights)

    def _learn_from_reference(self, first: Example) -> None:
        """Runs it on the examples, to see what it returns, changes and has gradients for."""
        self._needing = self._needing_gradients(first)
        self.reset()
        leaves = self._leaves([operands.fresh(array) for array in first.arrays])
        given = [operands.copy_of(leaf) for leaf in leaves]
        unsaved = self._unsaved_buffers_of_reference_alone()
        before = {name: tensor.detach().clone() for name, tensor in unsaved.items()}
        try:
            results = self._results("reference", first, given)
        except Exception as error:
            raise Misuse(f"on the examples, the reference raised {describe(error)}") from None
        self.expect(results)
        self._gives_masks = bool(self.masked)
        self._changed = [
            i for i, pair in enumerate(zip(given, leaves, strict=True)) if not operands.same(*pair)
        ]
        moved = set(map(id, self.buffers.changed() if self.is_torch else ()))
        self.changes_buffers = bool(moved)
        self._changed_weights = [
            w
            for w in self.weights
            if id(w.reference) in moved
            and w.candidate is not None
            and self.request.compares_buffers
        ]
        unsaved = self._unsaved_buffers_of_reference_alone()
        updated = [w.name for w in self.weights if id(w.reference) in moved and w.candidate is None]
        updated += [
            name
            for name, tensor in unsaved.items()
            # One of another shape is a cache that has grown.
            if name in before
            and before[name].shape == tensor.shape
            and not operands.same(before[name], tensor)
        ]
        #: The buffers that the reference updates and the candidate lacks. A norm needs no count.
        self.lacking = [name for name in updated if not name.endswith("num_batches_tracked")]
        self.output_names = [
            *(self.names.add("y", *path) for path in self.paths),
            *(self.names.add(self.input_names[i], "after") for i in self._changed),
            *(self.names.add(weight.name, "after") for weight in self._changed_weights),
        ]
        if not self.output_names:
            raise Misuse("the reference returns no tensor and changes none, so nothing is checked")
        forward = [*(results[path] for path in self.paths), *(given[i] for i in self._changed)]
        for array, name in zip(forward, self.output_names, strict=False):
            require_exact(array, name)
        #: The outputs that get an incoming gradient.
        self.differentiable: list[int] = []
        self.incoming_names: list[str] = []
        self._graded_inputs: list[int] = []
        self._graded_weights: list[Any] = []
        #: The parameters whose gradients the candidate cannot be asked for.
        self.unmatched: list[str] = []
        if self.request.backward:
            self._learn_gradients(first, leaves, forward)

    def _unsaved_buffers_of_reference_alone(self) -> dict[str, Any]:
        if not self.is_torch:
            return {}
        from assay._check import weights

        ours, theirs = map(
            weights.unsaved_buffers, (self.request.reference, self.request.candidate)
        )
        shared = set(map(id, theirs.values()))
        return {n: t for n, t in ours.items() if n not in theirs and id(t) not in shared}

    def _needing_gradients(self, first: Example) -> set[int]:
        if not self.is_torch:
            return set()
        marked = {i for i, array in enumerate(first.arrays) if array.requires_grad}
        if marked or not self.request.backward:
            return marked
        floating = [i for i, array in enumerate(first.arrays) if operands.is_floating(array)]
        return {i for i in floating if i not in self.patterned} or set(floating)

    def _learn_gradients(self, first: Example, leaves: list[Any], forward: list[Any]) -> None:
        self.differentiable = [i for i, output in enumerate(forward) if output.requires_grad]
        if not self.differentiable:
            raise Misuse(
                "backward=True has nothing to check: no result of the reference has a gradient"
            )
        outputs = [forward[i] for i in self.differentiable]
        try:
            self.module.autograd.backward(outputs, [self.module.ones_like(y) for y in outputs])
        except Exception as error:
            raise Misuse(f"the reference's backward pass raised {describe(error)}") from None
        self.incoming_names = [
            self.names.add("grad", self.output_names[i]) for i in self.differentiable
        ]
        self._graded_inputs = [
            i
            for i in sorted(self._needing)
            if leaves[i].grad is not None or first.arrays[i].requires_grad
        ]
        graded = [w for w in self.weights if w.reference.is_leaf and w.reference.grad is not None]
        self._graded_weights = [weight for weight in graded if weight.candidate is not None]
        self.unmatched = [weight.name for weight in graded if weight.candidate is None]
        self.output_names += [
            *(self.names.add("grad", self.input_names[i]) for i in self._graded_inputs),
            *(self.names.add("grad", weight.name) for weight in self._graded_weights),
        ]

    def reset(self) -> None:
        """Undoes what earlier calls have done to buffers and gradients."""
        self.restore_buffers()
        for parameter in self._parameters:
            parameter.grad = None

    def _leaves(self, arrays: Sequence[Any]) -> list[Any]:
        if not self.is_torch:
            return list(arrays)
        return [a.detach().requires_grad_(i in self._needing) for i, a in enumerate(arrays)]

    def _results(
        self, side: Side, example: Example, arrays: list[Any], wide: bool = False
    ) -> dict[trees.Path, Any]:
        if self.spread is not None and side == "candidate":
            return dict(self.spread.results(example, arrays))
        arguments, keywords = example.with_arrays(arrays)
        with self.request.around_call():
            return self.parts_of(getattr(self.request, side)(*arguments, **keywords), wide)

    def call(
        self,
        side: Side,
        example: Example,
        arrays: Sequence[Any],
        inspect: Callable[[list[Any]], None] | None = None,
        interleaved: bool = False,
        wide: bool = False,
    ) -> list[Any]:
        """Returns the outputs. `inspect` sees the results before anything else does.

        `arrays` are the example's, and then the incoming gradients. Where those are missing, ones
        stand in. The reference's may be changed, and the candidate's only by a fault. `wide` says
        that they are in float64. If `interleaved`, a call on other values follows the forward pass,
        as that of a model's next layer would.
        """
        count = len(example.arrays)
        leaves = self._leaves(arrays[:count])
        private = {*self._changed, *self._overwritten}
        given = [
            _private(a) if i in private else a for i, a in enumerate((*leaves, *arrays[count:]))
        ]
        results = self.in_order(self._results(side, example, given[:count], wide))
        if inspect is not None:
            inspect(results)
        if interleaved:
            self._results(side, example, self.other_values(example))
        outputs = [*results, *(given[i] for i in self._changed)]
        outputs += [
            operands.copy_of(self._weight(w, side, self.buffers.homes.now))
            for w in self._changed_weights
        ]
        if not self.request.backward:
            return outputs
        # A backward pass may use the results' memory for its own.
        kept = [output.detach().clone() for output in outputs]
        self._run_backward(outputs, given[count:])
        return [
            *kept,
            *(_gradient(leaves[i]) for i in self._graded_inputs),
            *(self._weight(weight, side, _gradient) for weight in self._graded_weights),
        ]

    def bare_call(self, example: Example, arrays: Sequence[Any]) -> Callable[[], Any]:
        """Gives a function to time, which calls the candidate with little else around it.

        It works on copies of the inputs that it changes. Autograd needs new ones for each call.
        """
        if self.spread is not None:
            return self.spread.bare_call(example, arrays)
        private = sorted({*self._changed, *self._overwritten})
        if private and (self._needing or self.request.backward):
            return functools.partial(self.call, "candidate", example, arrays)
        count = len(example.arrays)
        leaves = [
            _private(a) if i in private else a for i, a in enumerate(self._leaves(arrays[:count]))
        ]
        arguments, keywords = example.with_arrays(leaves)
        forward = functools.partial(self.request.candidate, *arguments, **keywords)
        graded = [*leaves, *self._parameters] if self.request.backward else []

        def call() -> Any:
            for tensor in graded:
                tensor.grad = None
            with self.request.around_call():
                result = forward()
            if graded:
                self._run_backward(self.in_order(self.parts_of(result)), list(arrays[count:]))
            return result

        return Renewing(call, [(leaves[i], arrays[i]) for i in private]) if private else call

    @property
    def returns_all(self) -> bool:
        """Whether a call's outputs are only those that it returns."""
        return not (self.has_effects or self._overwritten or self.request.backward or self.spread)

    @property
    def has_effects(self) -> bool:
        """Whether the reference changes an argument or a buffer."""
        return bool(self._changed or self.changes_buffers)

    def call_afresh(self, side: Side, example: Example, arrays: Sequence[Any]) -> list[Any]:
        """The same on copies of `arrays`, and with what earlier calls have changed undone."""
        self.reset()
        return self.call(side, example, [operands.fresh(array) for array in arrays])

    def compare_the_rest(
        self, example: Example, arrays: Sequence[Any], outputs: list[Any], interleaved: bool
    ) -> list[Any]:
        """Follows the candidate's call, and raises Misuse if a mask or a buffer that is no output
        is wrong. Returns `outputs`, copied if it has had to make more calls."""
        masked = self.masked
        has_masks = (self._gives_masks or masked) and not interleaved
        names = self.watch.touched() if self.watch else []
        if self.spread is not None or not (has_masks or names):
            return outputs
        outputs = list(map(operands.copy_of, outputs))
        if names:
            self.watch.compare(self, example, arrays, names)
        if has_masks:
            self.call_afresh("reference", example, arrays)
            for path, name in zip(self.paths, self.output_names, strict=False):
                if wrong := masked.get(path, set()) ^ self.masked.get(path, set()):
                    raise Misuse(
                        f"the mask of `{name}` differs from the reference's in {len(wrong)} of its "
                        f"elements, first at the flat index {min(wrong)}"
                    )
        return outputs

    def other_values(self, example: Example) -> list[Any]:
        arrays = [operands.fresh(array) for array in example.arrays]
        for index in self.varying():
            arrays[index] = operands.like(operands.widened(arrays[index]) / 2, arrays[index])
        return [_private(leaf) for leaf in self._leaves(arrays)]

    def _run_backward(self, outputs: list[Any], incoming: list[Any]) -> None:
        roots = [outputs[i] for i in self.differentiable]
        incoming = incoming or [self.module.ones_like(root) for root in roots]
        for index, root, gradient in zip(self.differentiable, roots, incoming, strict=True):
            name = self.output_names[index]
            if not root.requires_grad:
                raise Misuse(
                    f"`{name}` has no gradient, and the reference's has one; if it should have "
                    "none, detach it in the reference"
                )
            if root.shape != gradient.shape:
                raise Misuse(
                    f"expected `{name}` of shape {tuple(gradient.shape)}, found {tuple(root.shape)}"
                )
        self.module.autograd.backward(roots, incoming)

    @staticmethod
    def _weight(weight: Any, side: Side, part: Callable[[Any], Any]) -> Any:
        values = part(getattr(weight, side))
        return weight.from_candidate(values) if side == "candidate" else values

    def varying(self) -> list[int]:
        """The inputs that recipes fill."""
        return [i for i in self.movable() if i not in self.kept]

    def movable(self) -> Collection[int]:
        """The inputs whose last bits mean nothing."""
        arrays = self.examples.first.arrays
        return [
            i for i, a in enumerate(arrays) if operands.is_floating(a) and i not in self.patterned
        ]


def _private(array: Any) -> Any:
    """A copy with the same strides, which a function may change even if it needs a gradient."""
    if not operands.is_tensor(array) or operands.overlaps(array):
        return operands.copy_of(array)
    return array.new_empty_strided(array.shape, array.stride()).copy_(array)


def _gradient(tensor: Any) -> Any:
    if tensor.grad is None:
        return tensor.detach().new_zeros(tensor.shape)
    return tensor.grad.to_dense()
