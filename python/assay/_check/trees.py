"""Finds the leaves of nested arguments and results, and puts others in their places."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Path = tuple[str, ...]
# Where Hugging Face's caches keep their keys and values.
_CACHE_PARTS = ("layers", "keys", "values", "self_attention_cache", "cross_attention_cache")


def is_cache(value: Any) -> bool:
    return type(value).__module__ == "transformers.cache_utils" and not isinstance(value, type)


def children_of(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if is_cache(value):
        return [(name, part) for name, part in vars(value).items() if name in _CACHE_PARTS]
    return None


def is_in_cache(path: Path) -> bool:
    return path[-3::2] in (("layers", "keys"), ("layers", "values"))


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    children = children_of(value)
    if children is None:
        yield path, value
    for key, child in children or ():
        yield from leaves(child, (*path, str(key)))


def rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `value`, with what `change` gives for each leaf."""
    children = children_of(value)
    if children is None:
        return change(value)
    changed = {key: rebuilt(child, change) for key, child in children}
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(changed.values())
    if isinstance(value, Mapping) and not hasattr(value, "__setitem__"):
        return changed
    result = copy.copy(value)
    for key, child in changed.items():
        if isinstance(result, Mapping):
            result[key] = child  # type: ignore[index]
        else:
            object.__setattr__(result, key, child)
    return result
