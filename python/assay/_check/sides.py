"""What every kind of check knows of its two sides: their examples, weights and results."""

import zlib
from typing import Any, Literal

from assay._check import operands, parts, trees
from assay._check.examples import Example, Examples, Names, require_exact
from assay._check.request import Request
from assay._errors import Misuse, did_you_mean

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


def _where(path: trees.Path) -> str:
    steps = (f".{key}" if isinstance(key, parts.Attribute) else f"[{key}]" for key in path)
    return "its result" + "".join(steps)


class Sides:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.examples = Examples(request.inputs, request.kwargs, request.sizes, request.around_call)
        first = self.examples.first
        self.is_torch = operands.is_tensor(first.arrays[0])
        self.module = operands.module_of(first.arrays[0])
        self.on_gpu = self.is_torch and any(array.is_cuda for array in first.arrays)
        if (request.train or request.ranks > 1) and not self.is_torch:
            raise Misuse("train=True and ranks= need PyTorch tensors among `inputs`")
        self.names = Names((*_RESERVED, "timed") if request.is_timed else _RESERVED)
        self.input_names = self.examples.names((request.reference, request.candidate), self.names)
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
        self.paths: list[trees.Path] = []  #: Of the arrays in the reference's result.
        self._constants: dict[trees.Path, Any] = {}
        #: For each masked array in the latest result, the flat indices that it masks.
        self.masked: dict[trees.Path, set[int]] = {}
        # What leads to `paths`. A candidate's object may keep more, such as a workspace.
        self._wanted: set[trees.Path] | None = None

    def _share_weights(self, first: Example) -> None:
        self.weights: list[Any] = []
        self.state: list[Any] = []  #: Each tensor that either side holds.
        self._shared: list[Any] = []
        if not self.is_torch:
            return
        from assay._check import snapshot, weights

        request = self.request
        others = [x for _, x in trees.leaves((first.arguments, first.keywords))]
        modules = [other for other in others if isinstance(other, self.module.nn.Module)]
        self.weights = weights.share(request.candidate, request.reference, modules, request.weights)
        self.state += weights.state_of((request.candidate, request.reference, modules)).values()
        buffers = [tensor for tensor in self.state if not tensor.requires_grad]
        self.buffers = snapshot.Snapshot((request.candidate, request.reference), buffers)
        if request.registered:
            self._shared = [weight for weight in self.weights if weight.is_copy()]

    def restore_buffers(self) -> None:
        if self.is_torch:
            self.buffers.restore_unseen()

    def share_again(self) -> None:
        """A later check of the plugin may have given one of the modules other weights."""
        for weight in self._shared:
            if not weight.is_copy():
                weight.copy_to_candidate()

    def chosen(self, option: str, words: Any, names: list[str]) -> set[int]:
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

    def version(self) -> int:
        """Goldens hold for one version of an op, and so for the examples that they were made on."""
        targets = [leaf for _, leaf in trees.leaves(self.request.target) if operands.is_array(leaf)]
        checksum = sum(trees.is_in_cache(p) or parts.is_in_object(p) for p in self.paths)
        for array in (*self.examples.first.arrays, *(w.reference for w in self.weights), *targets):
            values = operands.stored(array).reshape(-1)
            sample = operands.widened(values[:: len(values) // 1024 + 1]).tolist()
            checksum = zlib.crc32(repr((tuple(array.shape), sample)).encode(), checksum)
        return checksum // 2 or 1

    def expect(self, results: dict[trees.Path, Any]) -> None:
        """Takes the parts of the reference's result."""
        for path, part in results.items():
            if isinstance(part, parts.Closed):
                raise Misuse(
                    f"the reference gives a `{part.kind}` as {_where(path)}, whose contents cannot "
                    "be compared; wrap both functions in lambdas that return its tensors and "
                    "numbers, or that leave it out"
                )
        self._constants = {p: x for p, x in results.items() if not operands.is_array(x)}
        self.paths = [path for path in results if path not in self._constants]
        self._wanted = {path[: end + 1] for path in self.paths for end in range(len(path))}

    def parts_of(self, result: Any, wide: bool = False) -> dict[trees.Path, Any]:
        found = dict(parts.find(result, self._wanted))
        self.masked = {
            path: set(leaf.mask.ravel().nonzero()[0].tolist())
            for path, leaf in found.items()
            if operands.is_masked(leaf)
        }
        return {path: self._adopted(leaf, wide) for path, leaf in found.items()}

    def _adopted(self, leaf: Any, wide: bool) -> Any:
        """A number or another library's array, as a dense array of the examples' library."""
        if operands.is_tensor(leaf) and "sparse" in str(leaf.layout):
            leaf = leaf.to_dense()
        if isinstance(leaf, bytes | bytearray):
            return self.module.asarray(list(leaf), dtype=self.module.uint8)
        own = operands.is_array(leaf) and operands.is_tensor(leaf) == self.is_torch
        if own or not (parts.is_number(leaf) or hasattr(leaf, "__dlpack__")):
            return leaf
        if type(leaf) is float and self.main is not None:
            return self.module.asarray(leaf, dtype=self.module.float64 if wide else self.main.dtype)
        return self.module.asarray(leaf.detach().cpu() if operands.is_tensor(leaf) else leaf)

    def _is_wanted(self, path: trees.Path) -> bool:
        """Whether each attribute on the way to it holds an array in the reference's result."""
        ends = (end for end, key in enumerate(path, 1) if isinstance(key, parts.Attribute))
        return all(path[:end] in (self._wanted or ()) for end in ends)

    def in_order(self, results: dict[trees.Path, Any]) -> list[Any]:
        for path in self.paths:
            if not operands.is_array(results.get(path)):
                found = type(results[path]).__name__ if path in results else "no such part"
                raise Misuse(
                    f"expected {_where(path)} to be an array, as the reference's is, found {found}"
                )
        for path, value in results.items():
            if path in self.paths or (parts.is_in_object(path) and not self._is_wanted(path)):
                continue
            expected = self._constants.get(path)
            if isinstance(value, parts.Fields) and value.contradicts(expected):
                raise Misuse(
                    f"{_where(path)} has the fields ({value}), and the reference's has "
                    f"({expected}); put them in the same order"
                )
            if isinstance(value, parts.Fields) and not isinstance(expected, str):
                continue
            if isinstance(expected, parts.Fields) and not operands.is_array(value):
                continue
            if not self.paths and expected is None:
                continue  # It works in place, and may return what it has changed.
            if operands.is_array(value) or (isinstance(expected, str) and value != expected):
                shown = "an array" if operands.is_array(value) else repr(value)
                raise Misuse(f"{_where(path)} is {shown}, and the reference gives {expected!r}")
        return [results[path] for path in self.paths]
