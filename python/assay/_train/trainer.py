"""Takes one side's training steps, as a user's own loop would."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from assay._check import dropout, operands, parts, trees, weights
from assay._check.examples import seed_libraries
from assay._check.sides import Side, Sides
from assay._check.snapshot import Snapshot, start_training
from assay._errors import Misuse
from assay._ranks.shares import Shares
from assay._train import defaults, saved
from assay._train.history import Pass, Step


def seed_of(step: int, rank: int) -> int:
    return step << 16 | rank


class Habits(NamedTuple):
    """What a first pass has shown of the reference."""

    random: bool = False
    unsaved: tuple[str, ...] = ()  #: The buffers that it changes, and that are not persistent.


def _is_trained(tensor: Any) -> bool:
    return tensor is not None and tensor.requires_grad and tensor.is_leaf


def trained(sides: Sides) -> list[weights.Weight]:
    """By either side, as one must not move what the other has frozen."""
    return [w for w in sides.weights if _is_trained(w.reference) or _is_trained(w.candidate)]


def buffers(sides: Sides, habits: Habits) -> list[weights.Weight]:
    """Those that the candidate has too."""
    ours, theirs = map(weights.unsaved_buffers, (sides.request.reference, sides.request.candidate))
    return [
        weight
        for weight in sides.weights
        if weight.candidate is not None
        and not (weight.reference.requires_grad or weight.candidate.requires_grad)
        and not isinstance(weight.reference, torch.nn.Parameter)
    ] + [
        weights.Weight(name, ours[name], theirs[name])
        for name in habits.unsaved
        if name in theirs and theirs[name].numel() == ours[name].numel()
    ]


@contextlib.contextmanager
def _without_autocast() -> Iterator[None]:
    """A test's autocast is for the forward pass, and would keep its casts of the old weights."""
    with contextlib.ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield
    torch.clear_autocast_cache()


def copy_of_optimizer(optimizer: Any, tensors: dict[int, Any]) -> Any:
    """With its state, and with `tensors` for the parameters that have those ids."""
    own = {id(p): p for group in optimizer.param_groups for p in group["params"]}
    # A scheduler puts a `step` there that is bound to the original.
    fields = {name: value for name, value in vars(optimizer).items() if name != "step"}
    other = object.__new__(type(optimizer))
    vars(other).update(copy.deepcopy(fields, own | tensors))
    return other


