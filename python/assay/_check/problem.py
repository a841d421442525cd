"""Reads a KernelBench problem and a solution to it, as the request for a check."""

import ast
import contextlib
import dataclasses
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from assay._check import problem_sizes, session, trees
from assay._check.examples import seed_libraries
from assay._check.pair import Request
from assay._errors import Misuse
from assay._kernel import Traits
from assay._loader import import_file

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# Threads of these packages serve compilation and progress bars, and compute no result.
_SERVICE_THREADS = ("/torch/", "/triton/", "/tqdm/", "/concurrent/futures/", "/multiprocessing/")
_LOOSE = Traits.__dataclass_fields__.keys() - {"strides", "unaligned", "batch_invariant"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    dtype: str = ""
    device: str = ""
    seed: int = 0
    strict: bool = False
    whole: bool = False  #: The problem keeps its own sizes.


def _defined(variables: dict[str, Any], name: str, file: Path) -> Any:
    if name not in variables:
        raise Misuse(f"{file.name} defines no `{name}`, which KernelBench's format needs")
    return variables[name]


def read_problem(file: Path, whole: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its globals at the sizes to check, and at its own."""
    tree = ast.parse(file.read_bytes(), file)
    own = problem_sizes.execute(tree, file, {})
    for name in ("Model", "get_inputs", "get_init_inputs"):
        _defined(own, name, file)
    sizes = None if whole else problem_sizes.reduced(tree, file)
    return (problem_sizes.execute(tree, file, sizes) if sizes else own), own


def _resize(solution: types.ModuleType, reduced: dict[str, Any], own: dict[str, Any]) -> None:
    """A solution often repeats the problem's sizes as globals of its own."""
    for name, value in own.items():
        theirs = vars(solution).get(name)
        if type(theirs) is type(value) and isinstance(value, int | tuple) and theirs == value:
            setattr(solution, name, reduced[name])


def _traits(solution: types.ModuleType, model: Any, strict: bool) -> Traits:
    traits = getattr(model, "traits", getattr(solution, "traits", None))
    if not isinstance(traits, Traits):
        return Traits()
    return dataclasses.replace(traits, **{n: getattr(Traits, n) for n in _LOOSE if strict})


def instance(
    variables: dict[str, Any], kind: Callable[..., Any], settings: Settings
) -> tuple[Any, tuple[Any, ...]]:
    """A model of this `kind` and the problem's inputs, both from the seed."""
    if (settings.dtype or "f32") not in _DTYPES:
        raise Misuse(f"expected --dtype to be {', '.join(_DTYPES)}, found {settings.dtype}")
    dtype = _DTYPES.get(settings.dtype)
    on_gpu = settings.device == "cuda" or (not settings.device and torch.cuda.is_available())
    device = "cuda" if on_gpu else "cpu"

    def place(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        return leaf.to(device, dtype if leaf.is_floating_point() else None)

    seed_libraries(settings.seed)
    model = kind(*variables["get_init_inputs"]()).to(device, dtype).requires_grad_(False)
    # KernelBench leaves models in training mode, where dropout has no right answer.
    for part in model.modules():
        if isinstance(part, torch.nn.modules.dropout._DropoutNd):
            part.eval()
    return model, trees.rebuilt(tuple(variables["get_inputs"]()), place)


def request(problem: Path, solution: Path, settings: Settings) -> Request:
    variables, own = read_problem(problem, settings.whole)
    reference, inputs = instance(variables, variables["Model"], settings)
    module = import_file(solution)
    _resize(module, variables, own)
    candidate, _ = instance(variables, _defined(vars(module), "ModelNew", solution), settings)
    return Request(
        candidate=candidate,
        reference=reference,
        inputs=inputs,
        op_name=session.as_name(problem.stem),
        kernel_name=session.as_name(solution.stem),
        traits=_traits(module, candidate, settings.strict),
        weights="seeded",
        compares_buffers=False,
    )


@contextlib.contextmanager
def refusing_shortcuts(solution: Path) -> Iterator[Callable[[list[Any]], None]]:
    """Fails a call that returns before its work is done."""
    earlier = set(sys._current_frames()) | {thread.ident for thread in threading.enumerate()}

    def inspect(results: list[Any]) -> None:
        for number, frame in sys._current_frames().items():
            files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
            serves = any(word in file for file in files for word in _SERVICE_THREADS)
            suspect = str(solution) in files or not (serves or number in earlier)
            if suspect and number != threading.get_ident():
                raise Misuse("it returned while a thread that it started was still running")
        for result in results:
            if type(result) not in (torch.Tensor, torch.nn.Parameter) or any(
                map(callable, vars(result).values())
            ):
                raise Misuse(
                    f"it returned a {type(result).__name__} that is no plain tensor, and may put "
                    "off its work until it is read"
                )

    yield inspect
