"""Reads a KernelBench problem and a solution to it, as checks."""

import ast
import contextlib
import dataclasses
import functools
import re
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from assay import _tf32
from assay._check import plugin, problem_sizes, session, trees
from assay._check.examples import seed_libraries
from assay._check.request import Request
from assay._errors import Misuse
from assay._kernel import Traits
from assay._loader import import_file

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
_WITH_DROPOUT = (torch.nn.modules.dropout._DropoutNd, torch.nn.MultiheadAttention, torch.nn.RNNBase)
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


def read_problem(file: Path, whole: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Its globals at its own sizes, and then at each set of sizes to check, with its name."""
    tree = ast.parse(file.read_bytes(), file)
    own = problem_sizes.execute(tree, file, {})
    for name in ("Model", "get_inputs", "get_init_inputs"):
        _defined(own, name, file)
    yield "", own
    small = {} if whole else problem_sizes.reduced(tree, file)
    yield "", problem_sizes.execute(tree, file, small)
    for count, (names, sizes) in enumerate(problem_sizes.long_ones(tree, file, small), start=1):
        named = re.fullmatch(r"[a-z0-9_]{1,30}", names)
        name = f".long{count}" + (f"_{named[0]}" if named else "")
        yield name, problem_sizes.execute(tree, file, sizes)


def _traits(solution: types.ModuleType, model: Any, strict: bool) -> Traits:
    traits = getattr(model, "traits", getattr(solution, "traits", None))
    traits = traits if isinstance(traits, Traits) else Traits()
    traits = dataclasses.replace(traits, **{n: getattr(Traits, n) for n in _LOOSE if strict})
    # KernelBench runs a solution on the default stream, and nearly all launch there.
    return dataclasses.replace(traits, default_stream=True)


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
        if isinstance(part, _WITH_DROPOUT):
            part.eval()
    return model, trees.rebuilt(tuple(variables["get_inputs"]()), place)


def _refusing_shortcuts(solution: Path) -> Callable[[list[Any]], None]:
    """Made before a call, it fails the results of one that returns before its work is done."""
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

    return inspect


@contextlib.contextmanager
def _around_call(
    module: types.ModuleType, sizes: dict[str, Any], solution: Path, strict: bool, tf32: bool
) -> Iterator[Callable[[list[Any]], None] | None]:
    vars(module).update(sizes)
    if tf32:
        torch.set_float32_matmul_precision("high")  # This worker runs no reference from here on.
    yield _refusing_shortcuts(solution) if strict else None


def register(problem: Path, solution: Path, settings: Settings) -> None:
    """Adds an op and a kernel for each set of sizes."""
    (_, own), *versions = read_problem(problem, settings.whole)
    module = import_file(solution)
    # A solution often repeats the problem's sizes as globals of its own.
    repeated = [
        name
        for name, value in vars(module).items()
        if type(value) in (int, tuple) and type(own.get(name)) is type(value) and own[name] == value
    ]
    tf32 = False
    for suffix, variables in versions:
        sizes = {name: variables[name] for name in repeated}
        vars(module).update(sizes)
        reference, inputs = instance(variables, variables["Model"], settings)
        candidate, _ = instance(variables, _defined(vars(module), "ModelNew", solution), settings)
        # A solution that turns TF32 on keeps it, and loosens neither the reference nor the limits.
        if settings.strict and _tf32.in_cublas(torch):
            torch.set_float32_matmul_precision("highest")
            tf32 = True
        request = Request(
            candidate=candidate,
            reference=reference,
            inputs=inputs,
            op_name=session.as_name(problem.stem[:50]) + suffix,
            kernel_name=session.as_name(solution.stem),
            traits=_traits(module, candidate, settings.strict),
            recipes=["signs"] if suffix else None,
            weights="seeded",
            compares_buffers=False,
            spare=bool(suffix),
        )
        guard = functools.partial(_around_call, module, sizes, solution, settings.strict, tf32)
        plugin.register(request, guard)
