"""Imports plugin files, and hands what they register to the runner."""

import ctypes
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from assay import _abi, _arrays, _registry
from assay._errors import Misuse, describe, place
from assay._kernel import Kernel
from assay._kernel_glue import KernelGlue
from assay._op_glue import OpGlue

# They have hundreds of modules, so their version stands for them.
_FRAMEWORKS = ("jax", "numba", "numpy", "scipy", "sympy", "torch", "triton")


def import_file(file: Path) -> ModuleType:
    """Imports `file` with its neighbours on the path, or as part of the package that holds it."""
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    packages = file.parent.relative_to(root).parts
    sys.path.insert(0, str(root))
    name = ".".join(packages if file.stem == "__init__" and packages else (*packages, file.stem))
    if parent := name.rpartition(".")[0]:
        importlib.import_module(parent)
    if name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(file):
            return sys.modules[name]
        name += f"_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(
        name, file, loader=SourceFileLoader(name, str(file))
    )
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not through __pycache__, which misses an edit that keeps the size and the second.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def imported_files() -> list[str]:
    """Their hashes tell the speed gate whether two sides ran the same code."""
    files = []
    for name, module in list(sys.modules.items()):
        package, _, rest = name.partition(".")
        if package in sys.stdlib_module_names or package in ("assay", "__main__"):
            continue
        if package in _FRAMEWORKS and rest not in ("", "version"):
            continue
        # Not getattr, which would make a lazy module load.
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and file.endswith(".py") and os.path.isabs(file):
            files.append(file)
    return files


def _explain(error: BaseException) -> str:
    if isinstance(error, Misuse):
        return str(error) + place(error)
    if not isinstance(error, ModuleNotFoundError):
        return "importing it raised " + describe(error)
    return (
        f"{sys.executable} has no module `{error.name}`{place(error)}; install it there, or name "
        "another interpreter with --python"
    )


class Loader:
    def __init__(self) -> None:
        self._imported: dict[str, list[Any] | BaseException] = {}
        self._kernels = KernelGlue()
        self._ops: list[OpGlue] = []

    def import_plugin(self, path: str, execute: Callable[[Path], object] = import_file) -> bool:
        """Returns whether it could. The error waits for `load`."""
        if path not in self._imported:
            try:
                with _registry.collecting() as items:
                    execute(Path(path))
                for item in items:
                    if isinstance(item, Kernel):
                        _arrays.library(item.arrays)
                self._imported[path] = items
            except BaseException as error:
                self._imported[path] = error
        return isinstance(self._imported[path], list)

    def load(self, runner: ctypes.CDLL, path: str, registry: _abi.Registry) -> int:
        self.import_plugin(path)
        try:
            items = self._imported[path]
            if isinstance(items, BaseException):
                raise items
            if not items:
                raise Misuse("it registers nothing; put @assay.kernel(OP, NAME) on a function")
            for item in items:
                if isinstance(item, Kernel):
                    self._kernels.add(registry, item)
                else:
                    self._ops.append(OpGlue(item, runner))
                    self._ops[-1].add(registry)
        except BaseException as error:
            registry.message.write(_explain(error))
            return _abi.ERROR
        return _abi.OK
