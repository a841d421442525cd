"""Gives two modules the same weights, and finds the tensors that a function holds."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from assay._check import operands, trees
from assay._errors import Misuse

_MOST_DEPTH = 3
# What a wrapper puts into the names of its module's parts.
_WRAPPED = ("", "_orig_mod", "_checkpoint_wrapped_module")
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")
_MOST_TABLE_ERROR = 1e-3  # Two formulas for one table of angles differ by this much.
_RELATED_DEVIATIONS = 4  # Of the correlation of two buffers that were drawn at random.


@dataclass
class Weight:
    name: str
    reference: Any
    candidate: Any = None  #: None if it has no such tensor.
    transposed: bool = False
    guess: str = ""  #: The name of the candidate's, if only their order has matched them.
    differs: bool = False  #: It is a buffer, and the candidate keeps other values in it.

    def from_candidate(self, tensor: Any) -> Any:
        """One that has the shape of the candidate's, in the reference's."""
        return tensor.t() if self.transposed else tensor.reshape(self.reference.shape)

    def is_copy(self) -> bool:
        """Whether the candidate's is another tensor with the same values."""
        other = self.candidate is not None and self.candidate is not self.reference
        return other and _equal(self.reference, self.from_candidate(self.candidate))

    def is_common_buffer(self, candidates_name: str) -> bool:
        """Zeros or ones under another name may be scratch memory that has matched by chance."""
        if self.candidate is None or any(map(_is_parameter, (self.reference, self.candidate))):
            return False
        named = _last_word(self.name) == _last_word(candidates_name)
        return (
            named
            or self.candidate is self.reference
            or not _is_neutral(operands.widened(self.reference))
        )

    def copy_to_candidate(self) -> None:
        with torch.no_grad():
            values = self.reference.t() if self.transposed else self.reference
            self.candidate.copy_(values.reshape(self.candidate.shape))


def plain_name(*parts: str) -> str:
    return ".".join(word for part in parts for word in part.split(".") if word not in _WRAPPED)


def module_of(function: Any) -> Any:
    """The module that `function` is or is a method of, or None."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def held_by(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The tensors and modules that a function can reach, as far as its names show."""
    for path, leaf in trees.leaves(value):
        here = ".".join(filter(None, (name, *path)))
        module = module_of(leaf)
        if module is not None or isinstance(leaf, torch.Tensor):
            yield here, leaf if module is None else module
        elif depth == _MOST_DEPTH:
            continue
        elif isinstance(leaf, functools.partial):
            yield from held_by((leaf.func, leaf.args, leaf.keywords), here, depth + 1)
        elif inspect.isfunction(leaf) and not (leaf.__module__ or "").startswith("torch."):
            with contextlib.suppress(ValueError):  # A cell is empty.
                found = inspect.getclosurevars(leaf)
                parameters = inspect.signature(leaf).parameters.values()
                defaults = {p.name: p.default for p in parameters}
                yield from held_by({**found.globals, **found.nonlocals, **defaults}, "", depth + 1)
        elif hasattr(leaf, "__wrapped__"):
            yield from held_by(leaf.__wrapped__, here, depth + 1)


def modules_of(value: Any) -> list[Any]:
    """The outermost that `value` holds."""
    return [held for _, held in held_by(value) if isinstance(held, torch.nn.Module)]


def layers_of(value: Any) -> list[Any]:
    """Those modules, and all that are inside them."""
    return [layer for module in modules_of(value) for layer in module.modules()]


def state_of(value: Any) -> dict[str, Any]:
    """Each tensor that `value` holds, itself or in a module, once."""
    found: dict[int, tuple[str, Any]] = {}
    for name, held in held_by(value):
        own = {"": held} if isinstance(held, torch.Tensor) else held.state_dict(keep_vars=True)
        for key, tensor in own.items():
            if torch.nn.parameter.is_lazy(tensor):
                raise Misuse(
                    f"`{key}` of a lazy module has no shape yet; call the module once first"
                )
            if isinstance(tensor, torch.Tensor):
                found.setdefault(id(tensor), (plain_name(name, key), tensor))
    state: dict[str, Any] = {}
    for name, tensor in found.values():
        state[name if name not in state else f"{name}.{len(state)}"] = tensor
    return state