class Trainer:
    def __init__(self, sides: Sides, side: Side, habits: Habits) -> None:
        self._sides, self._side = sides, side
        self._random = habits.random and side == "candidate"
        self._request = request = sides.request
        self._held = getattr(request, side)
        self.model = self._held  #: What is called. A rank wraps it.
        self.weights, self.buffers = trained(sides), buffers(sides, habits)
        self.parameters = [getattr(weight, side) for weight in self.weights]
        self._loss: Any = request.of_side("loss", side) or defaults.loss
        self.shares = Shares(sides)
        self._snapshot: Any = None

    def begin(self) -> None:
        self._snapshot = Snapshot((self._held, self._sides.state))
        start_training(self._held)

    def undo(self) -> None:
        """Puts back all that has changed since `begin`."""
        if self._snapshot is not None:
            self._snapshot.restore()
        self._snapshot = None

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        self.undo()
        self.begin()
        try:
            yield
        finally:
            self.undo()

    def load(self, which: Sequence[weights.Weight], values: Sequence[Any]) -> None:
        """Only for the reference."""
        for weight, own in zip(which, values, strict=True):
            self._snapshot.set(weight.reference, own)

    def new_optimizer(self) -> Any:
        given = self._request.of_side("optimizer", self._side) or defaults.optimizer
        if not hasattr(given, "param_groups"):
            made = given(list(filter(_is_trained, self.parameters)))
            if not callable(getattr(made, "step", None)):
                found = type(made).__name__
                raise Misuse(f"expected `optimizer` to give an optimiser, found {found}")
            return made
        mine = {
            id(tensor): parameter
            for weight, parameter in zip(self.weights, self.parameters, strict=True)
            for tensor in (weight.reference, weight.candidate)
        }
        held = [p for group in given.param_groups for p in group["params"] if p.requires_grad]
        if not all(id(parameter) in mine for parameter in held):
            raise Misuse("`optimizer` holds a parameter that neither module has")
        return copy_of_optimizer(given, mine)

    def step_with(self, optimizer: Any) -> None:
        with _without_autocast():
            optimizer.step()

    def _arguments(self, arrays: Sequence[Any], rank: int) -> tuple[Any, list[Any]]:
        """The forward pass's, and those among them that get gradients."""
        example = self._sides.examples.first
        leaves = [
            array.detach().requires_grad_(own.requires_grad)
            for array, own in zip(self.shares.of_inputs(arrays, rank), example.arrays, strict=True)
        ]
        graded = [leaf for leaf in leaves if leaf.requires_grad]
        return (*example.with_arrays(leaves), self.shares.of_target(rank)), graded

    def _forward(self, arguments: Any, keywords: Any, target: Any) -> tuple[Any, Any]:
        with self._request.around_call(), torch.enable_grad():
            result = self.model(*arguments, **keywords)
            loss = self._loss(result) if target is None else self._loss(result, target)
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1 or not loss.requires_grad:
            raise Misuse(
                "expected the loss to be a tensor of one element that has a gradient, found "
                + (f"shape {tuple(loss.shape)}" if hasattr(loss, "shape") else type(loss).__name__)
                + (" with none" if getattr(loss, "requires_grad", True) is False else "")
            )
        return result, loss

    def _masks(self) -> contextlib.AbstractContextManager[object]:
        return dropout.eager_generator() if self._random else contextlib.nullcontext()

    def one_pass(self, arrays: Sequence[Any], step: int, rank: int, watched: bool = False) -> Pass:
        """It adds to the gradients. If it is `watched`, its activations are kept."""
        given, graded = self._arguments(arrays, rank)
        seed_libraries(seed_of(step, rank))
        with self._masks():
            result, loss = self._forward(*given)
            drawn = dropout.mark()
            results = {
                path: leaf.detach().clone() if operands.is_tensor(leaf) else leaf
                for path, leaf in self._sides.parts_of(result).items()
                if (operands.is_tensor(leaf) or isinstance(leaf, str | parts.Closed))
                and not trees.is_in_cache(path)
            }
            kept = saved.activations(loss, self._sides.state) if watched else []
            value = loss.detach().reshape(()).clone()
            with _without_autocast():
                loss.backward()
        gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in graded]
        return Pass(results, value, gradients, kept, drawn)

    def _copies(self, which: Sequence[weights.Weight], part: Callable[[Any], Any]) -> list[Any]:
        copies = []
        for weight in which:
            own = part(getattr(weight, self._side))
            if own is not None:
                own = own.detach().clone()
                if self._side == "candidate" and not own.is_sparse:
                    own = weight.from_candidate(own)
            copies.append(own)
        return copies

    def current_buffers(self) -> list[Any]:
        return self._copies(self.buffers, self._snapshot.homes.now)

    def current_parameters(self) -> list[Any]:
        return self._copies(self.weights, lambda parameter: parameter)

    def drop_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def gradients_of_all_ranks(
        self, arrays: Sequence[Any], step: int, watched: bool = False
    ) -> Step:
        """What DistributedDataParallel gives, in one process: each rank starts from the same
        buffers, the first rank's are kept, and the gradients are averaged."""
        self.drop_gradients()
        ranks = self._request.ranks
        before = self.current_buffers() if ranks > 1 else []
        passes = [self.one_pass(arrays, step, 0, watched)]
        after = self.current_buffers()
        for rank in range(1, ranks):
            self.load(self.buffers, before)
            passes.append(self.one_pass(arrays, step, rank, watched))
        gradients = [
            p.grad if p.grad is None or ranks == 1 else p.grad / ranks for p in self.parameters
        ]
        self.drop_gradients()
        return Step(passes, after, gradients)

    def run(self, arrays: Sequence[Any], rank: int) -> list[Step]:
        """All the steps, on one rank's share."""
        steps = []
        with self.training():
            optimizer = self.new_optimizer()
            for index in range(self._request.steps):
                self.drop_gradients()
                passes = [self.one_pass(arrays, index, rank, watched=True)]
                gradients = self._copies(self.weights, lambda parameter: parameter.grad)
                self.step_with(optimizer)
                steps.append(
                    Step(passes, self.current_buffers(), gradients, self.current_parameters())
                )
        return steps

    def bare_step(self, arrays: Sequence[Any], rank: int) -> Callable[[], None]:
        """Gives a function to time. Its weights move on from call to call, until `undo`."""
        given, graded = self._arguments(arrays, rank)
        optimizer = self.new_optimizer()

        def step() -> None:
            if self._snapshot is None:
                self.begin()
            for tensor in (*self.parameters, *graded):
                tensor.grad = None
            with self._masks():
                loss = self._forward(*given)[1]
                with _without_autocast():
                    loss.backward()
                    optimizer.step()

        return step
