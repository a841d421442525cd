"""Writes a check to a file, and reads it in a worker.

The file holds two pickles. The first says where modules are, so that the second can import them.
"""

import contextlib
import gc
import importlib.util
import inspect
import os
import pickle
import sys
from dataclasses import dataclass, replace
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from assay._errors import Misuse, describe
from assay._send import operators, own_modules, picklers, rebuild, settings
from assay._worker import cuda_settings


class _Needs:
    """What a worker needs besides the request itself."""

    def __init__(self, request: Any) -> None:
        self.globals = own_modules.Globals()
        self.extensions: dict[str, ModuleType] = {}
        self.custom_ops: list[Any] = []
        self.operators: set[str] = set()
        waiting = [request]
        while waiting:
            known = len(self.globals.patches)
            picklers.Scout(self._visit).dump(waiting)
            new = operators.mentioned(self.globals.names) - self.operators
            self.operators |= new
            custom_ops = operators.custom_ops(new)
            self.custom_ops += custom_ops
            for module in operators.registering_modules(new):
                self.globals.reach_module(module)
            # New operators call for one more round, as their kernels may mention others.
            waiting = [*self.globals.patches[known:], *custom_ops, *new]

    def _visit(self, value: Any) -> None:
        self.globals.reach(value)
        self.globals.names.update(rebuild.path_in_ops(value))
        if isinstance(value, ModuleType) and rebuild.is_extension(value):
            self.extensions[value.__name__] = value
        elif inspect.isbuiltin(value) and (value.__module__ or "sys") not in sys.modules:
            # `load_inline` leaves its module out of sys.modules.
            for each in gc.get_objects():
                if type(each) is ModuleType and vars(each).get("__name__") == value.__module__:
                    self.extensions[value.__module__] = each

    def places(self) -> dict[str, tuple[str | None, list[str] | None]]:
        """Each module that may not be on the path, as a test's often is not, with its parents."""
        modules = {name: m for name, m in list(sys.modules.items()) if own_modules.is_own(m)}
        modules |= self.extensions
        modules.pop("__main__", None)
        for name in list(modules):
            while (name := name.rpartition(".")[0]) in sys.modules:
                modules[name] = sys.modules[name]
        return {
            name: (held.get("__file__"), list(held["__path__"]) if "__path__" in held else None)
            for name, held in zip(modules, map(vars, modules.values()), strict=True)
        }


@dataclass
class _Surroundings:
    folder: str
    environment: dict[str, str]
    path: list[str]
    arguments: list[str]
    places: dict[str, tuple[str | None, list[str] | None]]
    definitions: operators.Definitions

    def enter(self) -> None:
        os.chdir(self.folder)
        environment = self.environment | cuda_settings()
        # The kept server has the variables of the test that started it.
        os.environ.clear()
        os.environ.update(environment)
        sys.path[:], sys.argv[:] = self.path, self.arguments
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self.places:
            return None
        file, folders = self.places[name]
        if file is not None:
            return importlib.util.spec_from_file_location(
                name, file, submodule_search_locations=folders
            )
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = folders or []
        return spec


def _holder(request: Any) -> str:
    """Names the variable that cannot be sent, if one of the functions holds it itself."""
    for function in filter(inspect.isfunction, vars(request).values()):
        with contextlib.suppress(ValueError):  # A cell is empty.
            held = inspect.getclosurevars(function)
            for name, value in {**held.globals, **held.nonlocals}.items():
                if not picklers.can_send(value):
                    return f", in `{name}`"
    return ""


def write(request: Any, file: Path) -> None:
    try:
        needs = _Needs(request)
        local = {custom_op._qualname for custom_op in needs.custom_ops}
        definitions = operators.definitions(needs.operators - local, needs.globals.homes)
        here = _Surroundings(
            os.getcwd(), dict(os.environ), sys.path, sys.argv, needs.places(), definitions
        )
        with file.open("wb") as stream:
            pickle.dump(here, stream)
            picklers.Pickler(stream).dump(
                (needs.custom_ops, needs.globals.patches, request, settings.current())
            )
    except Exception as error:
        raise Misuse(
            f"the check cannot be sent to a new process: {error}{_holder(request)}; make that "
            "inside the candidate, or at the top level of a module that the test imports"
        ) from None


def read(file: Path, **variables: str) -> Any:
    """The request. `variables` are added to the environment that came with it."""
    with file.open("rb") as stream:
        there = pickle.load(stream)
        there.environment |= variables
        there.enter()
        try:
            there.definitions.load()
            _, patches, request, theirs = pickle.load(stream)
        except Exception as error:
            raise Misuse(
                f"a new process cannot make the check again, as that raises {describe(error)}; "
                "define what it lacks at the top level of a module that the test imports"
            ) from None
    for patch in patches:
        patch.apply()
    if theirs is None:
        return request
    theirs.apply()
    sent_before = request.around_call is not contextlib.nullcontext
    return request if sent_before else replace(request, around_call=theirs.around_call)
