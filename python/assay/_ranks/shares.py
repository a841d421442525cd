"""Divides a check's inputs among its ranks."""

from collections.abc import Sequence
from typing import Any

from assay._check import operands, trees
from assay._check.sides import Sides
from assay._errors import Misuse, Unsupported


class Shares:
    """A model's batch is cut into equal pieces. A function's inputs have an entry for each."""

    def __init__(self, sides: Sides) -> None:
        request, arrays = sides.request, sides.examples.first.arrays
        self._ranks, self._target = request.ranks, request.target
        self._in_pieces = request.train or hasattr(request.reference, "forward")
        self._split: set[int] = set()
        self._length = arrays[0].shape[:1]
        if self._ranks == 1:
            return
        if request.split is not None:
            self._split = sides.chosen("split", request.split, sides.input_names)
        else:
            self._split = {i for i, array in enumerate(arrays) if array.shape[:1] == self._length}
        for index in sorted(self._split):
            self._length = arrays[index].shape[:1]
            if not self._fits(arrays[index]):
                raise Misuse(
                    f"expected the first axis of `{sides.input_names[index]}` to be "
                    f"{'a multiple of ' * self._in_pieces}{self._ranks}, the number of ranks, "
                    f"found shape {tuple(arrays[index].shape)}; `split` names the inputs to divide"
                )

    def _fits(self, array: Any) -> bool:
        length = len(array) if array.ndim else 0
        return length % self._ranks == 0 < length if self._in_pieces else length == self._ranks

    def _share(self, array: Any, rank: int) -> Any:
        if not self._fits(array):
            raise Unsupported(f"{tuple(array.shape)} cannot be divided among {self._ranks} ranks")
        return array.chunk(self._ranks)[rank] if self._in_pieces else array[rank]

    def of_inputs(self, arrays: Sequence[Any], rank: int) -> list[Any]:
        return [self._share(a, rank) if i in self._split else a for i, a in enumerate(arrays)]

    def of_target(self, rank: int) -> Any:
        def share(leaf: Any) -> Any:
            batched = self._split and operands.is_tensor(leaf) and leaf.shape[:1] == self._length
            return self._share(leaf, rank) if batched else leaf

        return trees.rebuilt(self._target, share)
