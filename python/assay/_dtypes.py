"""Element types, as assay, DLPack and the array libraries name them."""

from typing import NamedTuple

from assay import _abi
from assay._errors import Misuse, did_you_mean


class DType(NamedTuple):
    name: str
    code: int
    bits: int
    long_name: str  # In NumPy, ml_dtypes and PyTorch.

    @property
    def floating(self) -> bool:
        return self.code > 1

    def abi(self) -> _abi.DType:
        return _abi.DType(self.code, self.bits, 1)


_TESTED = (
    DType("f32", 2, 32, "float32"),
    DType("f64", 2, 64, "float64"),
    DType("f16", 2, 16, "float16"),
    DType("bf16", 4, 16, "bfloat16"),
    DType("f8e4m3", 10, 8, "float8_e4m3fn"),
    DType("f8e5m2", 12, 8, "float8_e5m2"),
    DType("f8e8m0", 14, 8, "float8_e8m0fnu"),
    DType("f4e2m1", 17, 4, "float4_e2m1fn"),
    *(DType(f"i{bits}", 0, bits, f"int{bits}") for bits in (4, 8, 16, 32, 64)),
    *(DType(f"u{bits}", 1, bits, f"uint{bits}") for bits in (4, 8, 16, 32, 64)),
)
_BY_NAME = {name: dtype for dtype in _TESTED for name in (dtype.name, dtype.long_name)}
_BY_CODE = {(dtype.code, dtype.bits): dtype for dtype in _TESTED}

F64 = _BY_NAME["f64"]
U8 = _BY_NAME["u8"]


def named(name: object) -> DType:
    if isinstance(name, str) and (dtype := _BY_NAME.get(name.replace("fp", "f"))):
        return dtype
    raise Misuse(
        f'expected a dtype such as "f32", "f16" or "bf16", found {name!r}'
        + did_you_mean(str(name).rpartition(".")[2], _BY_NAME)
    )


def from_abi(dtype: _abi.DType) -> DType:
    return _BY_CODE[dtype.code, dtype.bits]
