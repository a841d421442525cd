"""Finds every tensor and number in a result, wherever it is kept.

Arguments are opened only as far as they can be rebuilt; see `trees`. A result is only read, so any
object that keeps its state in attributes can be opened too.
"""

import collections
import contextlib
import enum
import inspect
import numbers
import types
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from assay._check import operands, trees

_MOST_DEPTH = 24  # Deeper than this, an object has led out of the result and into the program.
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # Of a class's __flags__.
_TORCH_LABELS = ("dtype", "device", "layout", "memory_format")


class Attribute(str):
    """The step of a path that leads to an attribute. It equals the key of the same name."""


class Fields(str):
    """The names of a named tuple's fields, with commas between them."""

    def contradicts(self, other: Any) -> bool:
        """Whether `other` has one of these names at another position."""
        if not isinstance(other, Fields):
            return False
        places = {name: index for index, name in enumerate(other.split(", "))}
        return any(places.get(name, index) != index for index, name in enumerate(self.split(", ")))


@dataclass(frozen=True)
class Closed:
    """Stands for a part that may hold values which cannot be reached."""

    kind: str


def is_in_object(path: trees.Path) -> bool:
    return any(isinstance(key, Attribute) for key in path)


def is_number(value: Any) -> bool:
    numpy_scalar = any(c.__module__ == "numpy" and c.__name__ == "generic" for c in _classes(value))
    return isinstance(value, numbers.Number) or numpy_scalar


def _classes(value: Any) -> tuple[type, ...]:
    return type(value).__mro__


def _is_label(value: Any) -> bool:
    """Whether it names something, and holds no values that a call has computed."""
    if isinstance(value, types.FunctionType):
        held = (value.__closure__, value.__defaults__, value.__kwdefaults__)
        return "<locals>" not in value.__qualname__ or not any(held)
    if isinstance(value, types.BuiltinFunctionType):
        return _is_label(value.__self__)
    return isinstance(value, str | type | types.ModuleType | types.EllipsisType | None) or any(
        (c.__module__ == "torch" and c.__name__ in _TORCH_LABELS)
        or (c.__module__ == "numpy" and c.__name__ in ("dtype", "ufunc"))
        for c in _classes(value)
    )


def _has_native_state(kind: type) -> bool:
    if kind in (object, types.SimpleNamespace) or kind.__module__ == "typing":
        return False
    in_python = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return not in_python or inspect.isbuiltin(vars(kind).get("__new__"))


def _attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in _classes(value):
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):  # It is not set.
                    found[name] = slot.__get__(value)
    return {name: part for name, part in found.items() if not name.startswith("__")}


def _items(value: Any) -> list[tuple[Any, Any]] | None:
    """What it holds other than in attributes, or None if that cannot be read."""
    if (children := trees.children_of(value)) is not None:
        return children
    if isinstance(value, slice):
        return [("start", value.start), ("stop", value.stop), ("step", value.step)]
    if isinstance(value, Set):
        plain = all(isinstance(member, str) for member in value) or all(
            isinstance(member, numbers.Real) for member in value
        )
        return list(enumerate(sorted(value))) if plain else None
    if isinstance(value, Sequence):
        return list(enumerate(value))
    # An iterator's work is not done yet.
    closed = isinstance(value, Iterator) or any(map(_has_native_state, _classes(value)))
    return None if closed else []


def _added_attributes(value: Any, keys: Set[str]) -> dict[str, Any]:
    """Those that hold something besides its elements, or besides its items with these `keys`."""
    found = {name: part for name, part in _attributes(value).items() if name not in keys}
    if trees.is_cache(value):  # It may have a recurrent state. The rest is bookkeeping.
        return {
            name: part
            for name, part in found.items()
            if any(operands.is_array(x) and operands.is_floating(x) for _, x in trees.leaves(part))
        }
    if hasattr(value, "__tensor_flatten__"):  # Its elements are made of its attributes.
        return {}
    if isinstance(value, collections.UserDict | collections.UserList):
        found.pop("data", None)
    if operands.is_array(value):  # Libraries hang their hooks on a weight.
        found = {name: part for name, part in found.items() if not callable(part)}
    if operands.is_array(value) or isinstance(value, Mapping | Sequence | Set):
        return {name: part for name, part in found.items() if not name.startswith("_")}
    return found


def find(
    value: Any, wanted: Set[trees.Path] | None, path: trees.Path = (), around: tuple[int, ...] = ()
) -> Iterator[tuple[trees.Path, Any]]:
    """Each array, number, label and `Closed` part, and each named tuple's `Fields`.

    If `wanted` is given, only the attributes at those paths are opened. `around` has the ids of
    what holds `value`.
    """
    if id(value) in around:
        return
    items: list[tuple[Any, Any]] | None = []
    if operands.is_array(value):
        yield path, value
        if not getattr(value, "__dict__", None):
            return
    elif is_number(value) or _is_label(value) or isinstance(value, bytes | bytearray):
        yield path, value
        return
    elif isinstance(value, enum.Enum):
        yield path, value.name
        return
    elif hasattr(value, "__dlpack__"):
        yield path, value
        return
    else:
        items = _items(value)
    if items is None or len(path) > _MOST_DEPTH:
        yield path, Closed(type(value).__name__)
        return
    if isinstance(value, tuple) and (fields := getattr(value, "__match_args__", ())):
        yield path, Fields(", ".join(fields))
    children: dict[str, Any] = {}
    for key, child in items:
        name = str(key)
        while name in children:  # As with the keys 1 and "1".
            name += "_"
        children[name] = child
    added = _added_attributes(value, children.keys())
    children |= {
        Attribute(n): x for n, x in added.items() if wanted is None or (*path, n) in wanted
    }
    for name, child in children.items():
        yield from find(child, wanted, (*path, name), (*around, id(value)))
