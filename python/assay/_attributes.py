"""Moves an op's attributes to and from the runner's named, typed values."""

import ctypes
import dataclasses

from assay import _abi
from assay._errors import Misuse, Unsupported
from assay._op import Op, attribute_names


def _to_abi(op: Op, field: dataclasses.Field[object]) -> _abi.Attribute:
    value = getattr(op, field.name)
    item = _abi.Attribute(field.name.encode(), string=b"")
    is_real = field.type in (float, "float") or isinstance(field.default, float)
    if isinstance(value, int | float) and is_real:
        item.type, item.real = _abi.REAL, value
    elif isinstance(value, int):
        item.type, item.integer = _abi.BOOL if isinstance(value, bool) else _abi.INTEGER, value
    elif isinstance(value, str):
        item.type, item.string = _abi.STRING, value.encode()
    elif isinstance(value, tuple | list) and all(isinstance(part, int) for part in value):
        item.type, item.count = _abi.INTEGERS, len(value)
        item.integers = _abi.array(ctypes.c_int64, value)
    else:
        raise Misuse(
            f"op {op.id}: expected the attribute `{field.name}` to keep one type of bool, int, "
            f"float, str and tuple of ints, found {value!r}"
        )
    return item


def to_abi(op: Op) -> _abi.Attributes:
    items = [_to_abi(op, field) for field in dataclasses.fields(op)]  # type: ignore[arg-type]
    return _abi.Attributes(_abi.array(_abi.Attribute, items), len(items))


def _value(item: _abi.Attribute) -> object:
    if item.type == _abi.INTEGERS:
        return tuple(item.integers[: item.count])
    if item.type == _abi.STRING:
        return item.string.decode()
    if item.type == _abi.REAL:
        return item.real
    return bool(item.integer) if item.type == _abi.BOOL else item.integer


def from_abi(definition: type[Op], attributes: _abi.Attributes) -> Op:
    known = attribute_names(definition)
    values = {}
    for item in attributes.items[: attributes.count]:
        name = item.name.decode()
        if name in known:
            values[name] = _value(item)
        elif not item.is_default:
            raise Unsupported(f"its class {definition.__name__} lacks the attribute {name}")
    return definition(**values)