def buffer_places(value: Any) -> Iterator[tuple[str, Any, str]]:
    """Each buffer's full name, its layer and its name there, even if it is None."""
    for outer, module in held_by(value):
        for inner, layer in module.named_modules() if isinstance(module, torch.nn.Module) else ():
            for key, _ in sorted(layer._buffers.items()):
                yield plain_name(outer, inner, key), layer, key


def unsaved_buffers(value: Any) -> dict[str, Any]:
    """Those that are not persistent, and so are missing from `state_of`."""
    return {
        name: layer._buffers[key]
        for name, layer, key in buffer_places(value)
        if key in layer._non_persistent_buffers_set and layer._buffers[key] is not None
    }


def _last_word(name: str) -> str:
    return name.replace("_", ".").rpartition(".")[2]


def _squeezed(tensor: Any) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def _equal(a: Any, b: Any) -> bool:
    return a.numel() == b.numel() and torch.equal(a.reshape(-1), b.reshape(-1).to(a))


def _is_neutral(tensor: Any) -> bool:
    return tensor.is_floating_point() and bool((tensor == 0).all() or (tensor == 1).all())


def _is_parameter(tensor: Any) -> bool:
    return isinstance(tensor, torch.nn.Parameter)


def _match(weights: list[Weight], theirs: dict[str, Any], by_order: bool) -> None:
    """Takes those that it matches out of `theirs`."""

    def take(fits: Callable[[Weight, str, Any], bool], transposed: bool = False) -> None:
        for weight in weights:
            if weight.candidate is None:
                name = next((n for n, tensor in theirs.items() if fits(weight, n, tensor)), None)
                if name is not None:
                    weight.candidate, weight.transposed = theirs.pop(name), transposed

    def flipped(weight: Weight, name: str, tensor: Any) -> bool:
        own = weight.reference
        square = own.dim() == 2 and tensor.shape == own.shape[::-1] and not _equal(own, tensor)
        return square and _equal(own, tensor.t())

    def alike(weight: Weight, tensor: Any) -> bool:
        return _squeezed(weight.reference) == _squeezed(tensor)

    def akin(a: str, b: str) -> bool:
        """As `up.weight` and `mlp.up_proj.weight` are."""
        shorter, longer = sorted((set(re.split("[._]", name)) for name in (a, b)), key=len)
        return shorter <= longer and bool(shorter - {"weight", "bias"})

    take(lambda w, name, tensor: tensor is w.reference)
    take(flipped, transposed=True)
    take(lambda w, name, tensor: name == w.name and alike(w, tensor))
    take(lambda w, name, tensor: akin(name, w.name) and _equal(w.reference, tensor))
    take(lambda w, name, t: _last_word(name) == _last_word(w.name) and _equal(w.reference, t))
    take(lambda w, name, tensor: _equal(w.reference, tensor))
    if by_order:
        take(lambda w, name, tensor: akin(name, w.name) and alike(w, tensor))
        names = {id(tensor): name for name, tensor in theirs.items()}
        left = [weight for weight in weights if weight.candidate is None]
        take(lambda w, name, t: _is_parameter(t) and _is_parameter(w.reference) and alike(w, t))
        for weight in left:
            if sum(alike(other, weight.reference) for other in left) > 1:
                weight.guess = names.get(id(weight.candidate), "")


