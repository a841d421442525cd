"""include/assay/abi.h, for ctypes. The package and the runner always come from one release."""

from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any, TypeVar

OK, UNSUPPORTED, ERROR, OUT_OF_MEMORY, EXCEPTION, DEVICE_ERROR, UNAVAILABLE = range(7)
MISMATCH, CRASH = 9, 10
BOOL, INTEGER, REAL, INTEGERS, STRING = range(5)
OUTPUT, OPTIONAL, CONSTANT, VALIDATED, MADE = 1, 2, 4, 8, 16
TIMED, PROBE, GPU_ONLY, IF_SOUND = 1, 2, 16, 32
OPTIONS, RECIPES, MODES = 0, 1, 3
BOUNDED, TRACED, FOLLOWS, MAY_BE_NOISE = 1, 32, 128, 256
IS_CHECK, FIXED_SIZES, GATED_BY_RIVAL = 1, 2, 4
FILLS = ("signed", "gain", "positive")  # In the order of their values.

S = TypeVar("S", bound=Structure)


def sized(struct: type[S], **fields: Any) -> S:
    """A struct that starts with its size."""
    return struct(sizeof(struct), **fields)


def array(element: Any, items: Sequence[Any]) -> Any:
    return (element * len(items))(*items)


def _all(element: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, element) for name in names.split()]


class DType(Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        *_all(c_int32, "device_type device_id ndim"),
        ("dtype", DType),
        *_all(POINTER(c_int64), "shape strides"),
        ("byte_offset", c_uint64),
    )


class Text(Structure):
    _fields_ = (("host", c_void_p), ("set", CFUNCTYPE(None, c_void_p, c_char_p)))

    def write(self, text: str) -> None:
        self.set(self.host, text.encode(errors="replace"))


class Attribute(Structure):
    _fields_ = (
        ("name", c_char_p),
        *_all(c_int32, "type is_default"),
        ("integer", c_int64),
        ("real", c_double),
        ("integers", POINTER(c_int64)),
        ("count", c_size_t),
        ("string", c_char_p),
    )


class Attributes(Structure):
    _fields_ = (("items", POINTER(Attribute)), ("count", c_size_t))


class Traits(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *_all(c_int32, "accumulator_bits input_bits rounded_intermediates approximate_math"),
        *_all(c_int32, "transform truncated_sums nondeterministic strides unaligned uses_cudnn"),
        *_all(c_char_p, "nondeterministic_outputs in_place hardware"),
        *_all(c_int32, "default_stream accumulator_terms"),
        ("quantized_inputs", c_char_p),
        *_all(c_int32, "quantization_block batch_invariant"),
    )


class Call(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("attributes", Attributes),
        ("operands", c_void_p),
        *_all(Text, "message config"),
        ("host", c_void_p),
        ("threads", c_int32),
        *_all(c_void_p, "parallel_for stream"),
        ("schedule", c_uint64),
        ("allocate", c_void_p),
        ("refine_traits", CFUNCTYPE(None, c_void_p, POINTER(Traits))),
        *_all(c_void_p, "buffer progress"),
        ("debugged", c_int32),
        ("record", Text),
        ("count", CFUNCTYPE(None, c_void_p, c_char_p, c_double)),
    )


class Operand(Structure):
    _fields_ = (("name", c_char_p), ("dtype", DType), ("flags", c_uint32), ("fill", c_int32))


Prepare = CFUNCTYPE(c_int32, c_void_p, c_void_p, POINTER(c_void_p))
Run = CFUNCTYPE(c_int32, c_void_p, c_void_p)
Release = CFUNCTYPE(None, c_void_p)
Collect = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_int32)
Locate = CFUNCTYPE(c_int32, c_void_p, c_void_p, POINTER(Text))


class Kernel(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *_all(c_char_p, "name op device"),
        ("operands", POINTER(Operand)),
        ("operand_count", c_size_t),
        ("traits", POINTER(Traits)),
        ("reads_constants", c_int32),
        ("self_", c_void_p),
        ("prepare", Prepare),
        ("run", Run),
        *_all(Release, "release destroy"),
        ("warms_up", c_int32),
        ("collect", Collect),
        ("knows_extension", c_int32),
        ("flags", c_uint32),
        ("rival", c_char_p),
        *_all(c_double, "min_speedup working_bytes"),
        ("locate", Locate),
    )


