"""Calls the candidate or the reference as a user would, and lists what comes of it.

The outputs of a call are its results, then the arguments and buffers that the reference changes,
and then the gradients.
"""

import contextlib
import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from assay._check import operands, patterns, trees
from assay._check.examples import Example, Examples, Names, require_exact
from assay._check.renewing import Renewing
from assay._errors import Misuse, describe, did_you_mean
from assay._kernel import Traits

Side = Literal["candidate", "reference"]
# The op's own operand and attributes, a kernel's parameters, and recipes that a case names alone.
_RESERVED = (
    "sizes",
    "gradient",
    "interleaved",
    "op",
    "context",
    "signs",
    "positive",
    "integers",
    "opposite",
    "all_tiny",
)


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
    compares_buffers: bool = True
    spare: bool = False  #: Nobody chose even the examples. See SpareCase.
    #: Gives what each call of the user's functions is made in.
    around_call: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
    witness_file: Path | None = None  #: Where a worker says how the candidate did on the examples.


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number) or type(value).__module__ == "numpy"


def _where(path: trees.Path) -> str:
    return "its result" + "".join(f"[{key}]" for key in path)


class Pair:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.examples = Examples(request.inputs, request.kwargs, request.sizes, request.around_call)
        first = self.examples.first
        self.is_torch = operands.is_tensor(first.arrays[0])
        self.module = operands.module_of(first.arrays[0])
        self.on_gpu = self.is_torch and any(array.is_cuda for array in first.arrays)
        if request.backward and not self.is_torch:
            raise Misuse("backward=True needs PyTorch tensors among `inputs`")
        if request.backward:
            self.module.set_grad_enabled(True)  # This is a worker's process, and not the test's.
        self._names = Names(_RESERVED if request.baseline is None else (*_RESERVED, "timed"))
        self.input_names = self.examples.names((request.reference, request.candidate), self._names)
        for array, name in zip(first.arrays, self.input_names, strict=True):
            if self.is_torch and (array.layout != self.module.strided or array.is_meta):
                raise Misuse(
                    f"`{name}` is sparse or has no values; make it in a lambda from dense ones"
                )
            operands.dtype_of(array, name)
            require_exact(array, name)
        self._share_weights(first)
        held = [weight.reference for weight in self.weights]
        #: An array that has the dtype of the test, or None if nothing has a fraction.
        self.main = next((a for a in (*first.arrays, *held) if "float" in str(a.dtype)), None)

        self.patterned = patterns.find(first.arrays, self.input_names)
        self._learn_from_reference(first)
        names = [*self.input_names, *self.incoming_names]
        self.kept = self._chosen("keep", request.keep, self.input_names)
        everything = request.overwrites is True
        self._overwritten = self._chosen(
            "overwrites", names if everything else request.overwrites or (), names
        )

    def _share_weights(self, first: Example) -> None:
        self.weights: list[Any] = []
        self._buffers: list[tuple[Any, Any]] = []
        if not self.is_torch:
            return
        from assay._check import weights

        request = self.request
        others = [x for _, x in trees.leaves((first.arguments, first.keywords))]
        modules = [other for other in others if isinstance(other, self.module.nn.Module)]
        self.weights = weights.share(request.candidate, request.reference, modules, request.weights)
        state = weights.state_of((request.candidate, request.reference, modules)).values()
        self._buffers = [(tensor, tensor.clone()) for tensor in state if not tensor.requires_grad]
        self._parameters = [tensor for tensor in state if tensor.requires_grad and tensor.is_leaf]

    def _chosen(self, option: str, words: Any, names: list[str]) -> set[int]:
        """The numbers of the operands that an option gives by name or by an argument's position."""
        chosen = set()
        for word in [words] if isinstance(words, str | int) else words:
            found = {i for i, name in enumerate(names) if name in (word, f"{word}_")}
            found |= {i for i, p in enumerate(self.examples.first.paths) if p[0] == str(word)}
            if not found:
                raise Misuse(
                    f"expected `{option}` to hold positions of tensors, or some of "
                    f"{', '.join(names)}, found {word!r}" + did_you_mean(str(word), names)
                )
            chosen |= found
        return chosen

    def _learn_from_reference(self, first: Example) -> None:
        """Runs it on the examples, to see what it returns, changes and has gradients for."""
        self._needing = self._needing_gradients(first)
        self.reset()
        leaves = self._leaves([operands.fresh(array) for array in first.arrays])
        given = [operands.copy_of(leaf) for leaf in leaves]
        try:
            results = self._results("reference", first, given)
        except Exception as error:
            raise Misuse(f"on the examples, the reference raised {describe(error)}") from None
        self._constants = {p: x for p, x in results.items() if not operands.is_array(x)}
        self._paths = [path for path in results if path not in self._constants]
        self._changed = [
            i for i, pair in enumerate(zip(given, leaves, strict=True)) if not operands.same(*pair)
        ]
        moved = {
            id(tensor) for tensor, before in self._buffers if not operands.same(tensor, before)
        }
        self.changes_buffers = bool(moved)
        self._changed_weights = [
            w
            for w in self.weights
            if id(w.reference) in moved
            and w.candidate is not None
            and self.request.compares_buffers
        ]
        self.output_names = [
            *(self._names.add("y", *path) for path in self._paths),
            *(self._names.add(self.input_names[i], "after") for i in self._changed),
            *(self._names.add(weight.name, "after") for weight in self._changed_weights),
        ]
        if not self.output_names:
            raise Misuse("the reference returns no tensor and changes none, so nothing is checked")
        forward = [*(results[path] for path in self._paths), *(given[i] for i in self._changed)]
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
            self._names.add("grad", self.output_names[i]) for i in self.differentiable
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
            *(self._names.add("grad", self.input_names[i]) for i in self._graded_inputs),
            *(self._names.add("grad", weight.name) for weight in self._graded_weights),
        ]

    def reset(self) -> None:
        """Undoes what earlier calls have done to buffers and gradients."""
        if not self.is_torch:
            return
        for tensor, before in self._buffers:
            if tensor.shape != before.shape:
                continue
            # Comparing would wait for the GPU, and so end the runner's hold on its stream.
            needless = (
                operands.overlaps(tensor) if tensor.is_cuda else operands.same(tensor, before)
            )
            if not needless:
                tensor.data.copy_(before)
        for parameter in self._parameters:
            parameter.grad = None

    def _leaves(self, arrays: Sequence[Any]) -> list[Any]:
        if not self.is_torch:
            return list(arrays)
        return [a.detach().requires_grad_(i in self._needing) for i, a in enumerate(arrays)]

    def _results(
        self, side: Side, example: Example, arrays: list[Any], wide: bool = False
    ) -> dict[trees.Path, Any]:
        arguments, keywords = example.with_arrays(arrays)
        with self.request.around_call():
            result = getattr(self.request, side)(*arguments, **keywords)
        return {path: self._adopted(leaf, wide) for path, leaf in trees.leaves(result)}

    def _adopted(self, leaf: Any, wide: bool) -> Any:
        """A number or another library's array, as an array of the examples' library."""
        own = operands.is_array(leaf) and operands.is_tensor(leaf) == self.is_torch
        if own or not (_is_number(leaf) or hasattr(leaf, "__dlpack__")):
            return leaf
        if type(leaf) is float and self.main is not None:
            return self.module.asarray(leaf, dtype=self.module.float64 if wide else self.main.dtype)
        return self.module.asarray(leaf.detach().cpu() if operands.is_tensor(leaf) else leaf)

    def _in_order(self, results: dict[trees.Path, Any]) -> list[Any]:
        for path in self._paths:
            if not operands.is_array(results.get(path)):
                found = type(results[path]).__name__ if path in results else "no such part"
                raise Misuse(
                    f"expected {_where(path)} to be an array, as the reference's is, found {found}"
                )
        for path, value in results.items():
            if path in self._paths:
                continue
            expected = self._constants.get(path)
            if not self._paths and expected is None:
                continue  # It works in place, and may return what it has changed.
            if operands.is_array(value) or (isinstance(expected, str) and value != expected):
                shown = "an array" if operands.is_array(value) else repr(value)
                raise Misuse(f"{_where(path)} is {shown}, and the reference gives {expected!r}")
        return [results[path] for path in self._paths]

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
        results = self._in_order(self._results(side, example, given[:count], wide))
        if inspect is not None:
            inspect(results)
        if interleaved:
            self._results(side, example, self._other_values(example))
        outputs = [*results, *(given[i] for i in self._changed)]
        outputs += [
            operands.copy_of(self._weight(w, side, lambda t: t)) for w in self._changed_weights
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
                self._run_backward(self.outputs_in(result), list(arrays[count:]))
            return result

        return Renewing(call, [(leaves[i], arrays[i]) for i in private]) if private else call

    def outputs_in(self, result: Any) -> list[Any]:
        """The arrays in what a function has returned."""
        return self._in_order({p: self._adopted(leaf, False) for p, leaf in trees.leaves(result)})

    @property
    def returns_all(self) -> bool:
        """Whether a call's outputs are only those that it returns."""
        changes = self._changed or self._overwritten or self.changes_buffers
        return not (changes or self.request.backward)

    def call_afresh(self, side: Side, example: Example, arrays: Sequence[Any]) -> list[Any]:
        """The same on copies of `arrays`, and with what earlier calls have changed undone."""
        self.reset()
        return self.call(side, example, [operands.fresh(array) for array in arrays])

    def _other_values(self, example: Example) -> list[Any]:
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
