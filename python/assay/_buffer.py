"""The runner's memory, offered to any array library without a copy."""

import ctypes
import functools
import math
from typing import Any

from assay import _abi, _dtypes

CPU = 1  # DLPack's device type.


class _Managed(ctypes.Structure):
    """DLManagedTensor."""

    _fields_ = (("tensor", _abi.Tensor), ("owner", ctypes.c_void_p), ("deleter", ctypes.c_void_p))


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("owner", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _abi.Tensor),
    )


@functools.cache
def _c_functions() -> tuple[Any, Any, Any]:
    process = ctypes.CDLL(None)
    calloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return (
        calloc(("calloc", process)),
        ctypes.cast(process.free, ctypes.c_void_p),
        capsule(("PyCapsule_New", ctypes.pythonapi)),
    )


class Buffer:
    """One operand, for `from_dlpack` of any library. It is valid only during the kernel's call."""

    def __init__(
        self,
        pointer: int,
        dtype: _dtypes.DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        device: tuple[int, int] = (CPU, 0),
    ) -> None:
        self._pointer = pointer
        self._dtype = dtype
        self._device = device
        self.shape = shape
        #: In elements.
        self.strides = strides or tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))

    @property
    def dtype(self) -> str:
        return self._dtype.name

    def data_ptr(self) -> int:
        return self._pointer

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # `stream` is not waited for: work that leaves the runner's stream is a fault to be found.
        if copy or dl_device not in (None, self._device):
            raise BufferError("the runner's buffers are shared, not copied or moved")
        versioned = max_version is not None and max_version[0] >= 1
        layout = _Versioned if versioned else _Managed
        rank = len(self.shape)
        # One block, so that its deleter can be free(). A deleter in Python could be called while
        # an exception is pending, and would lose it.
        calloc, free, new_capsule = _c_functions()
        block = calloc(1, ctypes.sizeof(layout) + 16 * rank)
        if not block:
            raise MemoryError
        shape, strides = (
            (ctypes.c_int64 * rank).from_address(block + ctypes.sizeof(layout) + 8 * rank * i)
            for i in range(2)
        )
        shape[:], strides[:] = list(self.shape), list(self.strides)
        managed = layout.from_address(block)
        managed.tensor = _abi.Tensor(
            self._pointer, *self._device, rank, self._dtype.abi(), shape, strides
        )
        managed.deleter = free
        if versioned:
            managed.major = 1
        # A capsule borrows its name, which these literals outlive.
        return new_capsule(block, b"dltensor_versioned" if versioned else b"dltensor", None)

    def __repr__(self) -> str:
        return f"assay.Buffer({self.dtype}, shape={self.shape}, strides={self.strides})"


def from_abi(tensor: _abi.Tensor) -> Buffer | None:
    """None for an absent operand."""
    if tensor.ndim < 0:
        return None
    return Buffer(
        tensor.data or 0,
        _dtypes.from_abi(tensor.dtype),
        tuple(tensor.shape[: tensor.ndim]),
        tuple(tensor.strides[: tensor.ndim]),
        (tensor.device_type, tensor.device_id),
    )


def as_bytes(buffer: Buffer) -> Buffer:
    """The same memory as u8. Elements narrower than a byte are packed, so those come flat."""
    if buffer._dtype.bits == 8:
        return Buffer(buffer._pointer, _dtypes.U8, buffer.shape, buffer.strides, buffer._device)
    count = (math.prod(buffer.shape) * buffer._dtype.bits + 7) // 8
    return Buffer(buffer._pointer, _dtypes.U8, (count,), None, buffer._device)