class Shape(Structure):
    _fields_ = (("dims", POINTER(c_int64)), ("rank", c_int32))

    @classmethod
    def of(cls, dims: Sequence[int]) -> "Shape":
        return cls(array(c_int64, dims), len(dims))

    def read(self) -> tuple[int, ...] | None:
        """None for an absent operand."""
        return None if self.rank < 0 else tuple(self.dims[: self.rank])


class ShapeSink(Structure):
    _fields_ = (("host", c_void_p), ("set", CFUNCTYPE(None, c_void_p, c_size_t, Shape)))


class Case(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("dims", Shape),
        ("attributes", Attributes),
        *_all(c_char_p, "recipe recipe_operand"),
        ("optional_operands", POINTER(c_char_p)),
        ("optional_count", c_size_t),
        ("reshaped_operands", POINTER(c_char_p)),
        ("reshaped_shapes", POINTER(Shape)),
        ("reshaped_count", c_size_t),
        ("flags", c_uint32),
        ("since", c_int32),
    )


class Range(Structure):
    _fields_ = (("begin", c_int64), ("end", c_int64))


class Values(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("shape", Shape),
        ("dtype", DType),
        *_all(c_void_p, "values magnitude sensitivity staged"),
        ("terms", c_int64),
        ("flags", c_uint32),
        *_all(c_int64, "row_begin row_end"),
        *_all(c_void_p, "host also_accept"),
        ("ignore", CFUNCTYPE(None, c_void_p, c_int64)),
        ("ranges", POINTER(Range)),
        ("range_count", c_size_t),
        ("threads", c_int32),
        ("typical_staged", CFUNCTYPE(c_void_p, c_void_p)),
        ("looseness", c_double),
    )


class Size(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("usual", Shape),
        *_all(c_int64, "least most longest step"),
        *_all(c_char_p, "times like long_recipe"),
        *_all(c_int32, "cheap batch"),
        *_all(c_char_p, "prefix prefix_when"),
    )


class Allowance(Structure):
    _fields_ = _all(c_void_p, "limit deviation bias")


class Trace(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("traits", POINTER(Traits)),
        ("closer", c_int32),
        ("outputs", POINTER(Allowance)),
    )


class OpCall(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("attributes", Attributes),
        ("message", Text),
        ("dims", Shape),
        ("shapes", POINTER(Shape)),
        ("shape_sink", ShapeSink),
        ("flops", POINTER(c_double)),
        ("operands", POINTER(POINTER(Values))),
        ("recipe", c_char_p),
        ("host", c_void_p),
        ("random", CFUNCTYPE(c_uint64, c_void_p, c_uint64)),
        ("add_case", CFUNCTYPE(None, c_void_p, POINTER(Case))),
        ("folding", c_void_p),
        ("add_size", CFUNCTYPE(None, c_void_p, POINTER(Size))),
        ("add_choice", CFUNCTYPE(None, c_void_p, c_int32, POINTER(c_char_p), c_size_t)),
        ("trace", POINTER(Trace)),
        *_all(c_char_p, "recipe_operand record"),
    )


OpFunction = CFUNCTYPE(c_int32, c_void_p, POINTER(OpCall))


class Op(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("id", c_char_p),
        ("version", c_int32),
        ("shape_format", c_char_p),
        ("operands", POINTER(Operand)),
        ("operand_count", c_size_t),
        ("defaults", Attributes),
        ("row_ranges", c_int32),
        ("self_", c_void_p),
        *_all(OpFunction, "cases input_shapes output_shapes make_inputs reference fold validate"),
        *_all(OpFunction, "case_space output_axes trace"),
        ("extension", c_char_p),
    )


class Registry(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("host", c_void_p),
        ("add_kernel", CFUNCTYPE(None, c_void_p, POINTER(Kernel))),
        ("add_op", CFUNCTYPE(None, c_void_p, POINTER(Op))),
        ("message", Text),
    )


# See runner/worker/entry.cc.
Load = CFUNCTYPE(c_int32, c_char_p, POINTER(Registry))
ListModules = CFUNCTYPE(None, POINTER(Text))
