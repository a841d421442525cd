"""What the plugin that is being imported has registered."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_active: ContextVar[list[object] | None] = ContextVar("assay_registry", default=None)


def add(item: object) -> None:
    """Does nothing outside a worker, so a plugin can be imported like any module."""
    if (items := _active.get()) is not None:
        items.append(item)


@contextlib.contextmanager
def collecting() -> Iterator[list[object]]:
    items: list[object] = []
    token = _active.set(items)
    try:
        yield items
    finally:
        _active.reset(token)


def is_collecting() -> bool:
    return _active.get() is not None