def _replace_if_neutral(weight: Weight, generator: Any) -> None:
    """A kernel that drops a gain of ones or a bias of zeros would give the right answer."""
    tensor = weight.reference
    statistic = (
        weight.name.endswith(("running_mean", "running_var")) and weight.candidate is not None
    )
    if tensor.numel() == 0 or not ((_is_parameter(tensor) or statistic) and _is_neutral(tensor)):
        return
    drawn = torch.rand(tensor.shape, generator=generator, device="cpu")
    if bool(tensor.any()):
        tensor.copy_(0.5 + drawn)
    else:
        tensor.copy_((drawn - 0.5) / (tensor[0].numel() if tensor.dim() > 1 else 1) ** 0.5)


def _is_own_table(weight: Weight, same_parameters: bool) -> bool:
    """Whether a buffer is one that each module computes for itself, as a mask or a table of
    positions is, and the two differ. To overwrite it would hide that. One that is learnt, or drawn
    at random, is unrelated to the other's or still has its first value."""
    shared = weight.candidate is weight.reference
    if weight.candidate is None or shared or _is_parameter(weight.reference):
        return False
    own = weight.from_candidate(weight.candidate)
    if weight.name.endswith(_STATISTICS) or _is_neutral(own) or own.is_complex() or not own.any():
        return False
    rounding = 2 * torch.finfo(own.dtype).eps if own.is_floating_point() else 0
    a, b = (t.cpu().double().nan_to_num(0, 1e4, -1e4).flatten() for t in (own, weight.reference))
    if (a - b).norm() <= max(rounding, _MOST_TABLE_ERROR * bool(rounding)) * b.norm():
        return False
    a, b = a - a.mean(), b - b.mean()
    related = (a @ b).abs() * len(a) ** 0.5 > _RELATED_DEVIATIONS * a.norm() * b.norm()
    return same_parameters or len(a) == 1 or bool(related)


def _unmatched(name: str, side: str, other: Any) -> Misuse:
    if name in map(plain_name, module_of(other).state_dict()):
        return Misuse(
            f"the {side}'s parameter `{name}` has a namesake that is of another shape, or is tied "
            "to another parameter while this one is not"
        )
    return Misuse(
        f"the {side}'s parameter `{name}` matches none of the other module's by name, value or "
        'shape; if you have given both the same weights yourself, pass weights="own"'
    )


def share(candidate: Any, reference: Any, arguments: Any, mode: str) -> list[Weight]:
    """Returns the reference's tensors, each with its match. `mode` says what two modules do:

    "same": the candidate gets the reference's weights. "own": each keeps its own. "seeded": the
    first where all weights match, and else the second, as both were made from one seed.
    """
    weights = [Weight(*item) for item in state_of({"": reference, "given": arguments}).items()]
    theirs = state_of({"": candidate, "given": arguments})
    if module_of(candidate) is None or module_of(reference) is None:
        for weight in weights:
            if any(tensor is weight.reference for tensor in theirs.values()):
                weight.candidate = weight.reference
        return weights

    with torch.no_grad():
        _match(weights, theirs, by_order=mode == "same")
        spare = [n for n, t in theirs.items() if _is_parameter(t) or mode == "seeded"]
        lacking = [
            w.name
            for w in weights
            if w.candidate is None and _is_parameter(w.reference) and not _is_neutral(w.reference)
        ]
        if mode == "same" and (spare or lacking):
            if spare:
                raise _unmatched(spare[0], "candidate", reference)
            raise _unmatched(lacking[0], "reference", candidate)
        if mode == "own" or spare or lacking:
            return weights
        generator = torch.Generator().manual_seed(0)
        learnt = [w for w in weights if _is_parameter(w.reference) and not _is_neutral(w.reference)]
        same = bool(learnt) and all(
            _equal(w.reference, w.from_candidate(w.candidate)) for w in learnt
        )
        for weight in weights:
            weight.differs = _is_own_table(weight, same)
            _replace_if_neutral(weight, generator)
            if weight.candidate is not None and not (
                weight.differs or weight.candidate is weight.reference
            ):
                weight.copy_to_candidate()
    return weights
