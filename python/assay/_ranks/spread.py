"""A function or a module that runs on several ranks, called like one that does not."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from assay._check import operands, trees
from assay._check.examples import Example
from assay._check.pair import Pair
from assay._check.renewing import Renewing
from assay._check.request import Request
from assay._check.sides import Sides
from assay._check.watch import Watch, stray_update
from assay._errors import Misuse
from assay._op import Shape
from assay._ranks import agreement
from assay._ranks.rank import Role
from assay._ranks.shares import Shares
from assay._ranks.team import Team


class _CallingRank(Role):
    def __init__(self, request: Request, rank: int) -> None:
        self._sides, self._rank = Sides(request), rank
        self._shares = Shares(self._sides)
        self._watch = Watch(self._sides)

    def _bound(self, dims: Shape, own: list[Any]) -> Callable[[], Any]:
        request = self._sides.request
        arguments, keywords = self._sides.examples.at(dims).with_arrays(own)

        def call() -> Any:
            with request.around_call():
                result = request.candidate(*arguments, **keywords)
            return own[0] if result is None else result  # As dist.all_reduce, it works in place.

        return call

    def _own(self, arrays: Sequence[Any]) -> list[Any]:
        return list(map(operands.fresh, self._shares.of_inputs(arrays, self._rank)))

    def results(self, dims: Shape, arrays: Sequence[Any]) -> dict[trees.Path, Any]:
        with operands.garbage_in_new_memory():
            parts = self._sides.parts_of(self._bound(dims, self._own(arrays))())
        for name in self._watch.updated():
            if not self._watch.is_shared(name):
                raise stray_update(name)
        return {
            # A functional collective's result is a subclass, which waits when it is first used.
            path: leaf.clone() if operands.is_tensor(leaf) else leaf
            for path, leaf in parts.items()
            if operands.is_tensor(leaf) or isinstance(leaf, str)
        }

    def _bare_call(self, dims: Shape, arrays: Sequence[Any]) -> Callable[[], Any]:
        true, own = self._own(arrays), self._own(arrays)
        call = self._bound(dims, own)
        call()
        changed = [pair for pair in zip(own, true, strict=True) if not operands.same(*pair)]
        return Renewing(call, changed) if changed else call


class Spread:
    def __init__(self, pair: Pair) -> None:
        if pair.has_effects:
            raise Misuse(
                "on several ranks, expected a reference that returns its results and changes no "
                "input or buffer; call .eval() on a module, or pass train=True"
            )
        Shares(pair)  # It refuses inputs that cannot be divided.
        self._pair = pair
        self._team = Team(pair, _CallingRank)
        self.start = self._team.start
        self._shapes: dict[Shape, dict[trees.Path, Shape]] = {}

    def _reference(self, example: Example, arrays: Sequence[Any]) -> dict[trees.Path, Any]:
        outputs = self._pair.call_afresh("reference", example, arrays)
        return dict(zip(self._pair.paths, outputs, strict=True))

    def results(self, example: Example, arrays: Sequence[Any]) -> dict[trees.Path, Any]:
        """A part with the reference's shape is one that all ranks have alike. Others are joined."""
        by_rank = self._team.ask("results", example.dims, arrays)
        if example.dims not in self._shapes:
            right = self._reference(example, arrays)
            self._shapes[example.dims] = {path: own.shape for path, own in right.items()}
        joined = dict(by_rank[0])
        for name, path, *parts in zip(
            self._pair.output_names,
            self._pair.paths,
            *map(self._pair.in_order, by_rank),
            strict=True,
        ):
            shape = self._shapes[example.dims][path]
            if all(part.shape == shape for part in parts):
                if not all(agreement.same_bits(part, parts[0]) for part in parts[1:]):
                    expected = self._reference(example, arrays)[path]
                    raise agreement.disagreement(f"`{name}`", parts, expected)
            elif all((len(parts), *part.shape) == shape for part in parts):
                joined[path] = torch.stack(parts)
            elif shape and all(part.dim() and part.shape[1:] == shape[1:] for part in parts):
                joined[path] = torch.cat(parts)
            else:
                raise Misuse(
                    f"expected each rank's `{name}` to be all of the reference's {tuple(shape)}, "
                    f"or its part along the first axis, found {[tuple(p.shape) for p in parts]}"
                )
        return joined

    def bare_call(self, example: Example, arrays: Sequence[Any]) -> Callable[[], Any]:
        return self._team.bare_call(example.dims, arrays)
