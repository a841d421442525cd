"""Holds assay._abi to include/assay/abi.h, by having a compiler check each claim that it makes."""

import ctypes
import os
import shlex
import subprocess

import pytest

from assay import _abi, _dtypes

# Plain<T> is T with each pointer to data as void*, also in the signature of a function.
PREAMBLE = """
#include <type_traits>
template <class T> struct Erase { using Type = T; };
template <class T> using Plain = typename Erase<T>::Type;
template <class T> struct Erase<T*> { using Type = void*; };
template <class R, class... A> struct Erase<R (*)(A...)> {
  using Type = Plain<R> (*)(Plain<A>...);
};
"""
NUMBERS = {
    ctypes.c_double: "double",
    **{getattr(ctypes, f"c_{u}int{n}"): f"{u}int{n}_t" for u in ("", "u") for n in (8, 16, 32, 64)},
}
DTYPE_CODES = {
    "i32": "kAssayInt",
    "u8": "kAssayUInt",
    "f32": "kAssayFloat",
    "bf16": "kAssayBfloat",
    "f8e4m3": "kAssayFloat8E4M3",
    "f8e5m2": "kAssayFloat8E5M2",
}


def plain_type(kind):
    if kind is None:
        return "void"
    if issubclass(kind, ctypes.Structure):
        return "Assay" + kind.__name__
    if issubclass(kind, ctypes._CFuncPtr):
        return f"{plain_type(kind._restype_)} (*)({', '.join(map(plain_type, kind._argtypes_))})"
    return NUMBERS.get(kind, "void*")


def struct_claims(struct):
    name = plain_type(struct)
    fields = [field.removesuffix("_") for field, _ in struct._fields_]
    yield f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});"
    # The size alone would miss a new field that fits in the padding.
    yield f"void HasNoOtherFields({name} all) {{ auto [{', '.join(fields)}] = all; }}"
    for field, (python_field, kind) in zip(fields, struct._fields_, strict=True):
        offset = getattr(struct, python_field).offset
        yield f"static_assert(offsetof({name}, {field}) == {offset});"
        declared = f"decltype({name}::{field})"
        if kind is ctypes.c_void_p:  # It also stands for a function that Python never calls.
            yield f"static_assert(std::is_pointer_v<{declared}>);"
        else:
            yield f"static_assert(std::is_same_v<Plain<{declared}>, {plain_type(kind)}>);"


def claims():
    for name, value in vars(_abi).items():
        if isinstance(value, int):
            yield f"static_assert(kAssay{name.title().replace('_', '')} == {value});"
        elif isinstance(value, type) and ctypes.Structure in value.__bases__:
            yield from struct_claims(value)
    for value, fill in enumerate(_abi.FILLS):
        yield f"static_assert(kAssayFill{fill.title()} == {value});"
    for dtype, code in DTYPE_CODES.items():
        yield f"static_assert({code} == {_dtypes.named(dtype).code});"


@pytest.fixture
def header(project):
    return (project.source / "include/assay/abi.h").read_text()


def compiler_errors(project, header):
    source = project.write("claims.cc", header + PREAMBLE + "\n".join(claims()))
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-fsyntax-only", source]
    process = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    return process.stderr if process.returncode else ""


def test_structs_and_constants_are_those_of_the_header(project, header):
    errors = compiler_errors(project, header)
    assert not errors, errors


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("kAssayProbe = 2", "kAssayProbe = 32", "kAssayProbe"),
        ("int32_t since;", "int32_t until;", "since"),
        ("int64_t begin;\n  int64_t end;", "int64_t end;\n  int64_t begin;", "AssayRange"),
        ("uint64_t schedule;", "double schedule;", "schedule"),
        ("int32_t rank;", "int32_t rank, in_the_padding;", "AssayShape"),
        ("int32_t scrub", "int64_t scrub", "collect"),
    ],
)
def test_a_difference_is_found(project, header, old, new, named):
    assert named in compiler_errors(project, header.replace(old, new))
